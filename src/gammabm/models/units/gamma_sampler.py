"""Gamma draws in one pass, by inverting the distribution function.

Rejection sampling would take three passes over the whole array for the sake of a few values, and on several
devices an exchange after each. Here the distribution function is right to float32 rounding for every shape.
"""

from collections.abc import Sequence
from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from gammabm.runtime import random
from gammabm.runtime.random import Key

# Row i, column j multiplies shape^-i (normal / √shape)^j, the form of Temme's uniform expansion (1992). They are a
# minimax fit to SciPy's gammaincinv for shape >= 2 and |normal| <= 5.3, which is as far as `random.normal` reaches;
# errors were measured in units of the normal, and weighted by exp(-normal² / 4).
# fmt: off
_COEFFICIENTS = (
    (0.0, 1.0, -0.1666682, 0.02777848, -0.003703444, 0.0002341691, 5.430655e-05, -2.680536e-05, 6.698472e-06,
     8.541759e-08, -4.372052e-07, 3.910133e-08, 1.150891e-08, -7.391325e-10, -2.47441e-10),
    (-0.3333315, 0.1388854, -0.03637746, 0.005936908, -9.455714e-05, -0.0003070387, 0.0001334274, -2.497254e-05,
     -8.724582e-06, 3.359304e-06, -9.590599e-08, -9.44785e-08, 1.554567e-08),
    (-0.03585345, 0.01547351, -0.00235046, -0.00083896, 0.0006341542, -0.0002092049, 6.431591e-06, 2.565922e-05,
     1.954837e-06, -1.257965e-06),
    (0.001818435, -0.003266866, 0.003168263, -0.001240323, 0.0001082503, 7.814136e-05, -5.782736e-05),
    (0.001025431, -7.788959e-05, -0.001291132, 0.0006841508),
)
# fmt: on


def sample_log_gamma(key: Key, shape: Array, rate: Array) -> Array:
    """The logarithm of a gamma draw, for any shape > 0.

    It draws G(shape + 2), and twice uses G(a) = G(a + 1) U^(1 / a), which cannot underflow in the log domain.
    """
    first = jnp.log(random.uniform(random.fold_in(key, 0), shape.shape))
    second = jnp.log(random.uniform(random.fold_in(key, 1), shape.shape))
    raised = log_quantile(shape + 2, random.normal(random.fold_in(key, 2), shape.shape))
    return raised + jnp.log((shape + 2) / rate) + first / shape + second / (shape + 1)


def log_quantile(shape: Array, normal: Array) -> Array:
    """log(G / shape), for the G of a shape >= 2 that is at the same quantile as a standard normal value."""
    deviation = lax.rsqrt(shape)
    terms = [_polynomial(row, normal * deviation) for row in _COEFFICIENTS]
    return _polynomial(terms, deviation**2)


def _polynomial(coefficients: Sequence[Array | float], x: Array) -> Array:
    return jnp.asarray(reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients)))
