"""The one confidence interval that scores and verdicts use."""

import numpy as np
from scipy.special import stdtrit


def mean_and_margin(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the half-width of Student's 95% interval, which is NaN for a single value."""
    n = len(values)
    margin = stdtrit(n - 1, 0.975) * values.std(ddof=1) / np.sqrt(n) if n > 1 else np.nan
    return float(values.mean()), float(margin)
