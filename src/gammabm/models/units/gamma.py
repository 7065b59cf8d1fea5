"""Positive units. The statistics are (v, log v), and the natural parameters (-rate, shape)."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from gammabm.models.units.base import Units
from gammabm.models.units.gamma_sampler import sample_log_gamma
from gammabm.models.units.special import digamma, log_gamma
from gammabm.runtime.random import Key

_LEAST_MATCHED_SHAPE = 0.5
"""Without this limit, skewed data would give a tiny shape, whose logarithms reach far below any of the data."""


@dataclass(frozen=True)
class Gamma(Units):
    """Independent gamma units (Eq. 17)."""

    n_statistics = 2

    def statistics(self, values: Array) -> Array:
        return jnp.concatenate([values, jnp.log(values)], -1)

    def log_base(self, statistics: Array) -> Array:
        return -jnp.split(statistics, 2, -1)[1].sum(-1)

    def log_normaliser(self, natural: Array) -> Array:
        shape, rate = shape_and_rate(natural)
        return (log_gamma(shape) - shape * jnp.log(rate)).sum(-1)

    def mean(self, natural: Array) -> Array:
        shape, rate = shape_and_rate(natural)
        return jnp.concatenate([shape / rate, digamma(shape) - jnp.log(rate)], -1)

    def sample(self, key: Key, natural: Array) -> Array:
        log_values = sample_log_gamma(key, *shape_and_rate(natural))
        return jnp.concatenate([jnp.exp(log_values), log_values], -1)

    def matching(self, mean: Array, variance: Array) -> Array:
        shape = jnp.maximum(mean**2 / variance, _LEAST_MATCHED_SHAPE)
        return jnp.concatenate([-shape / mean, shape], -1)

    def point_estimate(self, mean: Array) -> Array:
        return jnp.exp(jnp.split(mean, 2, -1)[1])


def shape_and_rate(natural: Array) -> tuple[Array, Array]:
    minus_rate, shape = jnp.split(natural, 2, -1)
    return shape, -minus_rate
