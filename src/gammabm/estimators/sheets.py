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
from gammabm.tables import cells
from gammabm.tables.cells import RawColumn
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
        if inputs.is_frame(self.table) and self.labels != fitted and set(self.labels) == set(fitted):
            raise InputError(f"the columns must be in the order that `fit` saw, which is {fitted}")
        return cells.read(self.raw, schema.columns)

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
    readable = str, numbers.Real, np.bool_, Decimal, type(None)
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

    is_numeric = series.dtype.kind in "fiu"
    if isinstance(column, Number) and not is_numeric:
        return values
    if not unknown.any():
        return series
    cells_now = np.where(unknown, column.shown(values), series.to_numpy(object))
    if series.dtype.name == "category":
        known = {cells.level_of(level): level for level in series.cat.categories}
        filled = [known.get(cell, cell) for cell in cells_now]
        new = dict.fromkeys(cell for cell in filled if not inputs.is_gap(cell) and cells.level_of(cell) not in known)
        return pandas.Categorical(filled, [*known.values(), *new], series.cat.ordered)
    found = pandas.Series(cells_now, series.index, object)
    holds_text = any(isinstance(level, str) for level in getattr(column, "levels", ()))
    if is_numeric and holds_text:  # a column with nothing but gaps is read as floats
        return found
    has_fractions = series.dtype.kind in "iu" and (values[unknown] % 1).any()
    return found.astype("Float64" if has_fractions else series.dtype)
