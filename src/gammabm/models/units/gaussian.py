"""Real units. The statistics are (v, v²), and the natural parameters (mean / variance, -1 / 2 variance)."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from gammabm.models.units.base import Units
from gammabm.runtime import random
from gammabm.runtime.random import Key


@dataclass(frozen=True)
class Gaussian(Units):
    """Independent Gaussian units (Eq. 10)."""

    n_statistics = 2

    def statistics(self, values: Array) -> Array:
        return jnp.concatenate([values, values**2], -1)

    def log_normaliser(self, natural: Array) -> Array:
        mean, variance = mean_and_variance(natural)
        return 0.5 * (mean**2 / variance + jnp.log(2 * jnp.pi * variance)).sum(-1)

    def mean(self, natural: Array) -> Array:
        mean, variance = mean_and_variance(natural)
        return jnp.concatenate([mean, mean**2 + variance], -1)

    def sample(self, key: Key, natural: Array) -> Array:
        mean, variance = mean_and_variance(natural)
        return self.statistics(mean + jnp.sqrt(variance) * random.normal(key, mean.shape))

    def matching(self, mean: Array, variance: Array) -> Array:
        return jnp.concatenate([mean / variance, -0.5 / variance], -1)


def mean_and_variance(natural: Array) -> tuple[Array, Array]:
    linear, quadratic = jnp.split(natural, 2, -1)
    variance = -0.5 / quadratic
    return linear * variance, variance
