"""The contract between a kind of model and the code that trains and uses it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array
from msgspec import Meta

from gammabm.models.rbm import RBM
from gammabm.models.transforms import Domain
from gammabm.options import Options

MAX_UNITS = 65_536
SOFTENING = 5
"""Fine-tuning starts with every logit of the encoder divided by this, because no gradient passes a saturated unit."""

Params = dict[str, Array]
"""Raw, unconstrained parameters by name."""


@dataclass(frozen=True, kw_only=True)
class Architecture(Options, ABC):
    """Maps raw parameters to an encoder and a decoder of transformed rows. Its fields are its options.

    The defaults of the built-in architectures stand in `gammabm.recipes`. One from outside the package gives its own
    fields their defaults.
    """

    n_components: Annotated[int, Meta(ge=1, le=MAX_UNITS)]
    normalisation: Literal["none", "std", "mean", "max"]

    kind: ClassVar[str]
    parametrisation: ClassVar[str] = "paper"
    """Tells architectures of one kind apart."""
    domain: ClassVar[Domain]
    supports: ClassVar[frozenset[str]] = frozenset()
    """The options of training that apply to it, among those that do not apply to every architecture."""
    measured: ClassVar[tuple[str, ...]] = ()
    """Endings of the names of parameters that are measured on the data, and not learned."""
    update_multiplier: ClassVar[int] = 1
    """How many times the usual number of updates it needs, when the number of epochs is not given."""

    @property
    def layers(self) -> tuple["Architecture", ...]:
        """The architectures that it is a stack of, from the visible units up."""
        return (self,)

    @property
    def is_stack(self) -> bool:
        return len(self.layers) > 1

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(layer.n_components for layer in self.layers)

    @abstractmethod
    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Starting parameters for data like `rows`."""

    def initialise_whitened(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Starting parameters that fit `rows` as independent columns, so that stopping early leaves one Gaussian."""
        return self.initialise(rng, rows)

    def template(self, n_columns: int) -> dict[str, np.ndarray]:
        """Parameters of the right shapes, whose values mean nothing."""
        return self.initialise(np.random.default_rng(0), np.ones((1, n_columns)))

    @abstractmethod
    def encode(self, params: Params, rows: Array) -> Array: ...

    @abstractmethod
    def decode(self, params: Params, codes: Array) -> Array: ...

    def n_weights(self, n_columns: int) -> int:
        """Of the encoder, counting one for each pair of connected units."""
        return self.n_components * n_columns

    def softened(self, params: Params) -> Params:
        """Parameters whose codes are further from saturation, where gradients pass; the same if none are known."""
        return params

    @property
    def needs_calibration(self) -> bool:
        return False

    def calibrated(self, params: Params, rows: Array) -> Params:
        """The parameters with their statistics measured again on `rows`. It is called if `needs_calibration`."""
        return params


@dataclass(frozen=True, kw_only=True)
class RBMArchitecture(Architecture):
    """A way to build an RBM from raw parameters. The code is E[h | v], as in Section IV-A."""

    supports = frozenset({"gibbs_steps", "persistent", "density", "search"})
    binary_hidden: ClassVar[bool] = True
    sharp_codes: ClassVar[bool] = False
    """Whether training for codes leaves a density so narrow that its scores, samples and intervals mislead."""

    @abstractmethod
    def rbm(self, params: Params) -> RBM: ...

    def log_prior(self, params: Params) -> Array:
        """Added to the mean log-likelihood of a batch."""
        return jnp.zeros(())

    def encode(self, params: Params, rows: Array) -> Array:
        rbm = self.rbm(params)
        return rbm.hidden.values(rbm.hidden_mean(rbm.visible.statistics(rows)))

    def decode(self, params: Params, codes: Array) -> Array:
        rbm = self.rbm(params)
        return rbm.visible.values(rbm.visible_mean(rbm.hidden.statistics(codes)))
