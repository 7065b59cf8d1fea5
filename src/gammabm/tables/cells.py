"""What the cells of a table say about their true values."""

import numpy as np

from gammabm.inference.posterior import Evidence


def to_evidence(x: np.ndarray, limits: np.ndarray | None, zero_bounds: np.ndarray | None = None) -> Evidence:
    """A NaN is a gap, and a value below its column's detection limit lies somewhere below that limit.

    With `zero_bounds`, any other zero stands for a latent value below its column's bound.
    """
    if limits is None and zero_bounds is None:
        return Evidence.of(x)
    upper = np.full(x.shape, np.inf)
    if zero_bounds is not None:
        upper = np.where(x == 0, zero_bounds, upper)
    if limits is not None:
        upper = np.where(_below(x, limits), limits, upper)
    return Evidence.of(np.where(np.isfinite(upper), np.nan, x), upper=upper)


def unmeasured(x: np.ndarray, limits: np.ndarray | None) -> np.ndarray:
    """The mask of the cells that imputation fills. A zero may be latent to the model, but it is known to the user."""
    return np.isnan(x) if limits is None else np.isnan(x) | _below(x, limits)


def _below(x: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The comparison is in float32, like the limits, so that a value at its limit is never below it."""
    return (x.astype(np.float32) < limits) & (limits > 0)
