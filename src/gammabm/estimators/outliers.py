"""Outlier detection by the density of the logarithms."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from jax import Array
from msgspec import Meta
from sklearn.utils import Tags

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.model import Network
from gammabm.models.transforms import Whitening
from gammabm.models.transforms.base import log_slopes
from gammabm.runtime.compilation import jit

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 5000


class _Threshold(msgspec.Struct):
    offset: float
    signed_scale: list[float]


@dataclass(repr=False, eq=False, kw_only=True)
class RBMOutlierDetector(RBMWrapper):
    """Flags rows whose logarithms have a low density.

    A column that is negative anywhere in training has no logarithm, so its own values take that place.

    Parameters
    ----------
    n_components : int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table.
    detection_limits : array-like of shape (n_features,) or mapping, default=None
        One number for each column, with 0 for none, or a mapping from column names. A value below its limit means
        "somewhere below the limit".
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops when the likelihood of held-out rows no longer rises.
    random_state : int, RandomState instance or None, default=0
        The seed of training, and of draws that are given no seed.
    verbose : bool, default=False
        Whether to print the progress of training.
    contamination : float, default=0.05
        The share of normal new rows to flag. The threshold is set on n rows that the model did not fit, so the share is
        rounded down to a multiple of 1 / (n + 1), and is at least that.

    Attributes
    ----------
    rbm_ : GammaRBM
        The fitted model, which also gives intervals and multiple imputations.
    signed_scale_ : ndarray of shape (n_features,)
        For each column, its largest magnitude if it was negative anywhere in training, and otherwise 0. For such a
        column, `rbm_` sees exp(asinh(x / signed_scale_)).
    offset_ : float
        The score below which a row is an outlier.
    components_ : ndarray of shape (n_components, n_features)
        For each hidden unit, the slope of its input along each standardised column at a typical row.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` after each cycle of its search.
    n_iter_ : int
        The number of epochs that the model has been trained for, rounded up.
    n_features_in_ : int
        The number of columns that `fit` saw.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they all had names.

    Examples
    --------
    >>> RBMOutlierDetector(contamination=0.05).fit(X).predict(X_new)  # doctest: +SKIP
    """

    contamination: float = 0.05

    novelty: ClassVar[bool] = True
    """As for `LocalOutlierFactor(novelty=True)`, the threshold is meant for new rows, so there is no `fit_predict`."""
    stored_name: ClassVar = "outlier_detector"
    _fitted_attributes: ClassVar = ("rbm_", "offset_", "signed_scale_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model on three quarters of X, and set the threshold on the rest."""
        share = options.convert("contamination", self.contamination, Annotated[float, Meta(gt=0, le=0.5)])
        with inputs.all_or_nothing(self):
            x = inputs.checked(self, X, reset=True)
            if len(x) < 2:
                raise InputError("1 sample is too few: the threshold is set on rows that the model did not fit")
            if x.shape[1] > MAX_COVARIANCE_COLUMNS:
                raise InputError(f"{x.shape[1]:,} columns are more than the limit of {MAX_COVARIANCE_COLUMNS:,}")
            self.signed_scale_ = np.nanmax(np.abs(x), 0) * (x < 0).any(0)
            limits = inputs.limits(self, self.detection_limits)
            if limits is not None:
                inputs.refuse(self, limits * self.signed_scale_ > 0, "is below 0, so it cannot have a detection limit")
            x = self._positive(x)
            order = np.random.default_rng(inputs.seed(self.random_state)).permutation(len(x))
            n_held = min(max(int(_HELD_OUT_SHARE * len(x)), 1), _MOST_HELD_OUT)
            held, kept = np.split(x[order], [n_held])
            inputs.refuse(self, np.isnan(kept).all(0), "has too few values to learn from; drop it")
            self._fit_rbm(kept)
            # A new row falls below the k-th lowest of n held-out scores with probability k / (n + 1).
            rank = max(int(share * (n_held + 1)), 1)
            self.offset_ = float(np.sort(self._scores(held))[rank - 1])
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
        return inputs.like(X, np.where(np.isnan(x), 0, gains))

    def _rows(self, table: Any) -> np.ndarray:
        return self._positive(super()._rows(table))

    def _positive(self, x: np.ndarray) -> np.ndarray:
        signed, x = self.signed_scale_ > 0, x.astype(float)
        inputs.refuse(self, (x < 0).any(0) & ~signed, "is below 0, which it never was in training")
        x[:, signed] = np.exp(np.asinh(x[:, signed] / self.signed_scale_[signed])).clip(inputs.SMALLEST, inputs.LARGEST)
        return x

    def _scores(self, x: np.ndarray) -> np.ndarray:
        table = self.rbm_._table
        unnormalised = table.posterior(table.evidence(x)).expectation(_link_log_density)
        return unnormalised.astype(float) - self.rbm_.log_partition().value

    def _plain_parameters(self) -> dict[str, Any]:
        return super()._plain_parameters() | {"contamination": self.contamination}

    def _own_values(self) -> dict[str, Any]:
        return {"offset": self.offset_, "signed_scale": self.signed_scale_.tolist()}

    def _adopt_own_values(self, values: dict[str, Any]) -> None:
        stored = msgspec.convert(values, _Threshold)
        if len(stored.signed_scale) != self.n_features_in_:
            raise InputError("the file is damaged: its scales do not fit its arrays")
        self.offset_ = stored.offset
        self.signed_scale_ = np.array(stored.signed_scale)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags.positive_only = "outlier_detector", False
        return tags


@partial(jit, float64=True)
def _link_log_density(network: Network, y: Array) -> Array:
    """log Z + the log density of the links of warped rows, which are their logarithms unless a column has zeros."""
    whitening = network.transform
    assert isinstance(whitening, Whitening)
    return network.warped_log_density(y) - log_slopes(whitening.marginals.to_link, y).sum(-1)
