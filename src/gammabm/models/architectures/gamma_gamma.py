"""The gamma-gamma RBM (Appendix B)."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.architectures.base import Params, RBMArchitecture, Recipes
from gammabm.models.architectures.gamma import positive_weights
from gammabm.models.rbm import RBM
from gammabm.models.units import TruncatedGamma

EPSILON = 1e-10
"""The ε of Eq. 60. Both layers live on values of at least ε, where the model is proper."""
_SMALL = {"n_components": 200, "normalisation": "mean"}


@dataclass(frozen=True, kw_only=True)
class GammaGamma(RBMArchitecture):
    """Eqs. 54-55 with Eq. 60: -W couples v with h, and V couples log(v / ε) with log(h / ε)."""

    kind = "gamma-gamma"
    domain = "positive"
    recipes: ClassVar[Recipes] = {"paper": {}, "default": _SMALL, "generative": _SMALL}
    supports = RBMArchitecture.supports | {"finetune"}
    binary_hidden = False

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {"weights": rng.normal(-4, 1, (2, rows.shape[1], self.n_components))}

    def rbm(self, params: Params) -> RBM:
        rate, shape = self.positive(params["weights"])
        weights = jnp.block([[-rate, jnp.zeros_like(rate)], [jnp.zeros_like(rate), shape]])
        units = TruncatedGamma(EPSILON)
        return RBM(units, units, weights, jnp.zeros(weights.shape[0]), jnp.zeros(weights.shape[1]))

    def positive(self, raw: Array) -> Array:
        return positive_weights(raw)


@dataclass(frozen=True, kw_only=True)
class LocalGammaGamma(GammaGamma):
    """The same model with exponential weights, where each hidden unit starts tied to its own few columns.

    A hidden unit is close to the inverse of a weighted sum of its columns. From random weights all units
    start as the same sum, and contrastive divergence is slow to tell them apart.
    """

    parametrisation = "adaptive"

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        n_columns, n_hidden = rows.shape[1], self.n_components
        links = np.arange(max(n_columns, n_hidden))
        raw = rng.normal(-3 - np.log(n_columns), 1, (n_columns, n_hidden))
        raw[links * n_columns // len(links), links * n_hidden // len(links)] = 0
        return {"weights": np.stack([raw, raw])}

    def positive(self, raw: Array) -> Array:
        return jnp.exp(raw)
