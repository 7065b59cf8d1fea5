"""Finds gross errors, and scores rows by the density of their logarithms."""

from functools import partial

import numpy as np
from jax import Array

from gammabm.inference.posterior import Evidence
from gammabm.models.model import Network
from gammabm.models.transforms import Whitening
from gammabm.models.transforms.base import log_slopes
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.tables import cells as all_cells
from gammabm.tables.columns import Number
from gammabm.tables.model import TableModel
from gammabm.tables.schema import Schema

IMPOSSIBLE_NATS = 1e6
"""What a value that cannot occur takes off the score of its row. Unlike infinity, it can be averaged and plotted."""
_SLIP_DEVIATIONS, _SLIP_FACTOR = 5, 10
"""A slip is this many robust deviations from the median of its column's logarithms, and off by at least this factor."""
_SIGNED_SLIP_DEVIATIONS = 30
_MAD_TO_STD = 1.4826


def slips(cells: Evidence, schema: Schema) -> np.ndarray:
    """The cells that are so far from the rest of their column that a model must not learn from them."""
    found = schema.is_impossible(cells)
    for index, column in enumerate(schema.columns):
        if isinstance(column, Number):
            values = np.where(found[:, index], np.nan, cells.values[:, index])
            if column.bounds[0] < 0 or column.centre:
                found[:, index] |= _is_far(values, _SIGNED_SLIP_DEVIATIONS, 0)
            else:
                logs = np.log(np.where(values > 0, values, np.nan))
                found[:, index] |= _is_far(logs, _SLIP_DEVIATIONS, np.log(_SLIP_FACTOR))
    return found


def scores(table: TableModel, schema: Schema, cells: Evidence, with_probabilities: bool = True) -> np.ndarray:
    """The log density of each row's links. For a gap it is the posterior mean, so that all rows share one scale.

    A zero, a count, a category or a censored value counts with its probability. That is the posterior mean over its
    latent value too, plus the entropy of that value. Without `with_probabilities`, the entropy is left out.
    """
    assert table.model.log_z
    impossible = schema.is_impossible(cells)
    cells = all_cells.without(cells, impossible)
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


def _is_far(values: np.ndarray, n_deviations: float, least: float) -> np.ndarray:
    """If most values are equal, nothing tells how far is too far."""
    if np.isnan(values).all():
        return np.zeros(len(values), bool)
    distances = np.abs(values - np.nanmedian(values))
    deviation = _MAD_TO_STD * np.nanmedian(distances)
    return (distances > max(n_deviations * deviation, least)) & (deviation > 0)


@partial(jit, float64=True)
def _link_log_density(network: Network, y: Array) -> Array:
    """log Z + the log density of the links of warped rows, which are their logarithms unless a column has zeros."""
    whitening = network.transform
    assert isinstance(whitening, Whitening)
    return network.warped_log_density(y) - log_slopes(whitening.marginals.to_link, y).sum(-1)


@partial(jit, float64=True)
def _link_log_slopes(whitening: Whitening, x: Array) -> Array:
    return log_slopes(whitening.marginals.link, x)
