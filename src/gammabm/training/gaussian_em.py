"""Fits one Gaussian to the warped columns of a table with gaps and censored values, by stochastic EM."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gammabm.inference.evidence import Evidence
from gammabm.models.whitening import Whitening
from gammabm.training import warps

_SHRINKAGES = np.r_[np.geomspace(1e-8, 0.1, 29), np.linspace(0.15, 0.95, 9)]
_FOLDS = 5
_MOST_INFLATION = 0.25
_NEGLIGIBLE = 0.01
"""Noise blurs fine detail, so an inflation of the variance by less than this share is left out."""
_LEAST_ROWS = 2000
"""A smaller table is completed several times over, which lowers the noise of each iteration."""


@dataclass(frozen=True)
class GaussianFit:
    whitening: Whitening
    completed: np.ndarray
    """The rows in the user's units, with one draw for each unknown value. A zero becomes a value below 0."""


def fit(evidence: Evidence, signed: bool, seed: int) -> GaussianFit:
    """The warps, the covariance, and the shrinkage towards independence that cross-validation prefers.

    Each fold is completed under the covariance of the others. Otherwise the draws would fit the covariance that
    they came from, and argue for ever less shrinkage.
    """
    rng, (n_rows, n_columns) = np.random.default_rng(seed), evidence.values.shape
    warp, constant = warps.fit_links(evidence, signed)
    incomplete = bool(evidence.unknown.any())
    copies = max(1, min(_LEAST_ROWS // n_rows, 2**16 // evidence.values.size)) if incomplete else 1
    order = np.tile(rng.permutation(n_rows), copies)
    fold = np.tile(np.arange(n_rows) % _FOLDS, copies)
    folds = [np.flatnonzero(fold == index) for index in range(min(_FOLDS, n_rows))]
    unknown, upper = evidence.unknown[order], evidence.bounds[order]
    bounds = np.where(np.isfinite(upper), warp.link(np.where(np.isfinite(upper), upper, 1)), np.inf)
    links = warp.link(np.where(unknown, 1, evidence.values[order]).astype(float))
    precisions = [np.eye(n_columns)] * len(folds)
    links[unknown] = np.minimum(warp.centre, bounds)[unknown]
    most_shrinkage = (18 * n_columns / n_rows) ** 3  # in a long table, more would only serve a few wild rows
    n_iterations = (40 if n_columns <= 256 else 10) if incomplete else 2
    for iteration in range(n_iterations):
        if incomplete:
            y, ceiling = warp.from_link(links), warp.from_link(bounds)
            for rows, precision in zip(folds, precisions, strict=True):
                y[rows] = _gibbs(rng, precision, y[rows], unknown[rows], ceiling[rows])
            links[unknown] = warp.to_link(y)[unknown]
        warp = warps.standardised(warp, links, constant)
        shrinkage, precisions = _cross_validate(warp.from_link(links), folds, constant, most_shrinkage)
        if iteration in (n_iterations // 2 - 1, 3 * n_iterations // 4 - 1) and n_columns <= 256:
            shaped = warps.fit_shapes(warp, links[:n_rows], shrinkage, constant | (warp.linear > 0) & (not signed))
            warp = warps.standardised(shaped, links, constant)
    completed = np.where(evidence.unknown, warp.unlink(links[order[:n_rows].argsort()]), evidence.values)
    y, shrinkages = warp.from_link(links) * ~constant, np.where(constant, 1, shrinkage)
    covariance = (1 - shrinkage) * y.T @ y / len(y) + np.diag(shrinkages)
    # With estimated coefficients, new rows have residuals about (n + d) / (n - d) times the variance of fitted ones.
    inflation = np.clip(2 * n_columns / n_rows - _NEGLIGIBLE, 0, _MOST_INFLATION)
    noise = _power(np.diag(shrinkages) + inflation * covariance, 0.5)
    return GaussianFit(Whitening(warps.bounded(warp, links), _power(covariance, -0.5), shrinkages, noise), completed)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T


def _cross_validate(
    y: np.ndarray, folds: list[np.ndarray], constant: np.ndarray, most: float
) -> tuple[float, list[np.ndarray]]:
    """The shrinkage up to `most` with the best held-out likelihood, and the precision without each fold."""
    varying = y[:, ~constant]
    total, losses, spectra = varying.T @ varying, np.zeros(len(_SHRINKAGES)), []
    for rows in folds:
        held = varying[rows].T @ varying[rows]
        values, vectors = np.linalg.eigh((total - held) / max(len(y) - len(rows), 1))
        shrunk = np.outer(1 - _SHRINKAGES, values.clip(0)) + _SHRINKAGES[:, None]
        losses += (len(rows) * np.log(shrunk) + (vectors * (held @ vectors)).sum(0) / shrunk).sum(1)
        spectra.append((shrunk, vectors))
    losses[1:][most < _SHRINKAGES[1:]] = np.inf
    best, precisions = int(losses.argmin()), []
    for shrunk, vectors in spectra:
        precisions.append(np.eye(len(constant)))
        precisions[-1][np.ix_(~constant, ~constant)] = vectors / shrunk[best] @ vectors.T
    return float(_SHRINKAGES[best]), precisions


def _gibbs(
    rng: np.random.Generator, precision: np.ndarray, y: np.ndarray, unknown: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Two sweeps over the unknown values under N(0, precision⁻¹), each truncated at its `upper`."""
    for column in np.tile(np.flatnonzero(unknown.any(0)), 2):
        rows, std = np.flatnonzero(unknown[:, column]), precision[column, column] ** -0.5
        mean = y[rows, column] - (y @ precision[column])[rows] * std**2
        log_share = special.log_ndtr((upper[rows, column] - mean) / std) - rng.exponential(size=len(rows))
        y[rows, column] = mean + std * special.ndtri_exp(log_share)
    return y
