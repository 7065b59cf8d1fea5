"""The gamma-Bernoulli RBM with an adjustable scale (Appendix A)."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from msgspec import Meta

from gammabm.errors import InputError
from gammabm.models.architectures.base import Params
from gammabm.models.architectures.gamma import GammaBernoulli
from gammabm.models.rbm import RBM


@dataclass(frozen=True, kw_only=True)
class BalancedGammaBernoulli(GammaBernoulli):
    """Eq. 42: γ = sigmoid(`balance`) weights the terms in log v, and 1 - γ those in v."""

    t: Annotated[float, Meta(gt=0, lt=1)]
    s: Annotated[float, Meta(gt=0, le=1 / 12)]
    prior_weight: Annotated[float, Meta(ge=0, le=1e6)]
    kind = "gamma-balanced"

    def __post_init__(self) -> None:
        beta_prior(self.t, self.s)

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        alpha, beta = beta_prior(self.t, self.s)
        return super().initialise(rng, rows) | {"balance": np.full(rows.shape[1], math.log(alpha / beta))}

    def rbm(self, params: Params) -> RBM:
        plain = super().rbm(params)
        gamma = jax.nn.sigmoid(params["balance"])
        weight = jnp.concatenate([1 - gamma, gamma])  # Eq. 53
        # The -log v of Eq. 24 is weighted too, which adds 1 - γ to the shape.
        offset = jnp.concatenate([jnp.zeros_like(gamma), 1 - gamma])
        weights = weight[:, None] * plain.weights
        visible_bias = weight * plain.visible_bias + offset
        return replace(plain, weights=weights, visible_bias=visible_bias)

    def log_prior(self, params: Params) -> Array:
        """Eq. 45, up to a constant."""
        alpha, beta = beta_prior(self.t, self.s)
        raw = params["balance"]
        log_density = (alpha - 1) * jax.nn.log_sigmoid(raw) + (beta - 1) * jax.nn.log_sigmoid(-raw)
        return self.prior_weight * log_density.sum()


def beta_prior(t: float, s: float) -> tuple[float, float]:
    """The parameters of Eq. 47, with Eq. 48 corrected (2s for 2√s) so that the variance is s."""
    sin, cos = math.sin(math.pi * t / 2), math.cos(math.pi * t / 2)
    radius = ((1 - 2 * s) * sin * cos - s) / (s * (sin + cos) ** 3)
    if radius <= 0:
        half_width = 2 / math.pi * math.atan(math.sqrt(1 - 4 * s))
        raise InputError(f"t={t} gives no Beta prior at s={s}: keep it within {half_width:.3f} of 0.5")
    return radius * sin, radius * cos
