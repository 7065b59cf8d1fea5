"""Binary units. The statistic is h, and the natural parameter is its logit."""

from dataclasses import dataclass
from functools import reduce

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models.units.base import Units
from gammabm.runtime import random
from gammabm.runtime.random import Key

_LEAST_PROBABILITY = 0.01
"""`matching` keeps a probability at least this far from 0 and 1, so that its logit is finite."""
_TINY_LOG_NORMALISER = 1e-12
"""Below this log normaliser of independent units, a state that is not all off has exactly one unit on."""
_LOWEST_TOP_LOGIT = -40
"""The logits of a row are raised together until the largest is at least this."""
_ROWS_PER_REDRAW = 32
"""One pass of `NonzeroBernoulli.sample` has room to draw again one row in this many."""


@dataclass(frozen=True)
class Bernoulli(Units):
    """Independent binary units (Eqs. 6-7)."""

    n_statistics = 1

    def statistics(self, values: Array) -> Array:
        return values

    def log_normaliser(self, natural: Array) -> Array:
        return jax.nn.softplus(natural).sum(-1)

    def mean(self, natural: Array) -> Array:
        return jax.nn.sigmoid(natural)

    def sample(self, key: Key, natural: Array) -> Array:
        return (random.uniform(key, natural.shape) < self.mean(natural)).astype(natural.dtype)

    def move(self, key: Key, natural: Array, statistics: Array) -> Array:
        """Metropolis with a flip as the proposal, which changes undecided units twice as often as a new draw."""
        flips = random.uniform(key, natural.shape) < jnp.exp((1 - 2 * statistics) * natural)
        return jnp.where(flips, 1 - statistics, statistics)

    def matching(self, mean: Array, variance: Array) -> Array:
        return jax.scipy.special.logit(mean.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def nearest(self, mean: Array) -> Array:
        return (mean > 0.5).astype(mean.dtype)


_INDEPENDENT = Bernoulli()


@dataclass(frozen=True)
class NonzeroBernoulli(Units):
    """Binary units given that at least one is on.

    The all-off state gives the paper's gamma units shape 0 and rate 0, which makes Z infinite. Leaving it
    out keeps Eqs. 24-25 as printed, and changes Eq. 26 only for rows where that state is likely.
    """

    n_statistics = 1

    def statistics(self, values: Array) -> Array:
        return values

    def log_normaliser(self, natural: Array) -> Array:
        total = _INDEPENDENT.log_normaliser(natural)
        underflows = total < _TINY_LOG_NORMALISER
        total = jnp.where(underflows, 1.0, total)
        return jnp.where(underflows, jax.nn.logsumexp(natural, -1), total + jnp.log(-jnp.expm1(-total)))

    def mean(self, natural: Array) -> Array:
        on = _INDEPENDENT.mean(_lifted(natural))
        return jnp.minimum(on * (1 / _any_on(on)), 1)

    def sample(self, key: Key, natural: Array) -> Array:
        """Independent units, with the rows that come out all off drawn again, a few at a time."""
        logits = natural.reshape(-1, natural.shape[-1])
        index = jnp.arange(logits.shape[1])

        def redraw(state: tuple[Array, Array]) -> tuple[Array, Array]:
            # Choose the first unit that is on (Gumbel-max); the units after it are unconstrained.
            draw, all_off = state
            (rows,) = jnp.nonzero(all_off, size=len(logits) // _ROWS_PER_REDRAW + 1, fill_value=len(logits))
            own = logits.at[rows].get(mode="clip")
            places = rows[:, None] * len(index) + index
            gumbel = -jnp.log(-jnp.log(random.uniform_at(random.fold_in(key, 1), places)))
            first = jnp.argmax(own + jnp.cumsum(jax.nn.log_sigmoid(-own), -1) + gumbel, -1, keepdims=True)
            rest = random.uniform_at(random.fold_in(key, 2), places) < _INDEPENDENT.mean(own)
            again = jnp.where(index > first, rest, index == first).astype(draw.dtype)
            return draw.at[rows].set(again, mode="drop"), all_off.at[rows].set(False, mode="drop")

        draw = _INDEPENDENT.sample(random.fold_in(key, 0), _lifted(natural)).reshape(logits.shape)
        all_off = draw @ jnp.ones(len(index), draw.dtype) == 0
        draw, _ = lax.while_loop(lambda state: state[1].any(), redraw, (draw, all_off))
        return draw.reshape(natural.shape)

    def matching(self, mean: Array, variance: Array) -> Array:
        return _INDEPENDENT.matching(mean, variance)

    def allows(self, statistics: Array) -> Array:
        return statistics.any(-1)

    def nearest(self, mean: Array) -> Array:
        rounded = _INDEPENDENT.nearest(mean)
        is_likeliest = jnp.arange(mean.shape[-1]) == mean.argmax(-1, keepdims=True)
        return jnp.maximum(rounded, is_likeliest)


def _lifted(natural: Array) -> Array:
    """Raise the logits of a row together, so that their probabilities do not all underflow.

    When all logits are far below 0 exactly one unit is on, and adding a constant does not change which.
    """
    top = lax.stop_gradient(natural).max(-1, keepdims=True)
    return natural + jnp.maximum(_LOWEST_TOP_LOGIT - top, 0)


def _any_on(on: Array) -> Array:
    """1 - Π(1 - on), to full precision when it is tiny. Units are first merged in eights, which saves logarithms."""
    padded = jnp.pad(on, [(0, 0)] * (on.ndim - 1) + [(0, -on.shape[-1] % 8)])
    merged = reduce(lambda p, q: p + q - p * q, jnp.split(padded, 8, -1))
    below_one = jnp.minimum(merged, 1 - jnp.finfo(on.dtype).eps)
    log_all_off = jnp.log1p(-below_one).sum(-1, keepdims=True)
    return -jnp.expm1(log_all_off)
