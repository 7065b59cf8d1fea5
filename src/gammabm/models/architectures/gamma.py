"""The gamma-Bernoulli RBM as the paper parametrises it (Sections III-B to III-D)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from msgspec import Meta

from gammabm.models.architectures.base import Params, RBMArchitecture
from gammabm.models.rbm import RBM
from gammabm.models.units import Bernoulli, Gamma, NonzeroBernoulli

E_MINUS_1 = math.e - 1
"""exp(h) - 1 = (e - 1) h for binary h."""


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    """`jax.nn.softplus` with no logarithm: log(1 + e) = 2 artanh(z) for z = e / (2 + e) <= 1/3, by its series."""
    small = jnp.exp(-jnp.abs(x))
    z = small / (2 + small)
    series = 0 * z
    for power in range(jnp.finfo(x.dtype).bits // 2 - 1, 0, -2):
        series = series * z**2 + 2 / power
    return jnp.maximum(x, 0) + z * series


def _softplus_tangent(tangent: Array, _: Array, x: Array) -> Array:
    small = jnp.exp(-jnp.abs(x))
    return tangent * jnp.where(x > 0, 1, small) / (1 + small)


_softplus.defjvps(_softplus_tangent)

Link = Literal["softplus", "exp"]
_LINKS: dict[str, Callable[[Array], Array]] = {"softplus": _softplus, "exp": jnp.exp}
_SMALLEST_WEIGHT = 1e-12
"""It is added to every weight, because both links can underflow to 0 and a shape or rate must not."""
_INITIAL_RAW_WEIGHT = -5
"""The mean of the initial raw weights. Every weight lowers every logit, so weights near softplus(0) would switch all
units off for good."""
_PAPER_COLUMNS = 129
"""The number of frequency bins in the paper. With more columns, the initial weights shrink in proportion."""
_FEW_UNITS = 100
"""With fewer hidden units than this the initial weights are lowered further, or all units but one would stay off."""


@dataclass(frozen=True, kw_only=True)
class GammaBernoulli(RBMArchitecture):
    """Eq. 24, or Eq. 21 with b = 0 when `biases` has no "b". `weights` stacks W̃ and Ṽ of Eq. 27."""

    biases: Literal["bd", "bcd", "bc", "b", "cd"]
    rate_link: Link
    shape_link: Link
    epsilon: Annotated[float, Meta(ge=0, le=1)]
    decoder: Literal["mean", "literal"]
    kind = "gamma"
    domain = "positive"
    supports = RBMArchitecture.supports | {"finetune", "binary"}

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        # The wide range of the weights makes the units differ from the start, which the paper's small learning rate
        # is slow to do.
        n_columns, n_hidden = rows.shape[1], self.n_components
        weights = rng.normal(_INITIAL_RAW_WEIGHT, 1, (2, n_columns, n_hidden))
        weights -= max(0, math.log(n_columns / _PAPER_COLUMNS))
        weights -= np.clip(2 * math.log2(_FEW_UNITS / n_hidden), 0, 2)
        weights[0] -= np.log(np.maximum(rows.mean(0), 1))[:, None]
        biases = [name for name in "cd" if name in self.biases]
        return {"weights": weights} | {name: np.zeros(n_hidden) for name in biases}

    def rbm(self, params: Params) -> RBM:
        positive = self.positive(params["weights"])
        _, n_columns, n_hidden = positive.shape
        weights = (positive * jnp.array([-E_MINUS_1, 1])[:, None, None]).reshape(2 * n_columns, n_hidden)
        always_on = self.epsilon if "b" in self.biases else self.epsilon + 1
        rate = always_on * positive[0].sum(1) if always_on else jnp.zeros(n_columns)
        visible_bias = jnp.concatenate([-rate, jnp.full(n_columns, self.epsilon)])
        hidden_bias = jnp.zeros(n_hidden) + params.get("d", 0) + E_MINUS_1 * params.get("c", 0)
        hidden = Bernoulli() if self.epsilon else NonzeroBernoulli()
        return RBM(Gamma(), hidden, weights, visible_bias, hidden_bias)

    def decode(self, params: Params, codes: Array) -> Array:
        if self.decoder == "mean":
            return super().decode(params, codes)
        # This is Section IV-A read literally, which puts exp(E[h]) - 1 in the rate where E[exp(h) - 1] belongs.
        rbm = self.rbm(params)
        minus_rate, _ = jnp.split(rbm.visible_natural(jnp.expm1(codes) / E_MINUS_1), 2, -1)
        _, shape = jnp.split(rbm.visible_natural(codes), 2, -1)
        return shape / -minus_rate

    def positive(self, raw: Array) -> Array:
        return positive_weights(raw, self.rate_link, self.shape_link)


def positive_weights(raw: Array, rate: Link = "softplus", shape: Link = "softplus") -> Array:
    """-W and V of Eq. 27, stacked like `raw`."""
    rate_link, shape_link = _LINKS[rate], _LINKS[shape]
    linked = rate_link(raw) if rate_link is shape_link else jnp.stack([rate_link(raw[0]), shape_link(raw[1])])
    return linked + _SMALLEST_WEIGHT
