"""Cells that are hidden from a fit, on which it is then judged: how well it predicts them, and how sure it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from gammabm.inference.posterior import Evidence, Posterior
from gammabm.models.model import Model
from gammabm.runtime import random
from gammabm.tables import cell_bounds

_SHARE, _MOST_ROWS, _MOST_CELLS = 0.1, 500, 1000
"""A larger share would make the rehearsal unlike the real fit. So many cells tell a coverage to about one point."""
_N_DRAWS = 64
_CHECKED_COVERAGE = 0.9
_HALF_TRUSTED_AT = 50
"""With this many hidden cells, the spread that they show counts half, and that which the model expects counts half."""


@dataclass(frozen=True)
class HiddenCells:
    evidence: Evidence
    """All that is known of the table, with each zero as a plain value."""
    hidden: np.ndarray

    @classmethod
    def choose(cls, evidence: Evidence, seed: int) -> Self:
        rng = np.random.default_rng([seed, 1])  # the plain seed may have made the table's own gaps
        is_known = np.isfinite(evidence.lower) | np.isfinite(evidence.upper)
        hidden = is_known & (rng.random(is_known.shape) < _SHARE)
        hidden &= 2 * hidden.sum(0) < is_known.sum(0)
        rows = rng.permutation(np.flatnonzero(hidden.any(1)))
        n_rows = min(_MOST_ROWS, np.searchsorted(hidden[rows].sum(1).cumsum(), _MOST_CELLS) + 1)
        hidden[rows[n_rows:]] = False
        return cls(evidence, hidden)

    @property
    def rest(self) -> Evidence:
        return cell_bounds.without(self.evidence, self.hidden)

    def log_scores(self, model: Model) -> np.ndarray:
        """For each row with hidden cells, their log density given the rest of the row. Z cancels in it."""
        key = random.key(model.config.random_state)
        whole, rest = (Posterior(model, part, key).log_marginal(n_runs=1) for part in self._rows(model))
        return whole - rest

    def spread(self, model: Model) -> float:
        """By how much the model's intervals must be widened, in standard deviations, to cover these cells.

        The rank of a true value among its draws would be uniform. That of a censored one is drawn from its range.
        Intervals are never narrowed, because a few columns that are easy to predict would narrow those of the rest.
        """
        values = self.evidence.values
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        hidden = self.hidden[self.hidden.any(1)] & varies
        if not hidden.any():
            return 1.0
        truth, rest = self._rows(model)
        seed = model.config.random_state
        draws = Posterior(model, rest, random.key(seed)).draws(_N_DRAWS)[:, hidden]
        lowest = (draws < truth.lower[hidden]).sum(0)
        highest = (draws <= truth.upper[hidden]).sum(0) + 1
        ranks = np.random.default_rng(seed).uniform(lowest, highest) / (_N_DRAWS + 1)
        found = np.quantile(np.abs(special.ndtri(ranks)), _CHECKED_COVERAGE)
        expected = special.ndtri(0.5 + _CHECKED_COVERAGE / 2)
        return max(float((found / expected) ** (len(ranks) / (len(ranks) + _HALF_TRUSTED_AT))), 1.0)

    def _rows(self, model: Model) -> tuple[Evidence, Evidence]:
        """The rows that have hidden cells, with those cells and without them."""
        rows = np.flatnonzero(self.hidden.any(1))
        whole = cell_bounds.with_latent_zeros(self.evidence.take(rows), model.network.transform.zero_bounds())
        return whole, cell_bounds.without(whole, self.hidden[rows])
