"""The step of a transform that divides each row of a sequence by its prediction from the rows before it."""

from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import register_dataclass

from gammabm.models.transforms.base import Transform

_RIDGE = 1e-3
"""For each row of the fit, relative to the mean variance of the logarithms."""
_MOST_GROWTH = 0.999
"""A prediction is damped until its slowest mode decays by this factor in each step, so that samples cannot drift."""


@register_dataclass
@dataclass(frozen=True)
class Prediction(Transform):
    """A linear regression of the logarithms of a row on those of the `past` rows before it.

    Its Jacobian is triangular, so the partition function of the RBM behind it does not depend on the past. Sequences
    are (rows, columns). Before their first row, every logarithm counts as its mean.
    """

    mean: Any
    coefficients: Any
    """(past × columns, columns), with the earliest row first."""

    @classmethod
    def fit(cls, windows: np.ndarray, past: int) -> Self:
        """Each of the `windows` is `past` rows and then the row that they predict, side by side."""
        n_columns = windows.shape[1] // (past + 1)
        logs = np.log(windows, dtype=float)
        mean = logs[:, past * n_columns :].mean(0)
        earlier, current = np.hsplit(logs - np.tile(mean, past + 1), [past * n_columns])
        ridge = (_RIDGE * len(logs) + earlier.shape[1]) * max(current.var(0).mean(), 1e-12)
        coefficients = np.linalg.solve(earlier.T @ earlier + ridge * np.eye(earlier.shape[1]), earlier.T @ current)
        return cls(mean.astype(np.float32), _damped(coefficients).astype(np.float32))

    @property
    def past(self) -> int:
        return len(self.coefficients) // len(self.mean)

    def log_predicted(self, earlier: Any) -> Any:
        """From the `past` rows side by side. It computes with NumPy or JAX, whichever it is given."""
        xp = earlier.__array_namespace__()
        return self.mean + (xp.log(earlier) - xp.tile(self.mean, self.past)) @ self.coefficients

    def ratios(self, windows: Any) -> Any:
        """The last row of each window, over its prediction."""
        xp = windows.__array_namespace__()
        split = len(self.coefficients)
        return windows[..., split:] * xp.exp(-self.log_predicted(windows[..., :split]))

    def forward(self, x: Array) -> Array:
        return self.ratios(windows_of(x, self.start()))

    def inverse(self, y: Array) -> Array:
        return self.continued(self.start(), y)

    def log_det(self, x: Array) -> Array:
        return jnp.log(self.forward(x) / x).sum(-1)

    def start(self) -> Any:
        """The rows before a sequence, as (past, columns)."""
        xp = self.mean.__array_namespace__()
        return xp.tile(xp.exp(self.mean), (self.past, 1))

    def continued(self, earlier: Array, ratios: Array) -> Array:
        """The rows that follow the (past, columns) `earlier` ones, and that have these ratios."""

        def advance(earlier: Array, ratio: Array) -> tuple[Array, Array]:
            row = ratio * jnp.exp(self.log_predicted(earlier.ravel()))
            return jnp.vstack([earlier, row])[1:], row

        return lax.scan(advance, earlier, ratios)[1]


def windows_of(rows: Any, earlier: Any) -> Any:
    """Each of (..., rows, columns) after those before it. `earlier` is the (..., past, columns) before the first."""
    xp = rows.__array_namespace__()
    past, n_rows = earlier.shape[-2], rows.shape[-2]
    joined = xp.concat([xp.broadcast_to(earlier, (*rows.shape[:-2], *earlier.shape[-2:])), rows], axis=-2)
    return xp.concat([joined[..., lag : lag + n_rows, :] for lag in range(past + 1)], axis=-1)


def _damped(coefficients: np.ndarray) -> np.ndarray:
    n_earlier, n_columns = coefficients.shape
    if not n_earlier:
        return coefficients
    step = np.hstack([np.eye(n_earlier)[:, n_columns:], coefficients])
    growth = np.abs(np.linalg.eigvals(step)).max()
    lags = np.arange(n_earlier // n_columns, 0, -1).repeat(n_columns)[:, None]
    return coefficients * (_MOST_GROWTH / max(growth, _MOST_GROWTH)) ** lags
