"""Positive units. The statistics are (v, log v), and the natural parameters (-rate, shape)."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import digamma, gammaln

from gammabm.models import noise
from gammabm.models.noise import Key
from gammabm.models.units.base import Units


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
        return (gammaln(shape) - shape * jnp.log(rate)).sum(-1)

    def mean(self, natural: Array) -> Array:
        shape, rate = shape_and_rate(natural)
        return jnp.concatenate([shape / rate, digamma(shape) - jnp.log(rate)], -1)

    def sample(self, key: Key, natural: Array) -> Array:
        log_values = sample_log_gamma(key, *shape_and_rate(natural))
        return jnp.concatenate([jnp.exp(log_values), log_values], -1)

    def matching(self, mean: Array, variance: Array) -> Array:
        # Skewed data would give a tiny shape, whose logarithms reach far below any of the data.
        shape = jnp.maximum(mean**2 / variance, 0.5)
        return jnp.concatenate([-shape / mean, shape], -1)

    def typical(self, mean: Array) -> Array:
        return jnp.exp(jnp.split(mean, 2, -1)[1])


def shape_and_rate(natural: Array) -> tuple[Array, Array]:
    minus_rate, shape = jnp.split(natural, 2, -1)
    return shape, -minus_rate


def sample_log_gamma(key: Key, shape: Array, rate: Array) -> Array:
    """The logarithm of an exact gamma draw, for any shape > 0.

    Marsaglia and Tsang's rejection method draws G(shape + 1). Then G(shape) = G(shape + 1) U^(1 / shape),
    which cannot underflow in the log domain.
    """
    centre = shape + 2 / 3

    def propose(key: Key) -> tuple[Array, Array]:
        t = noise.normal(key, shape.shape) * lax.rsqrt(9 * centre)
        log_uniform = jnp.log(noise.uniform(noise.fold(key, 0), shape.shape))
        log_root = jnp.log(1 + t)
        # The bound is 3 centre (log(1 + t) - t + t²/2 - t³/3), which cancels in float32 when t is small.
        series = -(t**4) * (1 / 4 - t * (1 / 5 - t * (1 / 6 - t * (1 / 7 - t / 8))))
        remainder = jnp.where(jnp.abs(t) < 0.1, series, log_root - t * (1 - t * (1 / 2 - t / 3)))
        return 3 * log_root, (t <= -1) | (log_uniform > 3 * centre * remainder)

    log_cube = noise.until_accepted(noise.fold(key, 0), propose, jnp.full_like(shape, -jnp.inf))
    return log_cube + jnp.log(centre / rate) + jnp.log(noise.uniform(noise.fold(key, 1), shape.shape)) / shape
