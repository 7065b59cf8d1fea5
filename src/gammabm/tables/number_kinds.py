"""Infers what a column of numbers is like: its sign, whether it is whole, where its scale ends, and its link."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy import special

from gammabm.errors import InputError
from gammabm.inference.posterior import Evidence
from gammabm.models.transforms.base import HUGE
from gammabm.tables import cell_bounds
from gammabm.tables.cell_bounds import RawColumn
from gammabm.tables.columns import Column, Kind, Label, Number

_FEWEST_WHOLE = 5
"""Fewer values may all be whole by chance."""
_FEW_VALUES = 12
_COARSE_SHARE = 0.1
"""Whole numbers are coarse if they take only a few values, or if one between their extremes has this share."""
_FEWEST_IN_A_PILE, _PILE_CHANCE = 3, 1e-3
"""An extreme value is an end of the scale if it is so much more common than its neighbours."""
_CLIFF_SHARE = 0.01
"""Among few whole values, as on a rating scale, it is enough that it has this share of the cells."""
_MISSED_BEYOND = 5
"""A column ends at 1 or 100 if no value is above that, although a normal distribution would put so many there."""
_LEAST_VARIATION = 1e-4
"""With a smaller standard deviation over the mean, float32 could not tell a column's values apart well."""
_CODE = re.compile(r"-1|-9|-?(99+(\.9+)?|888+|777+)")
_FEW_STEPS = 6
_SHARING_SHARE = 0.25
"""An end is taken to be that of a common scale if this share of the columns of whole numbers have it."""
_N_NEIGHBOURS = 5
_PERCENT_LABEL = re.compile(r"^(?!.*recover).*(%|percent|(^|[^a-z])pct($|[^a-z]))", re.IGNORECASE)
"""A recovery is the one common percentage that may be above 100."""


def infer(label: Label, cells: Evidence, kind: Kind | None, bounds: tuple[float | None, float | None] | None) -> Number:
    """`cells` are those of one column, and `kind` and `bounds` are what the user has stated."""
    if not np.isfinite([cells.lower, cells.upper]).any():
        raise InputError(f"column {label!r} holds only NaN, so nothing can be learned about it; drop it")
    if 0 < np.abs(_exact(cells)).max(initial=0) < 1 / HUGE:
        raise InputError(f"column {label!r} is all below {1 / HUGE:g}; change its units")
    low, high = bounds or (None, None)
    codes = () if bounds or kind == "signed" else _codes(_exact(cells))
    is_negative = (cells.upper < 0) & ~np.isin(cells.values, codes)
    if low is None and kind != "signed" and (kind == "positive" or not is_negative.any()):
        low = 0
    column = Number(label=label, allowed=(low, high), codes=codes)
    cells = cells.take(~column.is_impossible(cells))
    is_whole = kind == "integer" if kind else _is_whole(cells)
    column = replace(column, is_whole=is_whole, is_coarse=is_whole and _is_coarse(_exact(cells)))
    column = replace(column, ends=bounds or _ends(column, cells), has_latent_ends=True)
    if not is_whole and not kind:
        column = replace(column, steps=_steps(cells))
    is_signed = low is None or low < 0
    return _with_link(column, cells) if is_signed or column.is_coarse or _is_offset(cells) else column


def as_real(label: Label, cells: Evidence) -> Number:
    """A column that its model sees as it is, unless float32 would lose its digits."""
    column = Number(label=label, allowed=(None if (cells.upper < 0).any() else 0, None), is_whole=_is_whole(cells))
    column = replace(column, ends=_ends(column, cells))
    return _with_link(column, cells) if _is_offset(cells) else column


def with_shared_ends(columns: Sequence[Column], raw: Sequence[RawColumn]) -> tuple[Column, ...]:
    """If many columns of whole numbers end at the same value, as pixels do, so do those that stay below it."""
    wholes = {index: column for index, column in enumerate(columns) if isinstance(column, Number) and column.is_whole}
    tops = Counter(column.ends[1] for column in wholes.values() if column.ends[1] is not None)
    shared = list(columns)
    for top, count in tops.most_common(1):
        if count >= max(2, _SHARING_SHARE * len(wholes)):
            for index, column in wholes.items():
                lower, _ = cell_bounds.numbers(raw[index])
                if column.ends[1] is None and lower.max() <= top:
                    shared[index] = replace(column, ends=(column.ends[0], top))
    return tuple(shared)


def _exact(cells: Evidence) -> np.ndarray:
    return cells.lower[~cells.unknown]


def _codes(values: np.ndarray) -> tuple[float, ...]:
    """The values that are written like the code for a gap, and that stand apart from all the others."""
    distinct, counts = np.unique(values, return_counts=True)
    is_like_a_code = np.array([bool(_CODE.fullmatch(f"{value:.12g}")) for value in distinct], bool)
    others = values[~np.isin(values, distinct[is_like_a_code])]
    if len(others) < 2:
        return ()
    low, high, span = others.min(), others.max(), np.ptp(others)
    codes = []
    for value, count in zip(distinct[is_like_a_code].tolist(), counts[is_like_a_code], strict=True):
        could_be_chance = abs(value) < 100 and count < 2
        is_far = max(low - value, value - high) > span > 0
        is_only_negative = low >= 0 and value < -1
        if (is_far or is_only_negative) and not could_be_chance:
            codes.append(value)
    return tuple(codes)


def _steps(cells: Evidence) -> tuple[float, ...]:
    values, counts = np.unique(_exact(cells), return_counts=True)
    has_few = 0 < len(values) <= _FEW_STEPS and counts.min() >= _FEWEST_IN_A_PILE
    return tuple(values.tolist()) if has_few and not cells.censored.any() else ()


def _is_whole(cells: Evidence) -> bool:
    """A column with non-detects holds measurements, even if they were rounded."""
    exact = _exact(cells)
    has_non_detects = (np.isinf(cells.lower) & np.isfinite(cells.upper)).any()
    return bool(len(exact) >= _FEWEST_WHOLE and not (exact % 1).any() and not has_non_detects)


def _is_coarse(values: np.ndarray) -> bool:
    _, counts = np.unique(values, return_counts=True)
    if len(counts) < 2:
        return False
    has_few = len(counts) <= min(_FEW_VALUES, len(values) / 2)
    return bool(has_few or counts[1:-1].max(initial=0) >= max(_COARSE_SHARE * len(values), _FEWEST_IN_A_PILE))


def _is_offset(cells: Evidence) -> bool:
    exact = _exact(cells)
    return bool(len(exact) and 1e-14 * abs(exact.mean()) < exact.std() < _LEAST_VARIATION * abs(exact.mean()))


def _ends(column: Number, cells: Evidence) -> tuple[float | None, float | None]:
    """Where the scale ends on each side. A censored cell beyond the measured values shows that it goes on."""
    values, counts = np.unique(_exact(cells), return_counts=True)
    low = high = None
    if not len(values):
        return low, high
    if not (cells.censored & (cells.lower < values[0])).any():
        if _is_pile(counts, column.is_whole):
            low = float(values[0])
        elif column.is_whole and values[0] >= 0 and column.allowed[0] == 0:
            low = min(float(values[0]), 1)  # rounding must not bring the first zero into a column
    if not (cells.censored & (cells.upper > values[-1])).any():
        high = float(values[-1]) if _is_pile(counts[::-1], column.is_whole) else _round_end(column.label, _exact(cells))
    return low, high


def _is_pile(counts: np.ndarray, is_whole: bool) -> bool:
    """Whether the first of these counts of neighbouring values marks an end of the scale."""
    if len(counts) < 2 or counts[0] < _FEWEST_IN_A_PILE:
        return False
    if is_whole and len(counts) <= _FEW_VALUES and counts[0] >= _CLIFF_SHARE * counts.sum():
        return True
    expected = counts[1 : 1 + _N_NEIGHBOURS].mean()
    return bool(counts[0] > 2 * expected and special.pdtrc(counts[0] - 1, expected) < _PILE_CHANCE)


def _round_end(label: Label, values: np.ndarray) -> float | None:
    """1 for a fraction or 100 for a percentage, if the values or the label show it to be one."""
    if values.min() < 0 or np.ptp(values) == 0:
        return None
    for end in 1.0, 100.0:
        n_expected = len(values) * special.ndtr((values.mean() - end) / values.std())
        if values.max() <= end and n_expected >= _MISSED_BEYOND:
            return end
    return 100.0 if values.max() <= 100 and _PERCENT_LABEL.search(str(label)) else None


def _with_link(column: Number, cells: Evidence) -> Number:
    """The column with the link under which its values are most like a normal distribution."""
    bounds = np.r_[cells.lower, cells.upper]
    values = bounds[np.isfinite(bounds)]
    is_skewed = column.bounds[0] >= 0 and not _is_offset(cells)
    centre = 0.0 if is_skewed else float(np.median(values))
    deviations = values - centre
    scales = (np.abs(deviations).mean() or 1) * 2.0 ** np.arange(-6, 5)
    if column.is_whole:
        scales = scales.clip(1)  # or ties would be rewarded without limit

    def cost(scale: float) -> float:
        return np.log(np.asinh(deviations / scale).std() + 1e-300) + np.log(np.hypot(deviations, scale)).mean()

    return replace(column, centre=centre, scale=float(min(scales, key=cost)))
