"""Outlier detection by the density of the logarithms."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from jax import Array
from msgspec import Meta
from sklearn.utils import Tags

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import tables
from gammabm.estimators.docstrings import documented
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.evidence import Evidence
from gammabm.models.compute import jit
from gammabm.models.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.network import Network
from gammabm.models.whitening import log_slopes

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 5000


@documented("rbm_", "signed_scale_", "offset_", "components_")
@dataclass(repr=False, eq=False, kw_only=True)
class RBMOutlierDetector(RBMWrapper):
    """Flags rows whose logarithms have a low density.

    A column that is negative anywhere in training has no logarithm, so its own values take that place.

    Examples
    --------
    >>> RBMOutlierDetector(contamination=0.05).fit(X).predict(X_new)  # doctest: +SKIP
    """

    contamination: float = 0.05

    novelty: ClassVar[bool] = True
    """As for `LocalOutlierFactor(novelty=True)`, the threshold is meant for new rows, so there is no `fit_predict`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model on three quarters of X, and set the threshold on the rest."""
        share = options.convert("contamination", self.contamination, Annotated[float, Meta(gt=0, le=0.5)])
        with tables.all_or_nothing(self):
            x = tables.checked(self, X, reset=True)
            if len(x) < 2:
                raise InputError("1 sample is too few: the threshold is set on rows that the model did not fit")
            if x.shape[1] > MAX_COVARIANCE_COLUMNS:
                raise InputError(f"{x.shape[1]:,} columns are more than the limit of {MAX_COVARIANCE_COLUMNS:,}")
            self.signed_scale_ = np.nanmax(np.abs(x), 0) * (x < 0).any(0)
            if (limits := tables.limits(self, self.detection_limits)) is not None:
                tables.refuse(self, limits * self.signed_scale_ > 0, "is below 0, so it cannot have a detection limit")
            x = self._positive(x)
            order = np.random.default_rng(tables.seed(self.random_state)).permutation(len(x))
            held, kept = np.split(x[order], [min(max(int(_HELD_OUT_SHARE * len(x)), 1), _MOST_HELD_OUT)])
            tables.refuse(self, np.isnan(kept).all(0), "has too few values to learn from; drop it")
            self._fit_rbm(kept)
            # A new row falls below the k-th lowest of n held-out scores with probability k / (n + 1).
            self.offset_ = float(np.sort(self._scores(held))[max(int(share * (len(held) + 1)), 1) - 1])
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of the logarithms of each row, in nats. Lower is more unusual.

        For a row with gaps, zeros or censored values it is the posterior mean over them, so all rows share one scale.
        """
        return self._scores(self._rows(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The score less the threshold, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: Any) -> Any:
        """How surprising each cell is: the nats by which its row's score would rise if the cell were missing.

        An ordinary cell has about 0, and so has a gap. A DataFrame keeps its index and columns.
        """
        x = self._rows(X)
        hidden = (np.where(np.arange(x.shape[1]) == column, np.nan, x) for column in range(x.shape[1]))
        gains = np.column_stack([self._scores(rows) for rows in hidden]) - self._scores(x)[:, None]
        return tables.like(X, np.where(np.isnan(x), 0, gains))

    def _rows(self, table: Any) -> np.ndarray:
        return self._positive(super()._rows(table))

    def _positive(self, x: np.ndarray) -> np.ndarray:
        signed, x = self.signed_scale_ > 0, x.astype(float)
        tables.refuse(self, (x < 0).any(0) & ~signed, "is below 0, which it never was in training")
        x[:, signed] = np.exp(np.asinh(x[:, signed] / self.signed_scale_[signed])).clip(tables.SMALLEST, tables.LARGEST)
        return x

    def _scores(self, x: np.ndarray) -> np.ndarray:
        posterior = self.rbm_._posterior(Evidence.for_network(x, self.rbm_.model_.network))
        return posterior.expectation(_link_log_density).astype(float) - self.rbm_.log_partition().value

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.positive_only = "outlier_detector", False
        return tags


@partial(jit, float64=True)
def _link_log_density(network: Network, y: Array) -> Array:
    """log Z + the log density of the links of warped rows, which are their logarithms unless a column has zeros."""
    assert network.whitening
    return network.warped_log_density(y) - log_slopes(network.whitening.warp.to_link, y).sum(-1)
