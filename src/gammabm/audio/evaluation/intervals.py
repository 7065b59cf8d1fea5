"""The one confidence interval that scores and verdicts use."""

import numpy as np
from scipy.special import stdtrit


def mean_and_margin(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the half-width of Student's 95% interval. That is NaN for one value, or an infinite one."""
    count = len(values)
    with np.errstate(invalid="ignore"):
        mean = float(values.mean())
    if count < 2 or not np.isfinite(mean):
        return mean, np.nan
    return mean, float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
