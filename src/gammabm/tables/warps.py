"""Fits the warp of each column: first its link, from the column alone, and then its shape, from all columns."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.transforms.warp import Warp

_CONSTANT_WIDTH = 1e-4
"""The relative standard deviation that a constant column is given."""
_BELOW_LIMIT_WIDTH = 0.3
"""The standard deviation of the logarithm that a column is given if all of it is below its detection limit."""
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
_SHAPE_PRIOR = 20.0
"""The precision of a Gaussian prior at 0 on the skew and on the logarithm of the tail weight."""


def fit_links(evidence: Evidence, signed: bool) -> tuple[Warp, np.ndarray]:
    """A warp that only standardises each column's link, and which columns have no variance to go by."""
    uppers = np.where(evidence.unknown, evidence.upper, np.inf)
    columns = [_link(x, upper, signed) for x, upper in zip(evidence.values.T, uppers.T, strict=True)]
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
        precision = _SHAPE_PRIOR / n_rows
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


def _link(x: np.ndarray, upper: np.ndarray, signed: bool) -> tuple[float, float, float, float]:
    """One column's `linear`, `unit`, `centre` and `width`. The width of a constant column is 0."""
    exact = x[~np.isnan(x)].astype(float)
    bounds = upper[np.isfinite(upper)]
    zeros = len(bounds) > 0 and not bounds.any()
    if not len(exact):
        if zeros:  # the whole column is zero
            return 1, 1, -6 * _CONSTANT_WIDTH, 0
        return 0, bounds.max(), -np.log(2), _BELOW_LIMIT_WIDTH  # the whole column is below the limit
    if zeros:
        candidate_units = np.median(exact) * 2.0 ** np.arange(-6, 4)
        _, unit, centre, width = max(_censored_fit(exact, len(bounds), unit) for unit in candidate_units)
        return 1, unit, centre, width
    if signed:
        unit = _SIGNED_UNIT * (np.abs(exact).max() or 1)
        links = np.asinh(exact / unit)
    else:
        unit = np.median(exact)
        links = np.log(np.r_[exact, bounds / 2] / unit)
    centre = np.median(links)
    width = _DEVIATION_TO_STD * np.abs(links - centre).mean() if np.ptp(links) > _CONSTANT_RANGE else 0.0
    return signed, unit, centre, width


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
