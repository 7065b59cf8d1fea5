"""The Gaussian approximation to each row's posterior that starts and preconditions the Hamiltonian sampler."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.inference.gaussian import Conditional

_SHIFT, _SLOPE = math.log(math.e - 1), math.e / (math.e - 1)
"""softplus(_SHIFT + _SLOPE · t) has value 1 and slope 1 at t = 0."""


class Guide(NamedTuple):
    """Maps standard normal vectors to warped rows that agree with the evidence. Rows are the first axis.

    A step from the centre is bent by a softplus, so that it never reaches the nearer bound. If there is a second
    bound, an exponential bends it on that side too. Both bends have slope 1 at the centre.
    """

    centre: Array
    root: Array
    """(rows, columns, columns): a square root of the covariance, with zeros for the known values."""
    log_det: Array
    free: Array
    """1 for an unknown value, and 0 for a known one."""
    slack: Array
    """The nearer bound minus the centre, and 0 where there is no bound."""
    log_rest: Array
    """The logarithm of the share of the interval that lies beyond the centre, and 0 unless there are two bounds."""

    @classmethod
    def of(cls, conditional: Conditional) -> Self:
        centre, root, log_det = conditional.laplace()
        below = centre - conditional.lower
        above = conditional.upper - centre
        nearer = np.where(below < above, -below, above)
        slack = np.where(np.isfinite(nearer), nearer, 0)
        log_rest = np.log1p(-np.abs(slack) / (below + above))
        return cls._make(
            part.astype(np.float32) for part in (centre, root, log_det, conditional.unknown, slack, log_rest)
        )

    def take(self, rows: np.ndarray) -> "Guide":
        return Guide(*(part[rows] for part in self))

    def place(self, normal: Array) -> tuple[Array, Array]:
        """For (rows, particles, columns): the warped rows, and the log Jacobian of the map to them."""
        step = normal @ self.root
        slack = self.slack[:, None]
        bounded = slack != 0
        two_sided = self.log_rest[:, None] < 0
        log_rest = jnp.where(two_sided, self.log_rest[:, None], -1)
        steepness = jnp.where(two_sided, log_rest / -jnp.expm1(-log_rest), 1)

        inner = _SHIFT - _SLOPE * step / jnp.where(bounded, slack * steepness, 1)
        distance = jax.nn.softplus(inner)
        share = jnp.where(two_sided, jnp.expm1(log_rest * distance) / jnp.expm1(log_rest), distance)
        y = self.centre[:, None] + jnp.where(bounded, slack * (1 - share), step)
        log_slope = inner - distance + math.log(_SLOPE) + self.log_rest[:, None] * (distance - 1)
        return y, self.log_det[:, None] + jnp.where(bounded, log_slope, 0).sum(-1)
