"""Fits the warp of each column: first its link, from the column alone, and then its shape, from all columns."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.transforms.base import TINY
from gammabm.models.transforms.warp import Warp

_CONSTANT_WIDTH = 1e-4
"""The relative standard deviation that a constant column is given."""
_CENSORED_WIDTH = 0.3
"""The standard deviation of the link that a column starts with if it has only bounds to go by."""
_CONSTANT_RANGE = 1e-6
"""A column whose links span no more than this counts as constant."""
_DEVIATION_TO_STD = 1.25
"""The standard deviation of a normal distribution is about this many times its mean absolute deviation."""
_SIGNED_UNIT = 10
"""The unit of a signed column is this many times its largest magnitude, so that its link is nearly linear."""
_SHAPE_VALUES, _FEWEST_SHAPE_ROWS = 2**18, 500
"""Shapes are fitted to the first rows: as many as hold `_SHAPE_VALUES` values, and at least `_FEWEST_SHAPE_ROWS`."""
_SHAPE_ITERATIONS = 25
"""The fit of the shapes stops after this many iterations of L-BFGS."""
_LOG_TAIL_BOUNDS, _SKEW_BOUNDS = (-0.9, 0.4), (-1, 1)
"""The fit keeps the logarithm of the tail weight, and the skew, within these bounds."""
_SHAPE_PRIOR, _SHAPE_PRIOR_WIDTH = 20.0, 20.0
"""The precision of a Gaussian prior at 0 on the skew and on the logarithm of the tail weight, and how it grows with
the columns for each row, since shapes can then fit chance relations between columns."""


def fit_links(evidence: Evidence, signed: bool) -> tuple[Warp, np.ndarray]:
    """A warp that only standardises each column's link, and which columns have no variance to go by."""
    columns = [_link(*bounds, signed) for bounds in zip(evidence.lower.T, evidence.upper.T, strict=True)]
    linear, unit, centre, width = np.array(columns, np.float32).astype(float).T
    constant = width <= 0
    width = np.where(constant, _CONSTANT_WIDTH, width)
    one = np.ones(len(unit))
    return Warp(linear, unit, centre, width, tail=one, skew=0 * one, mean=0 * one, std=one), constant


def fit_shapes(warp: Warp, links: np.ndarray, shrinkage: float, fixed: np.ndarray) -> Warp:
    """The skews and tails that maximise the likelihood of one Gaussian over all columns, except the `fixed` ones.

    A joint fit leaves columns alone where a warp would break a linear relation between them.
    """
    n_rows, n_columns = links.shape
    n_used = max(_SHAPE_VALUES // n_columns, _FEWEST_SHAPE_ROWS)
    angle = np.asinh((links[:n_used] - warp.centre) / warp.width)

    def loss(shape: np.ndarray) -> tuple[float, np.ndarray]:
        log_tail, skew = shape.reshape(2, -1)
        stretched = np.exp(log_tail) * angle
        value, slope = np.sinh(stretched - skew), np.cosh(stretched - skew)
        std = np.maximum(value.std(0), 1e-9)
        y = (value - value.mean(0)) / std
        covariance = (1 - shrinkage) * y.T @ y / len(y) + shrinkage * np.eye(n_columns)
        found = np.linalg.slogdet(covariance)[1] / 2 + (np.log(std) - log_tail - np.log(slope).mean(0)).sum()
        pull = (1 - shrinkage) * y @ np.linalg.inv(covariance)
        inner = (pull + y * (1 - (pull * y).mean(0))) / std * slope - value / slope
        gradient = np.r_[(inner * stretched).mean(0) - 1, -inner.mean(0)]
        precision = _SHAPE_PRIOR * (1 + _SHAPE_PRIOR_WIDTH * n_columns / n_rows) / n_rows
        return found + precision * shape @ shape / 2, gradient + precision * shape

    free = np.tile(~fixed, 2)[:, None]
    bounds = free * np.repeat([_LOG_TAIL_BOUNDS, _SKEW_BOUNDS], n_columns, 0)  # a fixed column is held at 0
    start = np.r_[np.log(warp.tail), warp.skew]
    options = {"maxiter": _SHAPE_ITERATIONS}
    best = optimize.minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options=options).x
    return replace(warp, tail=np.exp(best[:n_columns]), skew=best[n_columns:])


def standardised(warp: Warp, links: np.ndarray, constant: np.ndarray) -> Warp:
    """The same warp, with the mean and standard deviation that these rows have under it."""
    y = warp.from_link(links)
    mean = warp.mean + warp.std * y.mean(0)
    std = warp.std * np.maximum(y.std(0), 1e-3)
    return replace(warp, mean=np.where(constant, 0, mean), std=np.where(constant, 1, std))


def bounded(warp: Warp, links: np.ndarray) -> Warp:
    """The same warp, with its results kept near the range that these rows have.

    The margin on each side is half of that range plus two widths.
    """
    margin = np.ptp(links, axis=0) / 2 + 2 * warp.width
    return replace(warp, lowest=links.min(0) - margin, highest=links.max(0) + margin)


def _link(lower: np.ndarray, upper: np.ndarray, signed: bool) -> tuple[float, float, float, float]:
    """One column's `linear`, `unit`, `centre` and `width`. The width of a constant column is 0."""
    lower, upper = lower.astype(float), upper.astype(float)
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    middles = (lower[has_lower & has_upper] + upper[has_lower & has_upper]) / 2
    tops, bottoms = upper[has_upper & ~has_lower], lower[has_lower & ~has_upper]
    if (tops == 0).any() and not signed:
        positive = np.r_[middles, bottoms, tops / 2]
        if not positive.any():  # the whole column is zero
            return 1, 1, -6 * _CONSTANT_WIDTH, 0
        positive = positive[positive > 0]
        candidate_units = np.median(positive) * 2.0 ** np.arange(-6, 4)
        _, unit, centre, width = max(_censored_fit(positive, np.sum(tops == 0), unit) for unit in candidate_units)
        return 1, unit, centre, width

    known = np.r_[middles, tops, bottoms]
    unit = _SIGNED_UNIT * (np.abs(known).max() or 1) if signed else np.median(known[known > 0]) if known.any() else 1
    links = np.asinh(known / unit) if signed else np.log(np.maximum(known / unit, TINY))
    beyond = _width(links[: len(middles)]) or _CENSORED_WIDTH
    links += beyond * np.repeat([0, -1, 1], [len(middles), len(tops), len(bottoms)])
    return signed, unit, np.median(links), _width(links) or (0 if len(middles) else _CENSORED_WIDTH)


def _width(links: np.ndarray) -> float:
    if not len(links) or np.ptp(links) <= _CONSTANT_RANGE:
        return 0.0
    return _DEVIATION_TO_STD * np.abs(links - np.median(links)).mean()


def _censored_fit(positive: np.ndarray, n_zeros: int, unit: float) -> tuple[float, float, float, float]:
    """The log-likelihood, unit, mean and standard deviation of a normal asinh(x / unit) that is censored at 0."""
    links = np.asinh(positive / unit)
    share = len(positive) / (len(positive) + n_zeros)
    # The mean is tied to the share of zeros, which leaves a quadratic equation for the standard deviation.
    offset = special.ndtri(share)
    half = offset * links.mean() / 2
    std = np.sqrt(half**2 + np.mean(links**2)) - half
    log_likelihood = -0.5 * (links / std - offset) ** 2 - np.log(std * np.hypot(positive, unit))
    return log_likelihood.sum(), unit, offset * std, std
