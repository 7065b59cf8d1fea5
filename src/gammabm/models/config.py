"""The options of training, which a model keeps as a record. Its other options belong to its architecture."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from gammabm.options import Options, Positive

Recipe = Literal["default", "paper", "generative", "restoration", "phase-free"]


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Options):
    """The defaults are the paper's. `training.recipes` fills in those of the other recipes."""

    recipe: Recipe = "paper"
    n_iter: Annotated[int, Meta(ge=1, le=10**6)] | None = 100
    length_factor: Positive = 130.0
    """Without `n_iter`, training takes this many updates times the square root of the batches in an epoch."""
    batch_size: Annotated[int, Meta(ge=1, le=65_536)] = 100
    learning_rate: Positive = 0.01
    decay: Literal["none", "cosine"] = "none"
    beta1: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    beta2: Annotated[float, Meta(ge=0, lt=1)] = 0.999
    gibbs_steps: Annotated[int, Meta(ge=1, le=10_000)] = 1
    persistent: bool = False
    density: bool = False
    """Whether the model is meant as a probability density, and not only as an encoder and a decoder."""
    whiten: bool = False
    """Whether a table's columns are warped and decorrelated first. Training then stops by held-out likelihood."""
    imputer: bool = False
    search: bool = False
    """Whether binary codes are found by search. Otherwise they are thresholded, as in the paper."""
    binary: bool = False
    finetune: bool = False
    noise_steps: Annotated[int, Meta(ge=0, le=10**6)] = 0
    """The updates of the noise estimator that `restore` needs. With 0, the model has none."""
    random_state: Annotated[int, Meta(ge=0, lt=2**32)] = 0
