"""Fits one Gaussian to the warped columns of a table with gaps and censored values, by stochastic EM."""

from collections.abc import Iterable

import numpy as np

from gammabm.inference.gaussian import Conditional
from gammabm.inference.posterior import Evidence
from gammabm.models.transforms import Domain, Whitening
from gammabm.models.transforms.warp import Warp
from gammabm.tables import warps
from gammabm.training.callbacks import OnProgress

_SHRINKAGES = np.r_[np.geomspace(1e-8, 0.1, 29), np.linspace(0.15, 0.95, 9)]
_FOLDS = 5
_MOST_SMOOTHING, _LEAST_SMOOTHING = 0.25, 0.01
"""Smoothing blurs fine detail, so the second number is taken off it."""
_LEAST_ROWS, _MOST_COPIED_VALUES = 2000, 2**16
"""A shorter table is completed several times over, which lowers the noise of each iteration, if it is small enough."""
_MOST_ROWS, _MOST_ROWS_FOR_A_COLUMN = 3000, 200
"""The fit takes at most the larger of these numbers of rows."""
_LAST_REDRAWS = 3
"""A longer table is then completed with this many rounds of draws."""
_SHRINKAGE_ROWS = 6
"""With more rows than this for each column, the limit on the shrinkage falls with the cube of their number. More
shrinkage gains little there, and weakens the relations among drawn values, which biases a pooled regression."""
_NARROW_ITERATIONS, _WIDE_ITERATIONS, _COMPLETE_ITERATIONS = 32, 12, 2
"""A complete table needs only one iteration to fit the shapes of its warps, and one after that."""
_NARROW_COLUMNS = 256
"""A wider table gets fewer iterations, and its warps get no shapes, because both cost too much."""


def fit(evidence: Evidence, domain: Domain, seed: int, on_progress: OnProgress) -> tuple[Whitening, np.ndarray]:
    """The whitening transform, and (copies, rows, columns) with a draw for each unknown value.

    A zero becomes a value below 0. The covariance is shrunk towards independence by the amount that cross-validation
    prefers. Until that is settled, each fold is completed under the covariance of the others. Otherwise the draws
    would fit the covariance that they came from, and argue for ever less shrinkage.
    """
    rng = np.random.default_rng(seed)
    n_rows, n_columns = evidence.values.shape
    incomplete = bool(evidence.unknown.any())
    narrow = n_columns <= _NARROW_COLUMNS
    warp, constant = warps.fit_links(evidence, signed=domain == "real")
    unshaped = constant | ((warp.linear > 0) & (domain != "real"))

    used = rng.permutation(n_rows)[: max(_MOST_ROWS, _MOST_ROWS_FOR_A_COLUMN * n_columns)]
    n_pairs = min(_LEAST_ROWS // n_rows, _MOST_COPIED_VALUES // evidence.values.size) // 2
    n_copies = 1 if not incomplete or n_rows >= _LEAST_ROWS else 2 * max(n_pairs, 1)
    rows = _Rows(warp, evidence.take(used), n_copies)
    fold = np.tile(np.arange(len(used)) % _FOLDS, n_copies)
    folds = [np.flatnonzero(fold == index) for index in range(min(_FOLDS, n_rows))]

    precisions = [np.eye(n_columns)] * len(folds)
    most_shrinkage = (_SHRINKAGE_ROWS * n_columns / n_rows) ** 3
    n_iterations = _COMPLETE_ITERATIONS
    if incomplete:
        n_iterations = _NARROW_ITERATIONS if narrow else _WIDE_ITERATIONS
    n_validated = 2 * n_iterations // 3
    for iteration in range(n_iterations):
        on_progress("Fitting the transform", iteration, n_iterations)
        if incomplete:
            rows.redraw(warp, zip(folds, precisions, strict=True), rng)
        warp = warps.standardised(warp, rows.links, constant)
        if iteration < n_validated or not incomplete:
            shrinkage, precisions = _cross_validate(warp.from_link(rows.links), folds, constant, most_shrinkage)
        else:
            folds = [np.arange(len(fold))]
            precisions = [np.linalg.inv(_covariance(warp.from_link(rows.links), constant, shrinkage))]
        if narrow and iteration in (n_iterations // 3, n_validated - 1):
            warp = warps.fit_shapes(warp, rows.links[: len(used)], shrinkage, unshaped)
            warp = warps.standardised(warp, rows.links, constant)
    on_progress("Fitting the transform", n_iterations, n_iterations)

    covariance = _covariance(warp.from_link(rows.links), constant, shrinkage)
    if len(used) < n_rows:
        used = np.arange(n_rows)
        rows = _Rows(warp, evidence, n_copies)
        for _ in range(_LAST_REDRAWS if incomplete else 0):
            rows.redraw(warp, [(used, np.linalg.inv(covariance))], rng)
    links = rows.links.reshape(n_copies, n_rows, n_columns)[:, used.argsort()]
    completed = np.where(evidence.unknown, warp.unlink(links), evidence.values)
    shrinkages = np.where(constant, 1, shrinkage)
    # This share of each row is replaced with a draw from the Gaussian, which leaves the covariance as it is.
    smoothing = np.clip(2 * n_columns / n_rows - _LEAST_SMOOTHING, 0, _MOST_SMOOTHING)
    whitening = Whitening.untrained(
        domain,
        marginals=warps.bounded(warp, rows.links),
        floor=np.where(warp.linear > 0, 0, completed.min((0, 1)) / 2),
        matrix=_power(covariance, -0.5),
        shrinkage=shrinkages + smoothing * (1 - shrinkages),
        noise=_power((1 - smoothing) * np.diag(shrinkages) + smoothing * covariance, 0.5),
    )
    return whitening, completed


class _Rows:
    """Copies of some rows on the scale of the links, with the current draw for each unknown value."""

    def __init__(self, warp: Warp, evidence: Evidence, n_copies: int) -> None:
        self._n_copies = n_copies
        evidence = evidence.take(np.tile(np.arange(len(evidence.lower)), n_copies))
        self._unknown = evidence.unknown
        self._lower = _bound_links(warp, evidence.lower, self._unknown, -np.inf)
        self._upper = _bound_links(warp, evidence.upper, self._unknown, np.inf)
        exact = warp.link(np.where(self._unknown, 1, evidence.values).astype(float))
        self.links = np.where(self._unknown, np.clip(warp.centre, self._lower, self._upper), exact)

    def redraw(self, warp: Warp, groups: Iterable[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> None:
        """Take two Gibbs sweeps. Each group is some rows, and the precision that they are drawn under."""
        y = warp.from_link(self.links)
        low, high = (_warped_bounds(warp, bounds) for bounds in (self._lower, self._upper))
        sweeps = self._uniform(rng), self._uniform(rng)
        for rows, precision in groups:
            for uniform in sweeps:
                y[rows] = Conditional(precision, y[rows], self._unknown[rows], low[rows], high[rows]).sweep(
                    uniform[rows]
                )
        self.links = np.where(self._unknown, warp.to_link(y), self.links)

    def _uniform(self, rng: np.random.Generator) -> np.ndarray:
        """Every second copy mirrors the one before it, so that their noise cancels in the mean of a cell.

        With few rows for each column, the covariance would otherwise learn that noise by heart.
        """
        uniform = rng.uniform(1e-12, 1 - 1e-12, self.links.shape).reshape(self._n_copies, -1)
        uniform[1::2] = 1 - uniform[:-1:2]
        return uniform.reshape(self.links.shape)


def _warped_bounds(warp: Warp, links: np.ndarray) -> np.ndarray:
    return warp.from_link(links) if np.isfinite(links).any() else links


def _covariance(y: np.ndarray, constant: np.ndarray, shrinkage: float) -> np.ndarray:
    varying = y * ~constant
    return (1 - shrinkage) * varying.T @ varying / len(y) + np.diag(np.where(constant, 1, shrinkage))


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
