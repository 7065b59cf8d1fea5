"""Infers the kind of each column from its cells, unless the user has stated it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from gammabm.errors import InputError
from gammabm.inference.posterior import Evidence
from gammabm.tables import cell_bounds, number_kinds
from gammabm.tables.cell_bounds import RawColumn
from gammabm.tables.columns import Category, Column, Ignored, Kind, Label, Level
from gammabm.tables.schema import Schema

MAX_LEVELS = 256
_MOST_INFERRED_LEVELS = 32
_MOST_UNIQUE_SHARE = 0.2
"""The share of cells whose value occurs once estimates how often a new cell would hold a new value (Good-Turing)."""
_PHRASE_WORDS = 3
"""A column that is mostly empty, and otherwise holds phrases of this many words, is one of remarks."""
_FEWEST_NUMBERED_ROWS, _FEWEST_ANSWERS = 20, 5
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d\d:[0-5]\d(:[0-5]\d)?")
_WITH_A_UNIT = re.compile(r"[<>≤≥]?\s*-?\d*\.\d+\s*[^\d.\s].*")
_CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that no measurement is written as."""
_LIKE_A_NUMBER = re.compile(r"[<>≤≥=\s]*[-+−]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*%?")
_IDENTIFIER_LABEL = re.compile(r"(?i:(^|[^a-z])id)$|[a-z]I[Dd]$")

Bounds = tuple[float | None, float | None]


def infer(
    raw: Sequence[RawColumn], limits: np.ndarray | None, kinds: Mapping[Label, Kind], bounds: Mapping[Label, Bounds]
) -> Schema:
    columns = []
    for index, own in enumerate(raw):
        limit = None if limits is None or not limits[index] else limits[index : index + 1]
        columns.append(_column(own, limit, kinds.get(own.label), bounds.get(own.label)))
    if all(isinstance(column, Ignored) for column in columns):
        raise InputError("no column holds numbers or categories to learn from; name their kinds in `kinds`")
    return Schema(number_kinds.with_shared_ends(columns, raw))


def infer_real(raw: Sequence[RawColumn], limits: np.ndarray | None) -> Schema:
    """For a density of real numbers. Whole numbers and ends then only shape the values that are given back."""
    columns = []
    for index, own in enumerate(raw):
        limit = None if limits is None else limits[index : index + 1]
        columns.append(number_kinds.as_real(own.label, _cells(own, limit)))
    return Schema(number_kinds.with_shared_ends(columns, raw))


def _column(raw: RawColumn, limit: np.ndarray | None, kind: Kind | None, bounds: Bounds | None) -> Column:
    must_be_number = limit is not None or bounds is not None
    kind = kind or (None if must_be_number else _other_than_number(raw))
    if must_be_number and kind in ("binary", "categorical", "ignored"):
        raise InputError(f"column {raw.label!r} is of the kind {kind!r}, so it cannot have bounds or a limit")
    if kind == "ignored":
        return Ignored(label=raw.label)
    if kind in ("binary", "categorical"):
        return _category(raw, kind)
    return number_kinds.infer(raw.label, _cells(raw, limit), kind, bounds)


def _cells(raw: RawColumn, limit: np.ndarray | None) -> Evidence:
    return cell_bounds.with_limits(Evidence(*cell_bounds.numbers(raw)), limit)


def _other_than_number(raw: RawColumn) -> Kind | None:
    """The kind of a column that does not hold measurements or counts."""
    if raw.declared == "ignored":
        return "ignored"
    counts = _counts(raw)
    if not counts or (_IDENTIFIER_LABEL.search(str(raw.label)) and not _has_fractions(counts)):
        return "ignored"
    if raw.declared:
        return raw.declared if len(counts) <= min(MAX_LEVELS, max(counts.total() / 2, 2)) else "ignored"
    if _is_text(raw):
        if _has_few_levels(counts, len(raw.values)):
            return "categorical"
        n_with_units = sum(bool(_WITH_A_UNIT.fullmatch(str(level))) for level in counts)
        return None if 2 * n_with_units > len(counts) else "ignored"
    lower, upper = cell_bounds.numbers(raw)
    exact = lower[lower == upper]
    if len(exact) == counts.total() and len(np.unique(exact)) == 2 and _are_answers(exact):
        return "binary"
    return "ignored" if len(exact) == len(lower) and _numbers_the_rows(raw.label, exact) else None


def _counts(raw: RawColumn) -> Counter[Level]:
    if raw.values.dtype != object:
        values, counts = np.unique(raw.values[~np.isnan(raw.values)], return_counts=True)
        return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    return Counter(cell_bounds.level_of(cell) for cell in raw.values if cell is not None)


def _is_text(raw: RawColumn) -> bool:
    """Whether at least half of the different cells are words or dates. Stray text among numbers is refused later."""
    if raw.values.dtype != object:
        return False
    distinct = {cell_bounds.level_of(cell): cell for cell in raw.values if cell is not None}.values()
    texts = [cell for cell in distinct if isinstance(cell, str)]
    if any(cell.startswith(("<", ">", "≤", "≥")) and cell_bounds.bounds_of(cell) for cell in texts):
        return False
    n_words = sum(
        bool(_DATE.fullmatch(cell) or _CODE.fullmatch(cell)) or not _LIKE_A_NUMBER.fullmatch(cell) for cell in texts
    )
    n_dates = sum(isinstance(cell, cell_bounds.DATES) for cell in distinct)
    return 2 * (n_words + n_dates) >= len(distinct)


def _is_word(text: str) -> bool:
    return bool(_DATE.fullmatch(text) or _CODE.fullmatch(text) or not _LIKE_A_NUMBER.fullmatch(text))


def _has_fractions(counts: Counter[Level]) -> bool:
    return any(isinstance(level, float) and level % 1 for level in counts)


def _has_few_levels(counts: Counter[Level], n_rows: int) -> bool:
    texts = [str(level) for level in counts]
    n_unique = sum(count == 1 for count in counts.values())
    has_phrases = np.median([len(text.split()) for text in texts]) >= _PHRASE_WORDS
    if all(map(_DATE.fullmatch, texts)) or (has_phrases and 2 * counts.total() < n_rows):
        return False
    return 2 <= len(counts) <= _MOST_INFERRED_LEVELS and n_unique <= _MOST_UNIQUE_SHARE * counts.total()


def _are_answers(values: np.ndarray) -> bool:
    """Of two different values. If one of them is rare, they may be measurements."""
    levels, counts = np.unique(values, return_counts=True)
    return bool(levels.tolist() == [0, 1] or counts.min() >= _FEWEST_ANSWERS)


def _numbers_the_rows(label: Label, values: np.ndarray) -> bool:
    """Whether these are whole numbers that count up with no repetition and few holes."""
    if not isinstance(label, str) or (values % 1).any():
        return False
    is_run = len(values) >= _FEWEST_NUMBERED_ROWS and np.ptp(values) < 1.1 * len(values)
    return bool(is_run and len(np.unique(values)) == len(values))


def _category(raw: RawColumn, kind: Kind) -> Category:
    counts = _counts(raw)
    if counts and set(counts) < {0, 1}:  # the other answer has not been given yet
        is_boolean = isinstance(next(iter(counts)), bool)
        counts.update(dict.fromkeys((False, True) if is_boolean else (0.0, 1.0), 0))
    most = 2 if kind == "binary" else MAX_LEVELS
    if not 1 <= len(counts) <= most:
        raise InputError(f"column {raw.label!r} is {kind}, so it may have 1 to {most} values, not {len(counts):,}")
    levels = sorted(counts, key=lambda level: (isinstance(level, str), level))
    return Category(label=raw.label, levels=tuple(levels))
