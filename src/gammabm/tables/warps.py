"""Fits the warp of each column: first its link, from the column alone, and then its shape, from all columns."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.transforms.warp import Warp

_CONSTANT_WIDTH = 1e-4
"""The relative standard deviation that a constant column is given."""
_SHAPE_VALUES = 2**18
_SHAPE_PRIOR = 20.0
"""The precision of a Gaussian prior at 0 on the skew and on the logarithm of the tail weight."""


def fit_links(evidence: Evidence, signed: bool) -> tuple[Warp, np.ndarray]:
    """A warp that only standardises each column's link, and which columns have no variance to go by."""
    uppers = np.where(evidence.unknown, evidence.upper, np.inf)
    columns = [_link(x, upper, signed) for x, upper in zip(evidence.values.T, uppers.T, strict=True)]
    linear, unit, centre, width = np.array(columns, np.float32).astype(float).T
    constant, one = width <= 0, np.ones(len(unit))
    return Warp(linear, unit, centre, np.where(constant, _CONSTANT_WIDTH, width), one, 0 * one, 0 * one, one), constant


def fit_shapes(warp: Warp, links: np.ndarray, shrinkage: float, fixed: np.ndarray) -> Warp:
    """The skews and tails that maximise the likelihood of one Gaussian over all columns, except the `fixed` ones.

    A joint fit leaves columns alone where a warp would break a linear relation between them.
    """
    n_rows, n_columns = links.shape
    angle = np.asinh((links[: max(_SHAPE_VALUES // n_columns, 500)] - warp.centre) / warp.width)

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
        return found + _SHAPE_PRIOR / n_rows * shape @ shape / 2, gradient + _SHAPE_PRIOR / n_rows * shape

    reach = np.tile(~fixed, 2) * np.repeat([[-0.9, -1], [0.4, 1]], n_columns, 1)
    start = np.r_[np.log(warp.tail), warp.skew]
    best = optimize.minimize(loss, start, jac=True, bounds=reach.T, method="L-BFGS-B", options={"maxiter": 25}).x
    return replace(warp, tail=np.exp(best[:n_columns]), skew=best[n_columns:])


def standardised(warp: Warp, links: np.ndarray, constant: np.ndarray) -> Warp:
    """The same warp, with the mean and standard deviation that these rows have under it."""
    y = warp.from_link(links)
    mean, std = warp.mean + warp.std * y.mean(0), warp.std * np.maximum(y.std(0), 1e-3)
    return replace(warp, mean=np.where(constant, 0, mean), std=np.where(constant, 1, std))


def bounded(warp: Warp, links: np.ndarray) -> Warp:
    """The same warp, with results that stay within half the range of these rows, and two widths, of that range."""
    margin = np.ptp(links, axis=0) / 2 + 2 * warp.width
    return replace(warp, lowest=links.min(0) - margin, highest=links.max(0) + margin)


def _link(x: np.ndarray, upper: np.ndarray, signed: bool) -> tuple[float, float, float, float]:
    """One column's `linear`, `unit`, `centre` and `width`. The width of a constant column is 0."""
    exact, bounds = x[~np.isnan(x)].astype(float), upper[np.isfinite(upper)]
    zeros = bool(len(bounds) and not bounds.any())
    if not len(exact):  # all zeros, or all below the limit
        return (1, 1, -6 * _CONSTANT_WIDTH, 0) if zeros else (0, bounds.max(), -np.log(2), 0.3)
    if zeros:
        fits = [_censored_fit(exact, len(bounds), unit) for unit in np.median(exact) * 2.0 ** np.arange(-6, 4)]
        return 1, *max(fits)[1:]
    unit = 10 * (np.abs(exact).max() or 1) if signed else np.median(exact)
    links = np.asinh(exact / unit) if signed else np.log(np.r_[exact, bounds / 2] / unit)
    centre = np.median(links)
    return signed, unit, centre, 1.25 * np.abs(links - centre).mean() * (np.ptp(links) > 1e-6)


def _censored_fit(positive: np.ndarray, n_zeros: int, unit: float) -> tuple[float, float, float, float]:
    """The log-likelihood, unit, mean and standard deviation of a normal asinh(x / unit) that is censored at 0."""
    links, share = np.asinh(positive / unit), len(positive) / (len(positive) + n_zeros)
    # The mean is tied to the share of zeros, which leaves a quadratic equation for the standard deviation.
    offset = special.ndtri(share)
    half = offset * links.mean() / 2
    std = np.sqrt(half**2 + np.mean(links**2)) - half
    log_likelihood = -0.5 * (links / std - offset) ** 2 - np.log(std * np.hypot(positive, unit))
    return log_likelihood.sum(), unit, offset * std, std
