"""The stages of a run: which objectives follow one another, and for how long."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gammabm.models.architectures import Architecture, RBMArchitecture
from gammabm.models.config import TrainingConfig
from gammabm.training.contrastive import Contrastive
from gammabm.training.masked import Masked
from gammabm.training.objective import Objective
from gammabm.training.reconstruction import Backpropagation, BinaryRefit, Finetuning
from gammabm.training.whitened import Whitened


class Examples(Protocol):
    """An endless sequence of flattened examples. A slice depends only on its position, which makes resuming exact."""

    @property
    def batch_size(self) -> int: ...

    @property
    def size(self) -> int:
        """The number of values in an example."""

    def slice(self, start: int, count: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Stage:
    objective: Objective
    n_steps: int
    learning_rate: float
    cosine: bool
    examples: Examples | None = None
    """What the stage learns from, if not from the rows of the data."""


@dataclass(frozen=True)
class Layout:
    """What a front end knows about the columns. A table has none."""

    description: str
    importance: tuple[float, ...]
    """The weight of each column in the error of a reconstruction."""
    n_frames: int


def plan(architecture: Architecture, config: TrainingConfig, n_rows: int, layout: Layout | None = None) -> list[Stage]:
    steps, rate = n_steps(architecture, config, n_rows), config.learning_rate
    is_rbm = isinstance(architecture, RBMArchitecture)
    objective: Objective = Contrastive(config.gibbs_steps, config.persistent) if is_rbm else Backpropagation()
    if config.whiten:
        objective = Whitened(config.gibbs_steps, config.persistent)
    if config.imputer:
        objective = Masked(objective, layout.n_frames if layout else 1)
    stages = [Stage(objective, steps, rate, config.decay == "cosine")]
    if config.finetune:
        stages.append(Stage(Finetuning(layout.importance if layout else None), 3 * steps, 0.4 * rate, cosine=True))
    if config.binary:
        assert layout, "only audio models are refitted to binary codes"
        stages.append(Stage(BinaryRefit(layout.importance), steps // 2 + 1, 0.2 * rate, cosine=True))
    return stages


def n_steps(architecture: Architecture, config: TrainingConfig, n_rows: int) -> int:
    """The updates of the first stage: `n_iter` epochs if that is set.

    Otherwise the number of updates matters more than that of epochs. It grows with the square root of the data,
    from 2,000, and always covers one epoch.
    """
    if config.n_iter is not None:
        return -(-config.n_iter * n_rows // config.batch_size)
    epoch = n_rows / config.batch_size
    return architecture.update_multiplier * int(max(2000, config.length_factor * epoch**0.5, epoch + 1))
