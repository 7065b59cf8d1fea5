"""The one training loop. Progress displays, checkpoints and learning curves are its callbacks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import jax
import numpy as np

from gammabm.models import random
from gammabm.models.model import Model
from gammabm.models.network import Network
from gammabm.training import health, step
from gammabm.training.devices import Devices
from gammabm.training.plan import Plan
from gammabm.training.stages import Stage
from gammabm.training.step import Diagnostics, State


@dataclass(frozen=True)
class Progress:
    """A run after `position` of its steps. `state` is that of the stage which took the last of them."""

    plan: Plan
    position: int
    state: State
    diagnostics: Diagnostics | None = None

    def fetch(self) -> State:
        """The state as NumPy arrays. With several hosts, all must call this together."""
        return Devices(self.plan.config.batch_size).fetch(self.state)

    def model(self) -> Model:
        """The model as it stands, unchecked."""
        return self.plan.model(Devices(self.plan.config.batch_size).fetch(self.state.params), self.position)


Callback = Callable[[Progress], object]
"""Called after each block of steps."""


def begin(plan: Plan, position: int = 0) -> Progress:
    """The start of a run. For a later `position`, the state has the right layout to be filled from a checkpoint."""
    network, earlier = plan.network, 0
    for stage in plan.stages:
        state = _init(plan, stage, network)
        network, earlier = replace(network, params=state.params), earlier + stage.n_steps
        if position <= earlier:
            break
    return Progress(plan, position, state)


def run(progress: Progress, callbacks: Iterable[Callback] = ()) -> Progress:
    """Take the remaining steps of a run, or raise TrainingError if it diverges."""
    plan, config, earlier = progress.plan, progress.plan.config, 0
    devices = Devices(config.batch_size)
    frame = devices.replicate(replace(plan.network, params=None))  # type: ignore[arg-type]
    for stage in plan.stages:
        if earlier and progress.position == earlier:
            progress = replace(progress, state=_init(plan, stage, progress.model().network))
        state, size = devices.replicate(progress.state), _block_size(plan, stage)
        radians = math.pi / stage.n_steps * stage.cosine
        settings = step.OptimiserSettings(stage.learning_rate, radians, config.beta1, config.beta2)
        for done in range(progress.position - earlier, stage.n_steps, size):
            count, share = min(size, stage.n_steps - done), (stage.examples or config).batch_size // devices.n_hosts
            batches = (
                (stage.examples or plan.rows).slice(progress.position * share, count * share).reshape(count, share, -1)
            )
            if count < size:  # the same shape, so the same compiled code
                taken, batches = batches, np.empty((size, *batches.shape[1:]), np.float32)
                batches[:count] = taken
            key, first = random.key(config.random_state), plan.earlier_steps + done
            state, found = step.run_block(
                stage.objective, frame, settings, state, devices.split(batches), key, first, count
            )
            progress = Progress(plan, progress.position + count, state, jax.device_get(found))
            if not np.isfinite(found.loss):
                raise health.failure(plan, f"training diverged within {plan.earlier_steps + progress.position:,} steps")
            for callback in callbacks:
                callback(progress)
        earlier += stage.n_steps
    return progress


def train(progress: Progress, callbacks: Iterable[Callback] = ()) -> Model:
    """Finish a run, and give its model unless that is useless."""
    model = run(progress, callbacks).model()
    health.check_finite(progress.plan, model)
    health.check_alive(progress.plan, model)
    return model


def _init(plan: Plan, stage: Stage, network: Network) -> State:
    return step.init(stage.objective, network, np.resize(plan.sample, (plan.config.batch_size, network.n_columns)))


def _block_size(plan: Plan, stage: Stage) -> int:
    """A block is at most a second or two of work, and at most 32 MB of data."""
    if examples := stage.examples:
        return max(1, 2**23 // (examples.batch_size * examples.size))
    values = plan.config.batch_size * plan.network.n_columns
    work = values * plan.network.architecture.n_components * stage.objective.cost
    return max(1, min(512, 2**21 // values, int(2**33 // work)))
