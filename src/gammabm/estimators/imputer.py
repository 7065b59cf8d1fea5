"""Imputation as a step of a scikit-learn pipeline."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import msgspec
import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gammabm import options
from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.estimators.sheets import Sheet
from gammabm.estimators.wrapper import RBMWrapper
from gammabm.inference.posterior import Evidence
from gammabm.tables.cell_bounds import check_batch
from gammabm.tables.columns import Number
from gammabm.tables.schema import Schema


@dataclass(repr=False, eq=False, kw_only=True)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, RBMWrapper):
    """Fills the gaps and the censored cells of a table, with values of each column's own kind.

    A censored cell is written as "<0.5", as ">2420" or as a `pandas.Interval`. Identifiers, free text, dates and empty
    columns pass through unchanged.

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
        stops sooner if its likelihood of hidden cells falls. With it, intervals are not checked on hidden cells.
    random_state : int, RandomState instance or None, default=0
        The seed of training, and of draws that are given no seed.
    verbose : bool, default=False
        Whether to print the progress of training.
    add_indicator : bool, default=False
        Whether `transform` appends, for each column that had cells to fill in `fit`, one with 1 where it filled a cell.

    Attributes
    ----------
    rbm_ : GammaRBM
        The fitted model. Its methods take the same table, if that holds only numbers that are not negative.
    indicated_ : ndarray
        The positions of the columns that had cells to fill in `fit`.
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
    >>> make_pipeline(RBMImputer(), Ridge()).fit(X_with_nans, y)  # doctest: +SKIP
    """

    add_indicator: bool = False

    stored_name: ClassVar = "imputer"
    _fitted_attributes: ClassVar = ("rbm_", "indicated_")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from X, gaps included. If that fails, the estimator stays as it was."""
        options.convert("add_indicator", self.add_indicator, bool)
        with inputs.all_or_nothing(self):
            sheet = Sheet.of(self, X, reset=True)
            limits = inputs.limits(self.detection_limits, sheet.labels)
            schema = self._infer_schema(sheet, limits)
            cells = sheet.cells(schema)
            _refuse_impossible(schema, cells)
            self.rbm_ = self._trained_rbm(cells, limits, schema)
            self.indicated_ = np.flatnonzero(self.rbm_._table.unmeasured(cells).any(0))
        return self

    def transform(self, X: Any) -> Any:
        """X with an estimate in each gap and each censored cell. A DataFrame keeps its index and its columns."""
        sheet, cells = self._read_to_fill(X)
        return self._with_indicators(self._filled(sheet, cells, self.rbm_._table.estimate(cells)), cells)

    def intervals(self, X: Any, coverage: float = 0.9) -> tuple[Any, Any]:
        """Two copies of X, with the lower and the upper end of an interval in each cell that `transform` fills.

        A column with more than two categories has no order, so its gaps stay.
        """
        sheet, cells = self._read_to_fill(X)
        _, low, high = self.rbm_._table.with_interval(cells, options.convert("coverage", coverage, float))
        is_unordered = np.array([column.kind == "categorical" for column in self._schema().columns])
        low[:, is_unordered] = high[:, is_unordered] = np.nan
        return self._filled(sheet, cells, low), self._filled(sheet, cells, high)

    def sample_missing(self, X: Any, n_draws: int = 20, *, random_state: Any = None) -> list[Any]:
        """Copies of X for multiple imputation, with a draw in each cell that `transform` fills.

        The draws also reflect the uncertainty of the fitted model, so their results can be pooled by Rubin's rules.
        """
        sheet, cells = self._read_to_fill(X)
        count = options.convert("n_draws", n_draws, int)
        with inputs.all_or_nothing(self.rbm_):
            draws = self.rbm_._table.draws(cells, count, inputs.draw_seed(self.rbm_, random_state))
        return [self._filled(sheet, cells, values) for values in draws]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives."""
        names = super().get_feature_names_out(input_features)
        indicators = [f"missingindicator_{name}" for name in names[self.indicated_]] if self.add_indicator else []
        return np.array([*names, *indicators], object)

    def _read_to_fill(self, table: Any) -> tuple[Sheet, Evidence]:
        sheet, cells = self._read(table)
        _refuse_impossible(self._schema(), cells)
        check_batch(cells, self.rbm_._table.limits, sheet.labels)
        return sheet, cells

    def _filled(self, sheet: Sheet, cells: Evidence, values: np.ndarray) -> Any:
        return sheet.filled(self._schema(), values, self.rbm_._table.unmeasured(cells))

    def _with_indicators(self, filled: Any, cells: Evidence) -> Any:
        if not self.add_indicator:
            return filled
        indicators = self.rbm_._table.unmeasured(cells)[:, self.indicated_]
        if not inputs.is_frame(filled):
            return np.hstack([filled, indicators.astype(filled.dtype)])
        import pandas

        names = [f"missingindicator_{label}" for label in filled.columns[self.indicated_]]
        marks = pandas.DataFrame(indicators.astype(float), filled.index, names)
        return pandas.concat([filled.rename(columns=str), marks], axis=1)  # scikit-learn refuses labels of mixed types

    def _plain_parameters(self) -> dict[str, Any]:
        return super()._plain_parameters() | {"add_indicator": self.add_indicator}

    def _own_values(self) -> dict[str, Any]:
        return {"indicated": self.indicated_.tolist()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "rbm_" in state:  # a pickle before format 5
            state["indicated_"] = np.empty(0, int)
        super().__setstate__(state)

    def _adopt_own_values(self, values: dict[str, Any]) -> None:
        column = Annotated[int, msgspec.Meta(ge=0, lt=self.n_features_in_)]
        self.indicated_ = np.array(msgspec.convert(values.get("indicated"), list[column]), int)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _refuse_impossible(schema: Schema, cells: Evidence) -> None:
    """A new category is not refused. It stays in its cell, and tells the model nothing."""
    impossible = schema.is_impossible(cells)
    for index, column in enumerate(schema.columns):
        if isinstance(column, Number) and impossible[:, index].any():
            row = impossible[:, index].argmax()
            value = min(cells.lower[row, index], cells.upper[row, index], key=abs)
            cell = f"a value beyond {value:g}" if cells.unknown[row, index] else f"{value:g}"
            if value in column.codes:
                reason = "which looks like the code for a gap; write it as NaN, or state the column's `bounds`"
            else:
                reason = "outside its range from {:g} to {:g}; write a gap as NaN, or state other `bounds`".format(
                    *column.possible
                )
            raise InputError(f"column {column.label!r} holds {cell}, {reason}")
