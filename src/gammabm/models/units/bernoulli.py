"""Binary units. The statistic is h, and the natural parameter is its logit."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models import random
from gammabm.models.random import Key
from gammabm.models.units.base import Units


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
        return jax.scipy.special.logit(mean.clip(0.01, 0.99))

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
        underflows = total < 1e-12  # then exactly one unit is on
        total = jnp.where(underflows, 1.0, total)
        return jnp.where(underflows, jax.nn.logsumexp(natural, -1), total + jnp.log(-jnp.expm1(-total)))

    def mean(self, natural: Array) -> Array:
        def conditioned(_: Array) -> Array:
            log_any_on = self.log_normaliser(natural) - _INDEPENDENT.log_normaliser(natural)
            return jnp.exp(jnp.minimum(jax.nn.log_sigmoid(natural) - log_any_on[..., None], 0))

        on = _INDEPENDENT.mean(natural)
        # P(all off) <= exp(-sum of probabilities), and usually that is below the rounding error.
        negligible = on.sum(-1).min() > -jnp.log(jnp.finfo(on.dtype).eps)
        return lax.cond(negligible, lambda on: on, conditioned, on)

    def sample(self, key: Key, natural: Array) -> Array:
        def redraw(draw: Array) -> Array:
            # Choose the first unit that is on (Gumbel-max); the units after it are unconstrained.
            log_off = jax.nn.log_sigmoid(-natural)
            log_first = natural + jnp.cumsum(log_off, -1)
            gumbel = -jnp.log(-jnp.log(random.uniform(random.fold_in(key, 1), natural.shape)))
            first = jnp.argmax(log_first + gumbel, -1, keepdims=True)
            index = jnp.arange(natural.shape[-1])
            rest = _INDEPENDENT.sample(random.fold_in(key, 2), natural)
            return jnp.where(all_off, jnp.where(index > first, rest, index == first), draw)

        draw = _INDEPENDENT.sample(random.fold_in(key, 0), natural)
        all_off = draw.sum(-1, keepdims=True) == 0
        return lax.cond(all_off.any(), redraw, lambda draw: draw, draw)

    def matching(self, mean: Array, variance: Array) -> Array:
        return _INDEPENDENT.matching(mean, variance)

    def allows(self, statistics: Array) -> Array:
        return statistics.any(-1)

    def nearest(self, mean: Array) -> Array:
        return jnp.maximum(_INDEPENDENT.nearest(mean), jnp.arange(mean.shape[-1]) == mean.argmax(-1, keepdims=True))
