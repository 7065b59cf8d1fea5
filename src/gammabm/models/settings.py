"""Everything that defines a model and its training. `training.recipes` chooses the values."""

from typing import Annotated, Literal

from msgspec import Meta

from gammabm.options import Options

MAX_UNITS = 65_536
MAX_COLUMNS = 65_536
MAX_WEIGHTS = 2**27

Kind = Literal["gamma", "gamma-gamma", "gamma-balanced", "gauss-log", "gauss-amp", "bernoulli", "ae", "vae"]
Recipe = Literal["default", "paper", "generative"]
Link = Literal["softplus", "exp"]
Positive = Annotated[float, Meta(gt=0, le=1e6)]


class Structure(Options, frozen=True, kw_only=True):
    """The options that decide what a model computes. The defaults are the paper's."""

    kind: Kind = "gamma"
    n_components: Annotated[int, Meta(ge=1, le=MAX_UNITS)] = 800
    normalisation: Literal["none", "std", "mean", "max"] = "std"
    # Gamma units
    parametrisation: Literal["paper", "adaptive"] = "paper"
    biases: Literal["bd", "bcd", "bc", "b", "cd"] = "bd"
    rate_link: Link = "softplus"
    shape_link: Link = "softplus"
    epsilon: Annotated[float, Meta(ge=0, le=1)] = 0.0
    decoder: Literal["mean", "literal"] = "mean"
    # Appendix A
    t: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    s: Annotated[float, Meta(gt=0, le=1 / 12)] = 0.01
    prior_weight: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    # Autoencoders
    depth: Annotated[int, Meta(ge=1, le=16)] = 1
    enhanced: bool = False
    decoder_variance: Positive = 1.0

    def n_weights(self, n_columns: int) -> int:
        """Of the encoder, counting one for each pair of connected units."""
        return self.n_components * (n_columns + self.n_components * (self.depth - 1))


class Schedule(Options, frozen=True, kw_only=True):
    """The options that decide how a model is trained. The defaults are the paper's."""

    recipe: Recipe = "paper"
    n_iter: Annotated[int, Meta(ge=1, le=10**6)] | None = 100
    batch_size: Annotated[int, Meta(ge=1, le=65_536)] = 100
    learning_rate: Positive = 0.01
    decay: Literal["none", "cosine"] = "none"
    beta1: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    beta2: Annotated[float, Meta(ge=0, lt=1)] = 0.999
    gibbs_steps: Annotated[int, Meta(ge=1, le=10_000)] = 1
    persistent: bool = False
    imputer: bool = False
    binary: bool = False
    finetune: bool = False
    random_state: Annotated[int, Meta(ge=0, lt=2**32)] = 0
