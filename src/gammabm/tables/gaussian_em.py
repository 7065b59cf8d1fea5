"""Fits one Gaussian to the warped columns of a table with gaps and censored values, by stochastic EM."""

import numpy as np

from gammabm.inference.gaussian import Conditional
from gammabm.inference.posterior import Evidence
from gammabm.models.transforms import Domain, Whitening
from gammabm.models.transforms.warp import Warp
from gammabm.tables import warps
from gammabm.training.callbacks import OnProgress

_SHRINKAGES = np.r_[np.geomspace(1e-8, 0.1, 29), np.linspace(0.15, 0.95, 9)]
_FOLDS = 5
_MOST_INFLATION = 0.25
_NEGLIGIBLE = 0.01
"""Noise blurs fine detail, so an inflation of the variance by less than this share is left out."""
_LEAST_ROWS, _MOST_COPIED_VALUES = 2000, 2**16
"""A shorter table is completed several times over, which lowers the noise of each iteration, if it is small enough."""
_SHRINKAGE_ROWS = 18
"""With more rows than this for each column, the limit on the shrinkage falls with the cube of their number. More
shrinkage would only serve a few wild rows."""
_NARROW_ITERATIONS, _WIDE_ITERATIONS, _COMPLETE_ITERATIONS = 40, 10, 2
"""A complete table needs only one iteration to fit the shapes of its warps, and one after that."""
_NARROW_COLUMNS = 256
"""A wider table gets fewer iterations, and its warps get no shapes, because both cost too much."""


def fit(evidence: Evidence, domain: Domain, seed: int, on_progress: OnProgress) -> tuple[Whitening, np.ndarray]:
    """The whitening transform, and the rows with one draw for each unknown value. A zero becomes a value below 0.

    The covariance is shrunk towards independence by the amount that cross-validation prefers. Each fold is completed
    under the covariance of the others. Otherwise the draws would fit the covariance that they came from, and argue
    for ever less shrinkage.
    """
    rng = np.random.default_rng(seed)
    n_rows, n_columns = evidence.values.shape
    incomplete = bool(evidence.unknown.any())
    narrow = n_columns <= _NARROW_COLUMNS
    warp, constant = warps.fit_links(evidence, signed=domain == "real")
    unshaped = constant | ((warp.linear > 0) & (domain != "real"))

    copies = max(1, min(_LEAST_ROWS // n_rows, _MOST_COPIED_VALUES // evidence.values.size)) if incomplete else 1
    order = np.tile(rng.permutation(n_rows), copies)
    fold = np.tile(np.arange(n_rows) % _FOLDS, copies)
    folds = [np.flatnonzero(fold == index) for index in range(min(_FOLDS, n_rows))]
    unknown = evidence.unknown[order]
    lower = _bound_links(warp, evidence.lower[order], unknown, -np.inf)
    upper = _bound_links(warp, evidence.upper[order], unknown, np.inf)
    links = warp.link(np.where(unknown, 1, evidence.values[order]).astype(float))
    links[unknown] = np.clip(warp.centre, lower, upper)[unknown]

    precisions = [np.eye(n_columns)] * len(folds)
    most_shrinkage = (_SHRINKAGE_ROWS * n_columns / n_rows) ** 3
    n_iterations = _COMPLETE_ITERATIONS
    if incomplete:
        n_iterations = _NARROW_ITERATIONS if narrow else _WIDE_ITERATIONS
    for iteration in range(n_iterations):
        on_progress("Fitting the transform", iteration, n_iterations)
        if incomplete:
            y, low, high = warp.from_link(links), warp.from_link(lower), warp.from_link(upper)
            for rows, precision in zip(folds, precisions, strict=True):
                for _ in range(2):
                    y[rows] = Conditional(precision, y[rows], unknown[rows], low[rows], high[rows]).sweep(rng)
            links[unknown] = warp.to_link(y)[unknown]
        warp = warps.standardised(warp, links, constant)
        shrinkage, precisions = _cross_validate(warp.from_link(links), folds, constant, most_shrinkage)
        if narrow and iteration in (n_iterations // 2 - 1, 3 * n_iterations // 4 - 1):
            warp = warps.standardised(warps.fit_shapes(warp, links[:n_rows], shrinkage, unshaped), links, constant)
    on_progress("Fitting the transform", n_iterations, n_iterations)

    completed = np.where(evidence.unknown, warp.unlink(links[order[:n_rows].argsort()]), evidence.values)
    y = warp.from_link(links) * ~constant
    shrinkages = np.where(constant, 1, shrinkage)
    covariance = (1 - shrinkage) * y.T @ y / len(y) + np.diag(shrinkages)
    # With estimated coefficients, new rows have residuals about (n + d) / (n - d) times the variance of fitted ones.
    inflation = np.clip(2 * n_columns / n_rows - _NEGLIGIBLE, 0, _MOST_INFLATION)
    whitening = Whitening.untrained(
        domain,
        marginals=warps.bounded(warp, links),
        floor=np.where(warp.linear > 0, 0, completed.min(0) / 2),
        matrix=_power(covariance, -0.5),
        shrinkage=shrinkages,
        noise=_power(np.diag(shrinkages) + inflation * covariance, 0.5),
    )
    return whitening, completed


def _bound_links(warp: Warp, bounds: np.ndarray, unknown: np.ndarray, unbounded: float) -> np.ndarray:
    """The link of each finite bound of an unknown value, and `unbounded` everywhere else."""
    applies = unknown & np.isfinite(bounds)
    return np.where(applies, warp.link(np.where(applies, bounds, 1).astype(float)), unbounded)


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T


def _cross_validate(
    y: np.ndarray, folds: list[np.ndarray], constant: np.ndarray, most: float
) -> tuple[float, list[np.ndarray]]:
    """The shrinkage up to `most` with the best held-out likelihood, and the precision without each fold."""
    varying = y[:, ~constant]
    total = varying.T @ varying
    losses = np.zeros(len(_SHRINKAGES))
    spectra = []
    for rows in folds:
        held = varying[rows].T @ varying[rows]
        values, vectors = np.linalg.eigh((total - held) / max(len(y) - len(rows), 1))
        shrunk = np.outer(1 - _SHRINKAGES, values.clip(0)) + _SHRINKAGES[:, None]
        losses += (len(rows) * np.log(shrunk) + (vectors * (held @ vectors)).sum(0) / shrunk).sum(1)
        spectra.append((shrunk, vectors))
    losses[1:][most < _SHRINKAGES[1:]] = np.inf
    best = int(losses.argmin())
    precisions = []
    for shrunk, vectors in spectra:
        precisions.append(np.eye(len(constant)))
        precisions[-1][np.ix_(~constant, ~constant)] = vectors / shrunk[best] @ vectors.T
    return float(_SHRINKAGES[best]), precisions
