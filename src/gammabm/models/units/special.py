"""log Γ and its derivative for positive arguments, by Stirling's series. JAX's own take four times as long."""

import math

import jax
import jax.numpy as jnp
from jax import Array

_BERNOULLI_NUMBERS = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730


@jax.custom_jvp
def log_gamma(x: Array) -> Array:
    z, product, _ = _raised(x)
    inverse = 1 / z
    series = _series([b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI_NUMBERS, 1)], inverse)
    return (z - 0.5) * jnp.log(z) - z + math.log(2 * math.pi) / 2 + series * inverse - jnp.log(product)


log_gamma.defjvps(lambda tangent, _, x: tangent * digamma(x))


def digamma(x: Array) -> Array:
    z, product, slope = _raised(x)
    inverse = 1 / z
    series = _series([b / (2 * k) for k, b in enumerate(_BERNOULLI_NUMBERS, 1)], inverse)
    return jnp.log(z) - inverse * (0.5 + series * inverse) - slope / product


def _raised(x: Array) -> tuple[Array, Array, Array]:
    """An argument z at which the series is exact to rounding, the ratio Γ(z) / Γ(x), and its derivative by x."""
    shift = 10 if x.dtype == jnp.float64 else 4
    small = x < shift
    low = jnp.where(small, x, 1)
    product, slope = jnp.ones_like(x), jnp.zeros_like(x)
    for step in range(shift):
        product, slope = product * (low + step), slope * (low + step) + product
    return jnp.where(small, x + shift, x), jnp.where(small, product, 1), jnp.where(small, slope, 0)


def _series(coefficients: list[float], inverse: Array) -> Array:
    """A polynomial in `inverse`². Single precision uses only its first three terms."""
    if inverse.dtype != jnp.float64:
        coefficients = coefficients[:3]
    total = jnp.zeros_like(inverse)
    for coefficient in reversed(coefficients):
        total = total * inverse**2 + coefficient
    return total
