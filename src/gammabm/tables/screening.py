"""Finds gross errors, and scores rows by the density of their logarithms."""

from functools import partial

import numpy as np
from jax import Array
from scipy import special, stats

from gammabm.inference.posterior import Evidence
from gammabm.models.model import Network
from gammabm.models.transforms import Whitening
from gammabm.models.transforms.base import log_slopes
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.tables import cell_bounds
from gammabm.tables.columns import Number
from gammabm.tables.model import TableModel
from gammabm.tables.schema import Schema

IMPOSSIBLE_NATS = 1e6
"""What a value that cannot occur takes off the score of its row. Unlike infinity, it can be averaged and plotted."""
_SLIP_DEVIATIONS, _SLIP_FACTOR = 5, 10
"""A slip is this many robust deviations from the median of its column's logarithms, and off by at least this factor."""
_SIGNED_SLIP_DEVIATIONS = 30
"""A signed column has no logarithm to tame its tails, so a slip in it must be this far out."""
_LEAST_BULK = 0.8
_ROWS_FOR_A_SLOPE, _RIDGE = 5, 1e-3
"""The other columns predict a cell only if there are this many complete rows for each."""


def slips(cells: Evidence, schema: Schema) -> np.ndarray:
    """The cells that are so far from their column, or from what their row predicts, that no model may learn them."""
    found = schema.is_impossible(cells)
    values = np.where(found, np.nan, cells.values)
    numbers = {index: column for index, column in enumerate(schema.columns) if isinstance(column, Number)}
    positive = [index for index, column in numbers.items() if column.bounds[0] >= 0 and not column.centre]
    for index in numbers.keys() - positive:
        found[:, index] |= _is_far(values[:, index], _SIGNED_SLIP_DEVIATIONS, 0)
        found[:, index] |= _is_cut_off(values[:, index], _SLIP_FACTOR * _deviation(values[:, index]) or np.inf)
    logs = np.log(np.where(values > 0, values, np.nan))[:, positive]
    for index, own in zip(positive, logs.T, strict=True):
        found[:, index] |= _is_cut_off(own, np.log(_SLIP_FACTOR))
    for deviations in logs, _residuals(values[:, positive], logs):
        for index, own in zip(positive, deviations.T, strict=True):
            found[:, index] |= _is_far(own, _SLIP_DEVIATIONS, np.log(_SLIP_FACTOR))
    return found


def scores(table: TableModel, schema: Schema, cells: Evidence, with_probabilities: bool = True) -> np.ndarray:
    """The log density of each row's links. For a gap it is the posterior mean, so that all rows share one scale.

    A zero, a count, a category or a censored value counts with its probability. That is the posterior mean over its
    latent value too, plus the entropy of that value. Without `with_probabilities`, the entropy is left out.
    """
    assert table.model.log_z
    impossible = schema.is_impossible(cells)
    cells = cell_bounds.without(cells, impossible)
    found = _mean_log_density(table, cells)
    if with_probabilities:
        is_gap = np.isinf(cells.lower) & np.isinf(cells.upper)
        has_gap = is_gap.any(1)
        filled = np.full(is_gap.shape, np.nan)
        filled[has_gap] = table.estimate(cells.take(has_gap))
        whole = Evidence(np.where(is_gap, filled, cells.lower), np.where(is_gap, filled, cells.upper))
        latent = table.evidence(whole).incomplete
        means = found.copy()
        if (latent & has_gap).any():
            means[latent & has_gap] = _mean_log_density(table, whole.take(latent & has_gap))
        if latent.any():
            found[latent] += _log_marginal(table, whole.take(latent)) - means[latent]
    return found - table.model.log_z.value - IMPOSSIBLE_NATS * impossible.sum(1)


def _mean_log_density(table: TableModel, cells: Evidence) -> np.ndarray:
    return table.posterior(table.evidence(cells)).expectation(_link_log_density).astype(float)


def _log_marginal(table: TableModel, cells: Evidence) -> np.ndarray:
    """log Z + the log density of the links of the exact values, times the probability of the bounds of the others."""
    evidence = table.evidence(cells)
    whitening = table.model.network.transform
    assert isinstance(whitening, Whitening)
    slopes = map_rows(partial(_link_log_slopes, whitening), np.nan_to_num(evidence.values, nan=1).astype(float))
    return table.posterior(evidence).log_marginal() - np.where(evidence.unknown, 0, slopes).sum(1)


def _residuals(values: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """What the other columns leave of each logarithm, in complete rows. It goes by ranks, which a slip hardly moves."""
    rows = ~np.isnan(values).any(1)
    n_rows, n_columns = np.count_nonzero(rows), values.shape[1]
    found = np.full(values.shape, np.nan)
    if n_columns > 1 and n_rows >= _ROWS_FOR_A_SLOPE * n_columns:
        z = special.ndtri(stats.rankdata(values[rows], axis=0) / (n_rows + 1))
        z -= z.mean(0)
        precision = np.linalg.inv(z.T @ z / n_rows + _RIDGE * np.eye(n_columns))
        predicted = z - z @ precision / precision.diagonal()
        found[rows] = logs[rows] - predicted * [_deviation(column) for column in logs[rows].T]
    return found


def _deviation(values: np.ndarray) -> float:
    """A robust standard deviation of the values that are not NaN."""
    known = values[~np.isnan(values)]
    return float(stats.median_abs_deviation(known, scale="normal")) if len(known) else 0.0


def _is_cut_off(values: np.ndarray, gap: float) -> np.ndarray:
    """The values that such a gap parts from a large majority. It finds slips even if most of the values are equal."""
    known = np.sort(values[~np.isnan(values)])
    groups = np.split(known, np.flatnonzero(np.diff(known) > gap) + 1)
    bulk = max(groups, key=len)
    if len(bulk) <= _LEAST_BULK * len(known):
        return np.zeros(len(values), bool)
    return (values < bulk[0]) | (values > bulk[-1])


def _is_far(values: np.ndarray, n_deviations: float, least: float) -> np.ndarray:
    """If most values are equal, nothing tells how far is too far."""
    deviation = _deviation(values)
    if not deviation:
        return np.zeros(len(values), bool)
    return np.abs(values - np.nanmedian(values)) > max(n_deviations * deviation, least)


@partial(jit, float64=True)
def _link_log_density(network: Network, y: Array) -> Array:
    """log Z + the log density of the links of warped rows, which are their logarithms unless a column has zeros."""
    whitening = network.transform
    assert isinstance(whitening, Whitening)
    return network.warped_log_density(y) - log_slopes(whitening.marginals.to_link, y).sum(-1)


@partial(jit, float64=True)
def _link_log_slopes(whitening: Whitening, x: Array) -> Array:
    return log_slopes(whitening.marginals.link, x)
