"""A Gaussian approximation to the posterior of each row, which starts and preconditions the exact sampler."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_NEWTON_STEPS = 12
_SHIFT, _SLOPE = float(np.log(np.e - 1)), float(np.e / (np.e - 1))
"""softplus(_SHIFT + _SLOPE · t) has value 1 and slope 1 at t = 0."""


class Guide(NamedTuple):
    """Maps standard normal vectors to warped rows that agree with the evidence. Rows are the first axis."""

    centre: Array
    """The known values, and the mode of the others."""
    root: Array
    """(columns, columns): a square root of the covariance, with zeros for the known values."""
    free: Array
    """1 for an unknown value, and 0 for a known one."""
    slack: Array
    """The distance from the mode up to the bound, and 0 where there is no bound."""
    log_det: Array

    def place(self, normal: Array) -> tuple[Array, Array]:
        """For (rows, particles, columns): the warped rows, and the log Jacobian of the map to them."""
        step, slack = normal @ self.root, self.slack[:, None]
        bounded = slack > 0
        inner = _SHIFT - _SLOPE * step / jnp.where(bounded, slack, 1)
        distance = jax.nn.softplus(inner)
        y = self.centre[:, None] + jnp.where(bounded, slack * (1 - distance), step)
        return y, self.log_det[:, None] + jnp.where(bounded, inner - distance + float(np.log(_SLOPE)), 0).sum(-1)


def fit(precision: np.ndarray, y: np.ndarray, upper: np.ndarray) -> Guide:
    """Laplace's approximation for the NaNs of `y` under N(0, precision⁻¹), each below its `upper`.

    A bounded value is expanded in the logarithm of its distance to the bound, which adds a log barrier. Without
    bounds the result is the exact Gaussian conditional.
    """
    free, bounded, diagonal = np.isnan(y), np.isfinite(upper), np.arange(y.shape[1])
    hessian = precision * (free[:, :, None] & free[:, None, :])
    hessian[:, diagonal, diagonal] += ~free
    y = np.where(free, np.minimum(0, upper - 0.5), y)
    if (rows := bounded.any(1)).any():
        y[rows] = _barrier_mode(precision, hessian[rows], y[rows], free[rows], upper[rows])
    hessian[:, diagonal, diagonal] += (upper - y) ** -2.0
    factor = np.linalg.cholesky(hessian)
    root = np.linalg.inv(factor) * free[:, None, :]
    newton = np.einsum("rij,ri->rj", root, np.einsum("rij,rj->ri", root, y @ precision))
    y[~rows] -= newton[~rows]
    parts = y, root, free, np.where(bounded, upper - y, 0), -np.log(factor[:, diagonal, diagonal]).sum(1)
    return Guide._make(part.astype(np.float32) for part in parts)


def _barrier_mode(
    precision: np.ndarray, hessian: np.ndarray, y: np.ndarray, free: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Minimise ½ yᵀ P y - Σ log(upper - y) over the free values, by primal-dual Newton steps."""
    multiplier, identity = 1 / (upper - y), np.eye(y.shape[1])
    for _ in range(_NEWTON_STEPS):
        barrier = 1 / (upper - y)
        system = hessian + (multiplier * barrier)[:, None] * identity
        step = -np.linalg.solve(system, (free * (y @ precision + barrier))[..., None])[..., 0]
        change = barrier - multiplier + multiplier * barrier * step
        reach = np.maximum(step * barrier, -change / np.maximum(multiplier, 1e-300)).max(1, keepdims=True)
        share = 0.9 / np.maximum(reach, 0.9)  # stop short of the bounds
        y, multiplier = y + share * step, multiplier + share * change
    return y
