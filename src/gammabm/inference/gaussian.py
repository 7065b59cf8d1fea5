"""The conditional distribution of the unknown values of rows under one multivariate Gaussian."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.sparse.linalg import cg

MAX_COVARIANCE_COLUMNS = 2048
"""The cost of a covariance matrix grows with the square of the columns."""
_NEWTON_STEPS = 12
_SIDES = np.array([-1.0, 1.0])[:, None, None]
"""The direction from a value to its lower bound, and to its upper bound."""


class Laplace(NamedTuple):
    """A Gaussian approximation to a `Conditional`. Rows are the first axis."""

    centre: np.ndarray
    """The known values, and the mode of the others."""
    root: np.ndarray
    """(rows, columns, columns): a square root of the covariance, with zeros for the known values."""
    log_det: np.ndarray
    """Of `root`, over the unknown values."""


@dataclass(frozen=True)
class Conditional:
    """Rows from N(0, precision⁻¹), given their known values and the bounds of the others.

    Each row has its own pattern of gaps. With P for the precision, u for the unknown columns and k for the known
    ones, the unknown values have the precision P_uu and the mean -P_uu⁻¹ P_uk y_k, and are truncated at their bounds.
    """

    precision: Any
    values: Any
    """(rows, columns). It is finite everywhere, and an unknown value is only a starting point."""
    unknown: Any
    lower: Any = -np.inf
    upper: Any = np.inf
    """The bounds are infinite where there is none, and for every known value."""

    def mean(self, covariance: Array, n_steps: int) -> Array:
        """The rows with their unknown values at the mean, ignoring bounds. It can be compiled, and factorises nothing.

        It takes `n_steps` of conjugate gradients. The covariance Σ_uu is the inverse of P_uu except in the few
        directions that the known columns pin down, so with it as the preconditioner a few steps are enough.
        """

        def solve(known: Array, unknown: Array) -> Array:
            def times_precision(y: Array) -> Array:
                return unknown * (y @ self.precision)

            def times_covariance(y: Array) -> Array:
                return unknown * (y @ covariance)

            found, _ = cg(times_precision, -times_precision(known), M=times_covariance, maxiter=n_steps)
            return known + found

        return jax.vmap(solve)(jnp.where(self.unknown, 0, self.values), self.unknown)

    def sweep(self, uniform: np.ndarray) -> np.ndarray:
        """The rows after each unknown value in turn has been drawn given the rest of its row.

        `uniform` has a random number between 0 and 1 for each cell, which is the quantile that is drawn.
        """
        y = self.values.copy()
        lower, upper = self._bounds
        for column in np.flatnonzero(self.unknown.any(0)):
            rows = np.flatnonzero(self.unknown[:, column])
            std = self.precision[column, column] ** -0.5
            mean = y[rows, column] - (y @ self.precision[column])[rows] * std**2
            low = (lower[rows, column] - mean) / std
            high = (upper[rows, column] - mean) / std
            y[rows, column] = mean + std * _truncated_normal(uniform[rows, column], low, high)
        return y

    def laplace(self) -> Laplace:
        """Laplace's approximation, which is exact for a row without bounds.

        A bounded value is expanded in the logarithm of its distance to each bound, which adds a log barrier.
        """
        bounds = self._bounds
        diagonal = np.arange(len(self.precision))
        hessian = self.precision * (self.unknown[:, :, None] & self.unknown[:, None, :])
        hessian[:, diagonal, diagonal] += ~self.unknown

        margin = np.minimum(0.5, (bounds[1] - bounds[0]) / 2)
        y = np.where(self.unknown, np.clip(0, bounds[0] + margin, bounds[1] - margin), self.values)
        bounded = np.isfinite(bounds).any((0, 2))
        if bounded.any():
            y[bounded] = self._barrier_mode(bounded, hessian[bounded], y[bounded])

        hessian[:, diagonal, diagonal] += ((bounds - y) ** -2.0).sum(0)
        factor = np.linalg.cholesky(hessian)
        root = np.linalg.inv(factor) * self.unknown[:, None, :]
        newton_step = np.einsum("rij,ri->rj", root, np.einsum("rij,rj->ri", root, y @ self.precision))
        y[~bounded] -= newton_step[~bounded]
        return Laplace(y, root, -np.log(factor[:, diagonal, diagonal]).sum(1))

    @property
    def _bounds(self) -> np.ndarray:
        """(2, rows, columns)."""
        return np.stack([np.broadcast_to(bound, self.values.shape) for bound in (self.lower, self.upper)])

    def _barrier_mode(self, rows: np.ndarray, hessian: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Minimise ½ yᵀ P y - Σ log(distance to a bound) over the unknown values, by primal-dual Newton steps."""
        bounds, unknown = self._bounds[:, rows], self.unknown[rows]
        identity = np.eye(y.shape[1])
        multiplier = _SIDES / (bounds - y)
        for _ in range(_NEWTON_STEPS):
            barrier = _SIDES / (bounds - y)
            system = hessian + (multiplier * barrier).sum(0)[:, None] * identity
            gradient = unknown * (y @ self.precision + (_SIDES * barrier).sum(0))
            step = -np.linalg.solve(system, gradient[..., None])[..., 0]
            approach = _SIDES * step * barrier
            change = barrier - multiplier + multiplier * approach
            reach = np.maximum(approach, -change / np.maximum(multiplier, 1e-300)).max((0, 2))[:, None]
            share = 0.9 / np.maximum(reach, 0.9)  # stop short of the bounds
            y = y + share * step
            multiplier = multiplier + share * change
        return y


def _truncated_normal(levels: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Quantiles of a standard normal between bounds. The upper tail is mirrored to where the logarithm is exact."""
    from scipy import special  # it is slow to import, and filling a band of a spectrum does not need it

    if np.isinf(low).all() and np.isinf(high).all():
        return special.ndtri(levels)
    mirrored = low > -high
    log_low = special.log_ndtr(np.where(mirrored, -high, low))
    log_high = special.log_ndtr(np.where(mirrored, -low, high))
    levels = np.where(mirrored, 1 - levels, levels)
    log_share = np.logaddexp(log_high + np.log(levels), log_low + np.log1p(-levels))
    return np.where(mirrored, -1, 1) * special.ndtri_exp(log_share)
