"""What a run will do (`Plan` and its `Stage`s), and how far it has come (`Progress`)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import optax
from jax import Array

from gammabm.models.config import TrainingConfig
from gammabm.models.model import MAIN, Model, Network
from gammabm.models.records import History
from gammabm.runtime.compilation import jit, to_device
from gammabm.runtime.devices import Devices
from gammabm.training.objectives.base import Objective
from gammabm.training.rows import Examples
from gammabm.training.step import State

Source = Callable[["Progress"], Examples]
"""Gives the rows of a stage when that stage starts, so that they may depend on the model as it then stands."""


@dataclass(frozen=True)
class Stage:
    """A number of updates. If the stage before it had the same objectives, the optimiser goes on from its state."""

    name: str
    objectives: Mapping[str, Objective]
    """By the name of the model that each one trains."""
    n_steps: int
    schedule: optax.Schedule
    """The learning rate, from the number of steps that this stage has taken."""
    source: Source
    batch_size: int

    @property
    def kind(self) -> str:
        """The first word of the name, which the stages for the layers of a stack share."""
        return self.name.split()[0]


@dataclass(frozen=True)
class Plan:
    models: Mapping[str, Any]
    """The pytrees that training starts from, by name."""
    stages: tuple[Stage, ...]
    config: TrainingConfig
    sample: np.ndarray
    """Some rows of the data, on which the network is started and checked. Those of a short table are repeated."""
    n_rows: int
    earlier_steps: int = 0
    """With `history`, what the network had behind it before this run."""
    history: History = ()

    @property
    def network(self) -> Network:
        return self.models[MAIN]

    @property
    def n_steps(self) -> int:
        return sum(stage.n_steps for stage in self.stages)

    @property
    def short_sample(self) -> np.ndarray:
        """The sample without its repetitions."""
        return self.sample[: self.n_rows]

    def locate(self, position: int) -> tuple[int, int]:
        """The index of the stage that takes the step after `position` steps, and the position where it starts."""
        start = 0
        for index, stage in enumerate(self.stages):
            if position < start + stage.n_steps:
                return index, start
            start += stage.n_steps
        raise IndexError(f"the plan ends before step {position}")


@dataclass(frozen=True)
class Progress:
    """A run after `position` of its steps."""

    plan: Plan
    position: int
    states: Mapping[str, State]
    """For every model of the plan. One that the current stage does not train has no optimiser."""
    history: History

    @property
    def stage(self) -> Stage:
        """The stage that took the last step, or at the start of the run, the first stage."""
        index, _ = self.plan.locate(max(self.position - 1, 0))
        return self.plan.stages[index]

    def fetch(self, name: str) -> Any:
        """One of the models as it stands, on the default device. With several hosts, all must call this together."""
        return to_device(Devices(self.plan.config.batch_size).fetch(self.states[name].model))

    def model(self) -> Model:
        """The network as it stands, unchecked, with the record of its training."""
        plan = self.plan
        network = self.fetch(MAIN)
        if network.architecture.needs_calibration:
            network = _calibrated(network, plan.sample)
        return Model(network, plan.config, plan.n_rows, plan.earlier_steps + self.position, history=self.history)

    def stopped(self) -> "Progress":
        """The run without the stages that have not begun. It must stand at the end of a stage."""
        n_finished = self.plan.locate(self.position - 1)[0] + 1
        return replace(self, plan=replace(self.plan, stages=self.plan.stages[:n_finished]))


Callback = Callable[[Progress], object]
"""Is called after each block of steps. If it returns a `Progress`, the run goes on from that instead."""


def fixed(examples: Examples) -> Source:
    """The source of rows that do not depend on the model."""
    return lambda progress: examples


@jit
def _calibrated(network: Network, x: Array) -> Network:
    rows = network.transform.forward(x)
    return network.with_params(main=network.architecture.calibrated(network.params.main, rows))
