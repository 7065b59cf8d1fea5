"""A user's table as it comes, with text, categories and dates: its raw columns, and a copy with cells filled in."""

import numbers
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from gammabm.errors import InputError
from gammabm.estimators import inputs
from gammabm.inference.posterior import Evidence
from gammabm.tables import cell_bounds
from gammabm.tables.cell_bounds import RawColumn
from gammabm.tables.columns import Column, Label, Number
from gammabm.tables.schema import Schema


@dataclass(frozen=True)
class Sheet:
    table: Any
    """A pandas DataFrame or a NumPy array."""
    raw: list[RawColumn]

    @classmethod
    def of(cls, estimator: BaseEstimator, table: Any, *, reset: bool) -> Self:
        """With `reset`, the table's columns become the estimator's."""
        table = inputs.unwrapped(table)
        is_frame = inputs.is_frame(table)
        objects = None if is_frame else inputs.as_objects(table)
        if not is_frame and objects is None:
            return cls.of_numbers(inputs.as_floats(estimator, table, reset=reset), inputs.labels(table))
        if 0 in np.shape(table):
            raise InputError(f"the table has the shape {np.shape(table)}, so it holds no cells")
        inputs.refuse_transposed(estimator, table, reset=reset)
        validate_data(estimator, table, reset=reset, skip_check_array=True)
        labels = inputs.labels(table)
        if objects is None:
            return cls(table, [_of_series(label, table.iloc[:, index]) for index, label in enumerate(labels)])
        return cls(objects, [RawColumn(label, _tidy(own)) for label, own in zip(labels, objects.T, strict=True)])

    @classmethod
    def of_numbers(cls, x: np.ndarray, labels: list[Label]) -> Self:
        return cls(x, [RawColumn(label, column) for label, column in zip(labels, x.T, strict=True)])

    @property
    def labels(self) -> list[Label]:
        return [column.label for column in self.raw]

    def cells(self, schema: Schema) -> Evidence:
        fitted = [column.label for column in schema.columns]
        is_by_position = list(range(len(fitted))) in (fitted, self.labels) and set(self.labels) != set(fitted)
        if inputs.is_frame(self.table) and self.labels != fitted and not is_by_position:
            raise InputError(f"the columns must be those that `fit` saw, in its order, which is {fitted}")
        return cell_bounds.read(self.raw, schema.columns)

    def filled(self, schema: Schema, values: np.ndarray, unknown: np.ndarray) -> Any:
        """A copy of the table that has the decoded `values` in its `unknown` cells."""
        if not inputs.is_frame(self.table):
            return self._filled_array(schema, values, unknown)
        frame = self.table.copy()
        for index, column in enumerate(schema.columns):
            frame.isetitem(index, _filled_series(frame.iloc[:, index], column, values[:, index], unknown[:, index]))
        return frame

    def _filled_array(self, schema: Schema, values: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        shown = schema.shown(values)
        if self.table.dtype != object:
            return np.where(unknown, shown, self.table).astype(self.table.dtype)
        is_number = np.array([isinstance(column, Number) for column in schema.columns])
        filled = np.where(unknown | is_number, shown, self.table)
        return filled.astype(float) if is_number.all() else filled


def _of_series(label: Label, series: Any) -> RawColumn:
    dtype = series.dtype
    if dtype.kind in "fiu":
        return RawColumn(label, series.to_numpy(float, na_value=np.nan))
    if dtype.kind == "c":
        raise InputError(f"column {label!r} holds complex numbers")
    values = _tidy(series.to_numpy(object))
    if dtype.name == "category":
        return RawColumn(label, values, "categorical")
    if dtype.kind == "b":
        return RawColumn(label, values, "binary")
    readable = str, numbers.Real, np.bool_, Decimal, type(None), *cell_bounds.DATES
    is_readable = all(isinstance(cell, readable) or hasattr(cell, "closed_left") for cell in values)
    return RawColumn(label, values, None if is_readable and dtype.kind not in "mM" else "ignored")


def _tidy(column: np.ndarray) -> np.ndarray:
    """The cells with None for every form of a gap, and with no space around text."""
    tidied = np.empty(len(column), object)
    for row, cell in enumerate(column):
        if isinstance(cell, str):
            text = cell.strip()
            tidied[row] = None if text.lower() in ("", "nan") else text
        elif not inputs.is_gap(cell):
            tidied[row] = cell
    return tidied


def _filled_series(series: Any, column: Column, values: np.ndarray, unknown: np.ndarray) -> Any:
    """It keeps its data type, except that numbers which were given as text or intervals become floats."""
    import pandas

    if isinstance(column, Number) and series.dtype.kind not in "fiu":
        return values
    if not unknown.any():
        return series
    is_category = series.dtype.name == "category"
    answers = column.shown(values)
    if not isinstance(column, Number):  # a filled level is spelled as the table spells it
        spelled = np.asarray(series.cat.categories if is_category else series.dropna(), object)
        spellings = dict(zip(map(cell_bounds.level_of, _tidy(spelled)), spelled, strict=True))
        answers = np.array([spellings.get(level, level) for level in answers], object)
    found = pandas.Series(np.where(unknown, answers, series.to_numpy(object)), series.index, object)
    if is_category:
        new = found[unknown & ~found.isin(series.cat.categories)].dropna().unique()
        return found.astype(series.cat.add_categories(new).dtype if len(new) else series.dtype)
    if isinstance(column, Number) and series.dtype.kind in "iu":
        return found.astype(_roomy(series.dtype, values[unknown]))
    holds_other = any(not isinstance(level, float) for level in getattr(column, "levels", ()))
    if series.dtype.kind == "f" and holds_other:  # a column with nothing but gaps is read as floats
        return found
    return found.astype(series.dtype)


def _roomy(dtype: Any, values: np.ndarray) -> Any:
    """An integer type if it can hold these values, or else floats."""
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    if not (values % 1).any() and limits.min <= values.min() and values.max() <= limits.max:
        return dtype
    return float if isinstance(dtype, np.dtype) else "Float64"
