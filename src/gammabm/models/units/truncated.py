"""Gamma units on v >= floor. The statistics are (v, log(v / floor)), the natural parameters (-rate, shape).

Where log v enters another unit's shape, the shape stays positive and Z finite only on such a support.
In y = log(v / floor) the density is exp(shape y - floor rate e^y), which is log-concave; the code uses that
in place of the incomplete gamma function, which underflows in the tail and is slow to differentiate.
"""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.models.units.base import Units
from gammabm.models.units.gamma import Gamma, shape_and_rate
from gammabm.models.units.gamma_sampler import sample_log_gamma
from gammabm.models.units.special import digamma, log_gamma
from gammabm.runtime import random
from gammabm.runtime.random import Key

_LEAST_LOG_RATIO = 1e-6
"""The least value of log(v / floor). A row at the very floor would give the other layer shape 0."""
_QUADRATURE_DROP = 30.0
"""The quadrature reaches as far as the log density takes to fall this much below its peak."""
_QUADRATURE_NODES = 32
"""The number of Gauss-Legendre nodes on each side of the mode."""
_SMALL_SHAPE = 0.03
"""Below this shape, series take the place of formulas whose terms nearly cancel."""
# fmt: off
_LOG_GAMMA_SERIES = (
    0.12550966952474304, -0.1440498967688461, 0.1695571769974082, -0.20738555102867398, 0.27058080842778454,
    -0.40068563438653143, 0.8224670334241132, -np.euler_gamma,
)
# fmt: on
"""log Γ(1 + a) / a as a polynomial in a small a, the highest power first. That of aᵏ⁻¹ is (-1)ᵏ ζ(k) / k."""


@dataclass(frozen=True)
class TruncatedGamma(Units):
    """Independent gamma units, each given that it is at least `floor`."""

    floor: float
    n_statistics = 2

    def statistics(self, values: Array) -> Array:
        log_ratio = jnp.maximum(jnp.log(values / self.floor), _LEAST_LOG_RATIO)
        return jnp.concatenate([values, log_ratio], -1)

    def log_base(self, statistics: Array) -> Array:
        return -(jnp.split(statistics, 2, -1)[1] + math.log(self.floor)).sum(-1)

    def log_normaliser(self, natural: Array) -> Array:
        def far_above_floor() -> Array:
            return (jnp.log(-jnp.expm1(log_below) / curve.shape) - log_below).sum(-1)

        def by_quadrature() -> Array:
            log_peak = curve.log_peak
            _, log_mass = curve.quadrature()
            return (log_peak + jax.nn.logsumexp(log_mass, -1)).sum(-1)

        curve = self._curve(natural)
        log_below, exact = curve.below_floor()
        return lax.cond(exact, far_above_floor, by_quadrature)

    def mean(self, natural: Array) -> Array:
        def far_above_floor() -> Array:
            # These are the derivatives of `log_normaliser`. The one by the shape is the difference of two terms near
            # 1 / shape, so for a small shape it is taken from series in which those terms have cancelled.
            shape = curve.shape
            above = -jnp.expm1(log_below)
            slope = digamma(shape + 1) - jnp.log(curve.rate)
            excess = 1 / 2 - log_below / 12 + log_below**3 / 720 - log_below**5 / 30_240
            bend = jnp.polyval(jnp.polyder(jnp.array(_LOG_GAMMA_SERIES, shape.dtype)), shape)
            small = slope * excess - bend * shape / log_below
            needs_series = (shape < _SMALL_SHAPE) & (log_below > -0.5)
            logs = jnp.where(needs_series, small, slope / above - 1 / shape)
            return jnp.concatenate([self.floor * shape / (curve.rate * above), logs], -1)

        def by_quadrature() -> Array:
            y, log_mass = curve.quadrature()
            mass = jax.nn.softmax(log_mass)
            return jnp.concatenate([self.floor * (mass * jnp.exp(y)).sum(-1), (mass * y).sum(-1)], -1)

        curve = self._curve(natural)
        log_below, exact = curve.below_floor()
        return lax.cond(exact, far_above_floor, by_quadrature)

    def sample(self, key: Key, natural: Array) -> Array:
        curve = self._curve(natural)
        # An untruncated draw that lands on the support is exact, and usually all do.
        y = sample_log_gamma(random.fold_in(key, 0), curve.shape, curve.rate)
        y = random.until_accepted(random.fold_in(key, 1), curve.propose, jnp.where(y < 0, -jnp.inf, y))
        return jnp.concatenate([self.floor * jnp.exp(y), y], -1)

    def matching(self, mean: Array, variance: Array) -> Array:
        return Gamma().matching(mean, variance)

    def point_estimate(self, mean: Array) -> Array:
        return self.floor * Gamma().point_estimate(mean)

    def _curve(self, natural: Array) -> "_Curve":
        shape, rate = shape_and_rate(natural)
        return _Curve(shape, rate * self.floor)


@dataclass(frozen=True)
class _Curve:
    """The unnormalised density exp(shape y - rate e^y) on y >= 0."""

    shape: Array
    rate: Array

    @property
    def mode(self) -> Array:
        return jnp.maximum(jnp.log(self.shape / self.rate), 0)

    @property
    def curvature(self) -> Array:
        return jnp.maximum(self.shape, self.rate)

    @property
    def log_peak(self) -> Array:
        return self.shape * self.mode - self.curvature

    def below_floor(self) -> tuple[Array, Array]:
        """The log of the share of the untruncated mass that has y < 0, and whether all of those can be relied on.

        They hold to first order in the rate, which at the paper's floor is about the rounding error.
        """
        series = self.shape * jnp.polyval(jnp.array(_LOG_GAMMA_SERIES, self.shape.dtype), self.shape)
        log_factorial = jnp.where(self.shape < _SMALL_SHAPE, series, log_gamma(self.shape + 1))
        log_share = self.shape * jnp.log(self.rate) - log_factorial
        tolerance = max(1e-7, 32 * float(jnp.finfo(self.rate.dtype).eps))
        reliable = (jnp.exp(log_share) * self.rate < tolerance) & (self.rate < self.shape + 1)
        return log_share, reliable.all()

    def reach(self, drop: float) -> tuple[Array, Array]:
        """How far left and right of the mode the logarithm has fallen by at least `drop`, or y = 0 is met."""
        ratio = drop / self.curvature
        distance = ratio + jnp.sqrt(2 * ratio)
        left = jnp.minimum(distance, self.mode)
        right = jnp.minimum(jnp.log1p(distance), drop / (self.curvature - self.shape))
        return left, right

    def quadrature(self) -> tuple[Array, Array]:
        """Nodes on a new last axis, and the log mass of each relative to the peak."""
        left, right = self.reach(_QUADRATURE_DROP)
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_NODES)
        sides = jnp.stack([-left, right], -1)[..., None]
        offsets = (sides * (nodes + 1) / 2).reshape(*left.shape, -1)
        widths = (jnp.abs(sides) * weights / 2).reshape(offsets.shape)
        log_height = _log_height(self.shape[..., None], self.curvature[..., None], offsets)
        return self.mode[..., None] + offsets, log_height + jnp.log(widths)

    def propose(self, key: Key) -> tuple[Array, Array]:
        """Proposals for rejection sampling, and whether each is rejected.

        The envelope is flat as far as `reach(1)` and exponential beyond.
        """
        left, right = self.reach(1.0)
        side, position, height = random.uniform(key, (3, *self.shape.shape))
        width = jnp.where(side * (left + right) < left, -left, right)
        position *= 1 + 1 / math.e
        distance = jnp.where(position < 1, position, -jnp.log(jnp.abs(position - 1) + 1e-30))
        log_envelope = jnp.where(position < 1, 0, -distance)
        y = self.mode + width * distance
        log_height = _log_height(self.shape, self.curvature, width * distance)
        return y, (y < 0) | (jnp.log(height) + log_envelope > log_height)


def _log_height(shape: Array, curvature: Array, offset: Array) -> Array:
    return shape * offset - curvature * jnp.expm1(offset)
