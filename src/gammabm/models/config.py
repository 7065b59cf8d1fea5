"""The options of training, which a model keeps as a record. Its other options belong to its architecture."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from gammabm.options import Options, Positive


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Options):
    """The defaults stand in `gammabm.recipes`."""

    recipe: str
    n_iter: Annotated[int, Meta(ge=1, le=10**6)] | None
    length_factor: Positive
    """Without `n_iter`, training takes this many updates times the square root of the batches in an epoch."""
    batch_size: Annotated[int, Meta(ge=1, le=65_536)]
    learning_rate: Positive
    decay: Literal["none", "cosine"]
    beta1: Annotated[float, Meta(ge=0, lt=1)]
    beta2: Annotated[float, Meta(ge=0, lt=1)]
    gibbs_steps: Annotated[int, Meta(ge=1, le=10_000)]
    persistent: bool
    density: bool
    """Whether the model is meant as a probability density, and not only as an encoder and a decoder."""
    whiten: bool
    """Whether the transform is a `Whitening`. Otherwise it is a `Scaling`."""
    search: bool
    """Whether binary codes are found by search. Otherwise they are thresholded, as in the paper."""
    binary: bool
    finetune: bool
    random_state: Annotated[int, Meta(ge=0, lt=2**32)]
