"""The one training loop. It keeps the history, and progress displays and checkpoints are its callbacks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import jax
import numpy as np

from gammabm.models import random
from gammabm.models.compute import BLOCK_ROWS
from gammabm.models.model import History, Model
from gammabm.models.network import Network
from gammabm.training import health, history, step
from gammabm.training.devices import Devices
from gammabm.training.plan import Plan
from gammabm.training.stages import Stage
from gammabm.training.step import Diagnostics, State

_USAGE_FROM_STEPS = 1000
"""A shorter run would be slowed noticeably by measuring how much each unit is used."""


@dataclass(frozen=True)
class Progress:
    """A run after `position` of its steps. `state` is that of the stage which took the last of them."""

    plan: Plan
    position: int
    state: State
    diagnostics: Diagnostics | None = None
    history: History = ()

    def fetch(self) -> State:
        """The state as NumPy arrays. With several hosts, all must call this together."""
        return Devices(self.plan.config.batch_size).fetch(self.state)

    def model(self) -> Model:
        """The model as it stands, unchecked."""
        params = Devices(self.plan.config.batch_size).fetch(self.state.params)
        return self.plan.model(params, self.position, self.history)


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
    return Progress(plan, position, state, history=plan.origin.history if plan.origin else ())


def run(progress: Progress, callbacks: Iterable[Callback] = ()) -> Progress:
    """Take the remaining steps of a run, or raise TrainingError if it diverges."""
    plan, config, earlier = progress.plan, progress.plan.config, 0
    devices = Devices(config.batch_size)
    frame = devices.replicate(replace(plan.network, params=None))  # type: ignore[arg-type]
    for stage in plan.stages:
        if earlier and progress.position == earlier:
            progress = replace(progress, state=_init(plan, stage, progress.model().network))
        state = devices.replicate(progress.state)
        radians = math.pi / stage.n_steps * stage.cosine
        settings = step.OptimiserSettings(stage.learning_rate, radians, config.beta1, config.beta2)
        run_block = step.block_runner(plan.network, (stage.examples or config).batch_size)
        blocks = _blocks(plan, stage, devices, progress.position, earlier + stage.n_steps)
        following = next(blocks, None)
        while following:
            (batches, count), done = following, progress.position - earlier
            # The number of a step is also its place on the cosine, which starts anew in each run.
            key, first = random.key(config.random_state), done + (0 if stage.cosine else plan.earlier_steps)
            state, found = run_block(stage.objective, frame, settings, state, batches, key, first, count)
            following = next(blocks, None)  # read while the steps are being taken
            progress = Progress(plan, progress.position + count, state, jax.device_get(found), progress.history)
            if not np.isfinite(found.loss):
                raise health.failure(plan, f"training diverged within {plan.earlier_steps + progress.position:,} steps")
            progress = _recorded(progress)
            for callback in callbacks:
                callback(progress)
        earlier += stage.n_steps
    return progress


def train(progress: Progress, callbacks: Iterable[Callback] = ()) -> Model:
    """Finish a run, and give its model unless that is useless."""
    model = run(progress, callbacks).model()
    health.check_finite(progress.plan, model)
    health.check_alive(progress.plan, model)
    if progress.plan.n_steps < _USAGE_FROM_STEPS:
        return model
    return model.with_usage(progress.plan.short_sample[:BLOCK_ROWS])


def _blocks(plan: Plan, stage: Stage, devices: Devices, start: int, stop: int) -> Iterator[tuple[jax.Array, int]]:
    """The batches of steps `start` to `stop` in blocks of one shape, each with the number of batches that it uses."""
    size, share = _block_size(plan, stage), (stage.examples or plan.config).batch_size // devices.n_hosts
    for position in range(start, stop, size):
        count = min(size, stop - position)
        batches = (stage.examples or plan.rows).slice(position * share, count * share).reshape(count, share, -1)
        if count < size:
            taken, batches = batches, np.empty((size, *batches.shape[1:]), np.float32)
            batches[:count] = taken
        yield devices.split(batches), count


def _recorded(progress: Progress) -> Progress:
    """With the record of the block that has just ended."""
    plan, found = progress.plan, progress.diagnostics
    assert found
    record = {"step": plan.earlier_steps + progress.position, "stage": history.stage_name(progress.state.params)}
    record |= {name: float(value) for name, value in found._asdict().items()}
    record |= plan.validation(progress.model()) if plan.validation else {}
    return replace(progress, history=history.extended(progress.history, record))


def _init(plan: Plan, stage: Stage, network: Network) -> State:
    """The state in which a stage starts. A part that it adds is taken from the plan's origin, if that has one."""
    state = step.init(stage.objective, network, np.resize(plan.sample, (plan.config.batch_size, network.n_columns)))
    if plan.origin is None:
        return state
    fresh, trained = state.params, plan.origin.network.params
    if fresh.noise_estimator and trained.noise_estimator:
        return state._replace(params=replace(fresh, noise_estimator=trained.noise_estimator))
    return state._replace(params=trained) if fresh.decoder and trained.decoder else state


def _block_size(plan: Plan, stage: Stage) -> int:
    """A block is at most a second or two of work, and at most 32 MB of data."""
    if examples := stage.examples:
        return max(1, 2**23 // (examples.batch_size * examples.size))
    values = plan.config.batch_size * plan.network.n_columns
    work = values * plan.network.architecture.n_components * stage.objective.cost
    return max(1, min(512, 2**21 // values, int(2**33 // work)))
