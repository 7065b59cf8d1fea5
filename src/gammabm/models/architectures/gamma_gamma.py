"""The gamma-gamma RBM (Appendix B)."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.architectures.base import Params, RBMArchitecture
from gammabm.models.architectures.gamma import positive_weights
from gammabm.models.rbm import RBM
from gammabm.models.units import TruncatedGamma

EPSILON = 1e-10
"""The ε of Eq. 60. Both layers live on values of at least ε, where the model is proper."""
_BAND_HALF_WIDTH = 2
"""A unit that starts on a band is tied to the columns that are less than this far from the band's centre."""
_RATE_SCALE = 20
"""The initial -W is this many times V. W only sets the scale of h, and on the linear part of softplus the noise of
Adam's steps matters less."""


@dataclass(frozen=True, kw_only=True)
class GammaGamma(RBMArchitecture):
    """Eqs. 54-55 with Eq. 60: -W couples v with h, and V couples log(v / ε) with log(h / ε)."""

    kind = "gamma-gamma"
    domain = "positive"
    supports = RBMArchitecture.supports | {"finetune"}
    binary_hidden = False

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Start each hidden unit on its own few columns.

        A hidden unit is close to the inverse of a weighted sum of its columns. From random weights all units start
        as the same sum, and contrastive divergence is slow to tell them apart. Where there are more units than
        columns, the others start on overlapping bands.
        """
        n_columns, n_hidden = rows.shape[1], self.n_components
        own = min(n_columns, n_hidden)
        raw = self._local(rng, n_columns, n_hidden, own, 2)
        centres = (np.arange(n_hidden - own) + 0.5) * n_columns / max(n_hidden - own, 1) - 0.5
        in_band = np.abs(np.arange(n_columns)[:, None] - centres) < _BAND_HALF_WIDTH
        raw[:, own:][in_band] = 0
        rates = _RATE_SCALE * np.logaddexp(0, raw)
        raw_rates = rates + np.log(-np.expm1(-rates))  # the inverse of softplus
        return {"weights": np.stack([raw_rates, raw])}

    @staticmethod
    def _local(rng: np.random.Generator, n_columns: int, n_hidden: int, n_tied: int, tie: float) -> np.ndarray:
        """Small raw weights, except that the first `n_tied` units share out the columns with the raw weight `tie`."""
        links = np.arange(max(n_columns, n_tied))
        raw = rng.normal(-3 - np.log(n_columns), 1, (n_columns, n_hidden))
        columns = links * n_columns // len(links)
        units = links * n_tied // len(links)
        raw[columns, units] = tie
        return raw

    def rbm(self, params: Params) -> RBM:
        rate, shape = self.positive(params["weights"])
        weights = jnp.block([[-rate, jnp.zeros_like(rate)], [jnp.zeros_like(rate), shape]])
        units = TruncatedGamma(EPSILON)
        return RBM(units, units, weights, jnp.zeros(weights.shape[0]), jnp.zeros(weights.shape[1]))

    def positive(self, raw: Array) -> Array:
        return positive_weights(raw)


@dataclass(frozen=True, kw_only=True)
class LocalGammaGamma(GammaGamma):
    """The same model with exponential weights, where every hidden unit starts tied to its own few columns."""

    parametrisation = "adaptive"

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        raw = self._local(rng, rows.shape[1], self.n_components, self.n_components, 0)
        return {"weights": np.stack([raw, raw])}

    def positive(self, raw: Array) -> Array:
        return jnp.exp(raw)
