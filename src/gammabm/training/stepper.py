"""Holds the state of one stage of training, and advances it a block at a time."""

import math
from dataclasses import replace

import jax
import numpy as np

from gammabm.errors import InputError, TrainingError
from gammabm.models import noise
from gammabm.models.model import Network
from gammabm.models.settings import Schedule
from gammabm.training import step
from gammabm.training.devices import Devices
from gammabm.training.rows import Shuffled
from gammabm.training.stages import Stage


class Stepper:
    def __init__(self, network: Network, stage: Stage, schedule: Schedule, sample: np.ndarray) -> None:
        self.stage, self.schedule, self.done = stage, schedule, 0
        self._devices = Devices(schedule.batch_size)
        self._frame = replace(network, params={})
        self._frame_on_devices = self._devices.replicate(self._frame)
        batch = np.resize(sample, (schedule.batch_size, sample.shape[1]))
        self._state = self._devices.replicate(step.start(stage.objective, network, batch))
        # A block is at most a second or two of work, and 8 MB of rows.
        work = batch.size * network.structure.n_components * stage.objective.cost
        self.block_size = max(1, min(512, 2**21 // batch.size, int(2**33 // work)))

    def network(self) -> Network:
        return replace(self._frame, params=jax.device_put(self._devices.fetch(self._state.params)))

    def advance(self, source: Shuffled, first_batch: int, count: int) -> None:
        """Take `count` steps, at most a block, on the batches of `source` from `first_batch` on."""
        stage, schedule = self.stage, self.schedule
        share = schedule.batch_size // self._devices.n_hosts
        batches = source.slice(first_batch * share, count * share).reshape(count, share, -1)
        if count < self.block_size:  # the same shape, so the same compiled code
            taken, batches = batches, np.empty((self.block_size, *batches.shape[1:]), np.float32)
            batches[:count] = taken
        radians = math.pi / stage.n_steps * stage.cosine
        pace = step.Pace(noise.key(schedule.random_state), stage.learning_rate, radians, schedule.beta1, schedule.beta2)
        state, finite = step.run_block(
            stage.objective,
            self._frame_on_devices,
            self._state,
            self._devices.split(batches),
            self.done,
            count,
            pace,
        )
        if not finite:
            raise self.failure(f"training diverged within {self.done + count:,} steps")
        self._state, self.done = state, self.done + count

    def snapshot(self) -> list[np.ndarray]:
        return jax.tree.leaves(self._devices.fetch(self._state))

    def restore(self, done: int, leaves: list[np.ndarray]) -> None:
        expected, layout = jax.tree.flatten(self._state)
        if [(a.shape, a.dtype) for a in leaves] != [(a.shape, a.dtype) for a in expected]:
            raise InputError("its arrays do not fit this run")
        self._state, self.done = self._devices.replicate(jax.tree.unflatten(layout, leaves)), done

    def failure(self, what: str) -> TrainingError:
        advice = f"lower learning_rate (now {self.schedule.learning_rate:g})"
        if self._frame.structure.normalisation == "none":
            advice += " or choose a normalisation"
        return TrainingError(f"{what}; {advice}")
