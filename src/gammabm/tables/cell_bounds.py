"""What the cells of a table say about their true values: a number, a gap, "<0.5", "> 2420" or an interval."""

import re
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from typing import Any, NamedTuple

import numpy as np

from gammabm.errors import InputError
from gammabm.inference.posterior import Evidence
from gammabm.models.transforms.base import HUGE
from gammabm.tables.columns import Category, Column, Ignored, Kind, Label, Level

_MOST_STAND_INS = 4
"""Laboratories write a non-detect as 0 or as a share of the limit. More distinct values below it are measurements."""
_READINGS_SHARE, _MOST_READINGS = 0.2, 50
"""Instruments also give a few raw readings below their limit. The share is of a column's distinct values."""
DATES = date, time, timedelta, np.datetime64, np.timedelta64
_CENSORED = re.compile(r"(<=|>=|[<>≤≥])?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


class RawColumn(NamedTuple):
    """A column as the user gave it."""

    label: Label
    values: np.ndarray
    """Floats with NaN in the gaps, or objects with None in the gaps."""
    declared: Kind | None = None
    """The kind that its data type implies, if any."""


def read(raw: Sequence[RawColumn], columns: Sequence[Column]) -> Evidence:
    """The bounds of every cell. Raise `InputError` for the first cell that its column cannot hold."""
    bounds = []
    for own, column in zip(raw, columns, strict=True):
        if isinstance(column, Ignored):
            bounds.append(np.zeros((2, len(own.values))))
        elif isinstance(column, Category):
            bounds.append(_positions(own, column.levels))
        else:
            bounds.append(numbers(own))
    return Evidence(*np.stack(bounds, -1))


def numbers(raw: RawColumn) -> np.ndarray:
    """The lower and the upper bound of each cell of a column of numbers, as (2, rows)."""
    if raw.declared == "ignored":
        raise InputError(f"column {raw.label!r} holds dates or times, not numbers")
    if raw.values.dtype != object:
        bounds = np.array([raw.values, raw.values], float)
    else:
        bounds = np.array([_bounds_or_error(raw.label, cell) for cell in raw.values]).T
    is_infinite = np.isinf(bounds[0]) & (bounds[0] == bounds[1])
    if is_infinite.any() or (np.abs(bounds[np.isfinite(bounds)]) > HUGE).any():
        raise InputError(f"column {raw.label!r} holds infinity or a value beyond {HUGE:g}")
    return np.where(np.isnan(bounds), [[-np.inf], [np.inf]], bounds)


def bounds_of(cell: Any) -> tuple[float, float] | None:
    """The bounds that the true value lies strictly between, or None for a date or for text that is no number."""
    if cell is None:
        return -np.inf, np.inf
    if hasattr(cell, "closed_left"):
        return _interval(float(cell.left), float(cell.right), cell.closed_left, cell.closed_right)
    if isinstance(cell, DATES):
        return None
    if not isinstance(cell, str):
        return float(cell), float(cell)
    match = _CENSORED.fullmatch(cell.replace("−", "-"))
    if not match:
        return None
    sign, value = match[1], float(match[2])
    if sign in ("<", "<=", "≤"):
        return _interval(-np.inf, value, False, sign != "<")
    if sign:
        return _interval(value, np.inf, sign != ">", False)
    return value, value


def level_of(cell: Any) -> Level:
    """What a category calls this cell, in a form that a file can hold."""
    if isinstance(cell, np.generic):
        cell = cell.item()
    return cell if isinstance(cell, str | bool | int | float) else str(cell)


def with_limits(cells: Evidence, limits: np.ndarray | None) -> Evidence:
    """An exact value below its column's detection limit lies somewhere below that limit."""
    if limits is None:
        return cells
    below = _below(cells, limits)
    return Evidence(np.where(below, -np.inf, cells.lower), np.where(below, limits, cells.upper))


def check_limits(cells: Evidence, limits: np.ndarray | None, labels: Sequence[Label]) -> None:
    """Refuse a limit that would replace real measurements, as one in the wrong unit does."""

    def most(n_distinct: int) -> float:
        stand_ins = np.clip(n_distinct - 1, _MOST_STAND_INS / 2, _MOST_STAND_INS)
        return np.clip(_READINGS_SHARE * n_distinct, stand_ins, _MOST_READINGS)

    _check(cells, limits, labels, most)


def check_batch(cells: Evidence, limits: np.ndarray | None, labels: Sequence[Label]) -> None:
    """The same for rows to fill. No part of a table that `check_limits` accepts can fail it."""
    _check(cells, limits, labels, lambda n_distinct: max(n_distinct - 1, _MOST_READINGS))


def _check(cells: Evidence, limits: np.ndarray | None, labels: Sequence[Label], most: Callable[[int], float]) -> None:
    if limits is None:
        return
    for index in np.flatnonzero(limits).tolist():
        values = cells.values[:, index]
        measured = np.unique(values[values > 0]).astype(np.float32)
        n_replaced = np.count_nonzero(measured < limits[index])
        if n_replaced > most(len(measured)):
            raise InputError(
                f"the detection limit {limits[index]:g} of column {labels[index]!r} would replace {n_replaced:,} "
                "different measured values; check its unit and its column, write each non-detect as 0, and write a "
                "value above the measuring range as text, such as '>2420'"
            )


def with_latent_zeros(evidence: Evidence, zero_bounds: np.ndarray | None) -> Evidence:
    """Each exact zero stands for a latent value below its column's bound."""
    if zero_bounds is None:
        return evidence
    is_zero = evidence.values == 0
    return Evidence(np.where(is_zero, -np.inf, evidence.lower), np.where(is_zero, zero_bounds, evidence.upper))


def without(cells: Evidence, hidden: np.ndarray) -> Evidence:
    """The evidence with a gap in place of each of the `hidden` cells."""
    return Evidence(np.where(hidden, -np.inf, cells.lower), np.where(hidden, np.inf, cells.upper))


def _below(cells: Evidence, limits: np.ndarray) -> np.ndarray:
    """The comparison is in float32, like the limits, so that a value at its limit is never below it."""
    return (cells.values.astype(np.float32) < limits) & (limits > 0)


def _interval(low: float, high: float, has_low: bool, has_high: bool) -> tuple[float, float]:
    if low == high:
        return low, high
    return np.nextafter(low, -np.inf) if has_low else low, np.nextafter(high, np.inf) if has_high else high


def _bounds_or_error(label: Label, cell: Any) -> tuple[float, float]:
    bounds = bounds_of(cell)
    if bounds is None:
        raise InputError(
            f"column {label!r} holds {cell!r} among its numbers; write a non-detect with its limit as '<0.5', a gap as "
            "NaN, and a number with a decimal point and no unit, or else name the column's kind in `kinds`"
        )
    return bounds


def _positions(raw: RawColumn, levels: Sequence[Level]) -> np.ndarray:
    positions = {level: index for index, level in enumerate(levels)}
    is_gap = [cell is None or cell != cell for cell in raw.values]
    found = np.array([positions.get(level_of(cell), -1) for cell in raw.values], float)
    return np.where(is_gap, [[-np.inf], [np.inf]], found)
