"""Counter-based random numbers.

Each number is a keyed hash of its position, so XLA fuses it into the loop that consumes it, and the result
does not depend on how an array is split over devices. `jax.random` works the same way, but its hash costs
about as much as all the matrix products of a training step.
"""

import math
from collections.abc import Callable
from typing import cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

Key = Array
"""Two 32-bit words."""


def key(*seeds: int) -> Key:
    return cast(Key, np.random.SeedSequence(seeds).generate_state(2))


def fold_in(key: Key, label: ArrayLike) -> Key:
    """An independent key for each integer label."""
    word = jnp.asarray(label).astype(jnp.uint32)
    return _hash(key[::-1], 2 * word + lax.iota(jnp.uint32, 2))


def split(key: Key, count: int) -> list[Key]:
    return [fold_in(key, label) for label in range(count)]


def uniform(key: Key, shape: tuple[int, ...]) -> Array:
    """Uniform on a grid of 2^23 points strictly inside (0, 1)."""
    return uniform_at(key, lax.iota(jnp.uint32, math.prod(shape)).reshape(shape))


def uniform_at(key: Key, places: Array) -> Array:
    """The numbers that `uniform` has at these places of its flattened array."""
    bits = _hash(key, places.astype(jnp.uint32))
    return ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-23


def normal(key: Key, shape: tuple[int, ...]) -> Array:
    return math.sqrt(2) * lax.erf_inv(2 * uniform(key, shape) - 1)


def until_accepted(key: Key, propose: Callable[[Key], tuple[Array, Array]], draws: Array) -> Array:
    """Rejection sampling on a whole array: fill each -inf of `draws` with its first accepted proposal.

    `propose` gives values and whether each is rejected. A comparison with NaN rejects nothing, so a bad
    parameter shows in the result instead of looping for ever.
    """

    def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
        count, draws = state
        values, rejected = propose(fold_in(key, count))
        return count + 1, jnp.where((draws == -jnp.inf) & ~rejected, values, draws)

    def pending(state: tuple[Array, Array]) -> Array:
        return (state[1] == -jnp.inf).any() & (state[0] < 256)

    return lax.while_loop(pending, attempt, (jnp.int32(0), draws))[1]


def _hash(key: Key, counter: Array) -> Array:
    return _mix(_mix(counter + key[0]) ^ key[1])


def _mix(x: Array) -> Array:
    """A bijection of 32-bit words with full avalanche (the constants of Wellons' public-domain lowbias32)."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)
