"""Outlier detection by the density of the logarithms."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec import Meta
from sklearn.utils import Tags

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.estimators.rbm import GammaRBM
from gammabm.estimators.sheets import Sheet
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.inference.posterior import Evidence
from gammabm.tables import cell_bounds, screening
from gammabm.tables.columns import Ignored, Number
from gammabm.tables.schema import Schema

_N_FOLDS, _ENOUGH_HELD_OUT = 4, 400
"""Folds are held out in turn until they have this many rows in all."""
_ROWS_FOR_A_COLUMN = 100
"""With this many rows for each column, and at most 10 columns, new rows score like those that the model fitted."""
_FEW_COLUMNS = 10
_LEAST_KEPT = 0.6
"""However many rows have slips, this part of the share to flag is left for the others."""


class _Threshold(msgspec.Struct):
    offset: float
    with_probabilities: bool
    """It is false for a detector from before format 5, whose offset was set on scores without them."""


@dataclass(repr=False, eq=False, kw_only=True)
class RBMOutlierDetector(RBMWrapper):
    """Flags rows whose logarithms have a low density.

    It takes the same tables as `RBMImputer`. A signed column has no logarithm, so its asinh takes that place.

    Parameters
    ----------
    n_components : int, default=None
        The number of hidden units. The generative recipe chooses it from the size of the table.
    detection_limits : array-like of shape (n_features,) or mapping, default=None
        One number for each column, with 0 for none, or a mapping from column labels. A value below its limit means
        "somewhere below the limit".
    kinds : mapping, default=None
        For any column, by its label, the kind that takes the place of the inferred one: "positive", "signed",
        "integer", "binary", "categorical" or "ignored".
    bounds : mapping, default=None
        For any column of numbers, by its label, the lowest and the highest possible value, in place of any that would
        be inferred. With None, only the column's kind limits that side.
    n_iter : int, default=None
        The number of epochs. Without it, the number of updates follows from the size of the table, and a whitened model
        stops sooner if its likelihood of hidden cells falls.
    random_state : int, RandomState instance or None, default=0
        The seed of training, and of draws that are given no seed.
    verbose : bool, default=False
        Whether to print the progress of training.
    contamination : float, default=0.05
        The share of normal new rows to flag. With n rows in training, it is at least about 1 / (n + 1).

    Attributes
    ----------
    rbm_ : GammaRBM
        The fitted model. Its methods take the same table, if that holds only numbers that are not negative.
    offset_ : float
        The score below which a row is an outlier.
    kinds_ : dict
        The kind of each column, by its label.
    bounds_ : dict
        For each column of numbers, the range that filled values stay within.
    components_ : ndarray of shape (n_components, n_model_columns)
        For each hidden unit, the slope of its input along each standardised column at a typical row. An ignored column
        has no entry, and a categorical one has one for each of its values.
    history_ : list of dict
        The learning curve, ready for `pandas.DataFrame`: the `step`, `stage`, `loss` and `learning_rate` of each block
        of updates, and for a whitened model the mean log density `held_out` of the cells that its search hid.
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
    """It tells scikit-learn that the threshold is meant for new rows."""
    stored_name: ClassVar = "outlier_detector"
    _fitted_attributes: ClassVar = ("rbm_", "offset_", "_with_probabilities")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal from X. Gross errors in it, such as a slip of the decimal point, are left out."""
        self.fit_predict(X)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Screen the table itself, with -1 for an outlier and 1 for any other row.

        It flags every row with a gross error, and up to the share `contamination` of the others.
        """
        share = options.convert("contamination", self.contamination, Annotated[float, Meta(gt=0, le=0.5)])
        with inputs.all_or_nothing(self):
            sheet = Sheet.of(self, X, reset=True)
            limits = inputs.limits(self.detection_limits, sheet.labels)
            if len(sheet.table) < 2:
                raise InputError("1 sample is too few: the threshold is set on rows that the model did not fit")
            schema = self._infer_schema(sheet, limits)
            cells = sheet.cells(schema)
            slips = screening.slips(cell_bounds.with_limits(cells, limits), schema)
            self.rbm_, scores, is_fair = self._fit_and_score(cells, slips, limits, schema)
            self._with_probabilities = True
            has_slip = slips.sum(1) > 0
            self.offset_ = _threshold(scores[is_fair], has_slip[is_fair], share)
        return np.where(has_slip | (scores < self.offset_), -1, 1)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of the logarithms of each row, in nats. Lower is more unusual.

        Zeros, coarse counts, categories and censored values count with their probability. For a gap it is the posterior
        mean, so all rows share one scale. A value that cannot occur takes a million nats off.
        """
        return self._scores(self._read(X)[1])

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
        _, cells = self._read(X)
        columns = self._schema().columns
        whole = self._scores(cells)
        gains = np.zeros(cells.lower.shape)
        for index, column in enumerate(columns):
            if not isinstance(column, Ignored):
                gains[:, index] = self._scores(cell_bounds.without(cells, np.arange(len(columns)) == index)) - whole
        return inputs.like(X, gains)

    def _scores(self, cells: Evidence) -> np.ndarray:
        return screening.scores(self.rbm_._table, self._schema(), cells, self._with_probabilities)

    def _fit_and_score(
        self, cells: Evidence, slips: np.ndarray, limits: np.ndarray | None, schema: Schema
    ) -> tuple[GammaRBM, np.ndarray, np.ndarray]:
        """The model, the score of each row, and whether that score is like the one that a new row would get."""
        n_rows, n_columns = len(slips), len(schema.names)
        if n_columns > MAX_COVARIANCE_COLUMNS:
            raise InputError(f"{n_columns:,} columns are more than the limit of {MAX_COVARIANCE_COLUMNS:,}")
        trusted = cell_bounds.without(cells, slips)
        if n_columns <= _FEW_COLUMNS and n_rows >= _ROWS_FOR_A_COLUMN * n_columns:
            rbm = self._trained_rbm(trusted, limits, schema)
            return rbm, screening.scores(rbm._table, schema, cells), np.ones(n_rows, bool)

        order = np.random.default_rng(inputs.seed(self.random_state)).permutation(n_rows)
        models: list[GammaRBM] = []
        scores = np.full(n_rows, np.nan)
        for held in np.array_split(order, min(_N_FOLDS, n_rows)):
            kept = trusted.take(np.setdiff1d(order, held))
            is_empty = np.isfinite([kept.lower, kept.upper]).sum((0, 1)) == 0
            inputs.refuse(self, is_empty, "has too few values to learn from; drop it")
            n_iter = models[0].n_iter_ if models else self.n_iter  # one search for the length serves all the folds
            models.append(self._trained_rbm(kept, limits, schema, n_iter=n_iter))
            scores[held] = screening.scores(models[-1]._table, schema, cells.take(held))
            if np.isfinite(scores).sum() >= _ENOUGH_HELD_OUT:
                break
        is_fair = np.isfinite(scores)
        if not is_fair.all():
            scores[~is_fair] = screening.scores(models[0]._table, schema, cells.take(~is_fair))
        return models[0], scores, is_fair

    def _plain_parameters(self) -> dict[str, Any]:
        return super()._plain_parameters() | {"contamination": self.contamination}

    def _own_values(self) -> dict[str, Any]:
        return {"offset": self.offset_, "with_probabilities": self._with_probabilities}

    def _adopt_own_values(self, values: dict[str, Any]) -> None:
        stored = msgspec.convert(values, _Threshold)
        self.offset_, self._with_probabilities = stored.offset, stored.with_probabilities

    def __setstate__(self, state: dict[str, Any]) -> None:
        scales = state.pop("signed_scale_", None)
        super().__setstate__(state)
        if scales is not None:  # a pickle before format 5 kept the links of its signed columns beside the RBM
            self._with_probabilities = False
            labels = list(self.kinds_)
            columns = (
                Number(label=label, allowed=(None, None), scale=scale) if scale else Number(label=label)
                for label, scale in zip(labels, scales.tolist(), strict=True)
            )
            self.rbm_._table = replace(self.rbm_._table, schema=Schema(tuple(columns)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "outlier_detector"
        return tags


def _threshold(scores: np.ndarray, has_slip: np.ndarray, share: float) -> float:
    """The score below which a row is flagged.

    In a column with heavy tails some normal rows count as slips, so those use up a part of the `share`.
    """
    if has_slip.all():
        return float(scores.min())
    left = max(share - has_slip.mean(), _LEAST_KEPT * share)
    # A new row falls below the k-th lowest of n scores with probability k / (n + 1).
    return float(np.quantile(scores[~has_slip], left, method="weibull"))
