"""The kinds of column. Each turns the cells of a user's column into evidence about a model's columns, and back.

A count or an answer is an interval of a latent value. The latent values are positive, as gamma units need.
"""

from typing import Annotated, Literal

import msgspec
import numpy as np

from gammabm.inference.posterior import Evidence
from gammabm.models.transforms.base import HUGE

Kind = Literal["positive", "signed", "integer", "binary", "categorical", "ignored"]
Label = str | int
Level = str | bool | int | float


class _Column(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower):
    label: Label


class Number(_Column, frozen=True, kw_only=True):
    """A column of measurements or counts. In the arrays of its methods, the last axis has length 1."""

    allowed: tuple[float | None, float | None] = (0, None)
    """No value can lie outside this range."""
    ends: tuple[float | None, float | None] = (None, None)
    """Filled values stay within these."""
    has_latent_ends: bool = False
    """Whether a value at an end stands for any latent value from there on."""
    codes: tuple[float, ...] = ()
    """Values such as -999, which mark a gap and are no measurement."""
    steps: tuple[float, ...] = ()
    """If the column holds only a few fractions, such as doses, filled values are rounded to those."""
    is_whole: bool = False
    is_coarse: bool = False
    """Whether whole numbers are so few that each must count as the interval of the values that round to it."""
    centre: float = 0
    scale: float | None = None
    """With a scale, the model sees exp(asinh((x - centre) / scale)). Otherwise it sees x."""

    @property
    def kind(self) -> Kind:
        if self.is_whole:
            return "integer"
        return "signed" if self.possible[0] < 0 else "positive"

    @property
    def names(self) -> list[str]:
        return [str(self.label)]

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the filled values."""
        lowest, highest = zip(self.possible, _as_range(self.ends), strict=True)
        if self.is_whole:
            return float(np.ceil(max(lowest))), float(np.floor(min(highest)))
        return max(lowest), min(highest)

    @property
    def possible(self) -> tuple[float, float]:
        return _as_range(self.allowed)

    def is_impossible(self, cells: Evidence) -> np.ndarray:
        low, high = self.possible
        is_outside = (cells.upper < low) | (cells.lower > high) | (cells.unknown & (cells.upper == low))
        return is_outside | np.isin(cells.values, self.codes)

    def encode(self, cells: Evidence) -> Evidence:
        low, high = _as_range(self.ends if self.has_latent_ends else (None, None))
        at_low = (cells.values == low) & (self.scale is not None or low > 0)  # the model itself knows what a zero is
        at_high = cells.values == high
        margin = 0.5 * (self.is_whole & ~cells.unknown & (self.is_coarse | at_low | at_high))
        lower = np.where(at_low, -np.inf, self._link(cells.lower - margin))
        upper = np.where(at_high, np.inf, self._link(cells.upper + margin))
        return Evidence(lower, upper)

    def decode(self, x: np.ndarray) -> np.ndarray:
        return self._rounded(self.unlink(x).clip(*self.bounds))

    def estimate(self, typical: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The value to fill in, from the model's own estimate and from its (rows, draws, 1)."""
        if not self.is_coarse:
            return self.decode(typical)
        values = self.decode(draws)
        if self.bounds[0] > 0:
            return self._rounded(_geometric_mean(values))
        return self.decode(_geometric_mean(self._link(values)))

    def within(self, filled: np.ndarray, cells: Evidence) -> np.ndarray:
        """`filled`, moved inside the bounds of its cells where rounding has taken it outside."""
        if not self.is_whole and self.scale is None:
            return cells.enforce(filled)
        if not self.is_whole:  # a margin that suits float32 could be wider than the whole column
            return filled.clip(np.nextafter(cells.lower, np.inf), np.nextafter(cells.upper, -np.inf))
        lowest, highest = np.floor(cells.lower) + 1, np.ceil(cells.upper) - 1
        has_room = lowest <= highest
        return np.where(
            has_room, filled.clip(lowest, highest), filled.clip(np.ceil(cells.lower), np.floor(cells.upper))
        )

    def shown(self, values: np.ndarray) -> np.ndarray:
        return values

    def log_slope(self, values: np.ndarray) -> np.ndarray:
        """The logarithm of the derivative of what the model sees."""
        if self.scale is None:
            return np.zeros(values.shape)
        return np.log(self._link(values) / np.hypot(values - self.centre, self.scale))

    def unlink(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(float)
        if self.scale is None:
            return x
        return self.centre + self.scale * np.sinh(np.log(x.clip(1 / HUGE)))

    def _link(self, values: np.ndarray) -> np.ndarray:
        if self.scale is None:
            return values
        linked = np.exp(np.asinh((values - self.centre) / self.scale)).clip(1 / HUGE, HUGE)
        return np.where(np.isfinite(values), linked, values)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        if self.steps:
            steps = np.array(self.steps)
            return steps[np.searchsorted((steps[1:] + steps[:-1]) / 2, values)]
        return values.round() + 0.0 if self.is_whole else values  # the sum turns -0.0 into 0.0


class Category(_Column, frozen=True, kw_only=True):
    """A column with a few possible values. Its cells are the positions of those values in `levels`.

    Each level has a latent value, which is above 1 for that level and below 1 for the others. Of two levels, only
    the second has one.
    """

    levels: Annotated[tuple[Level, ...], msgspec.Meta(min_length=1)]

    @property
    def kind(self) -> Kind:
        return "binary" if len(self.levels) == 2 else "categorical"

    @property
    def names(self) -> list[str]:
        return [f"{self.label}: {self.levels[position]}" for position in self._positions]

    def is_impossible(self, cells: Evidence) -> np.ndarray:
        """A value that is none of the levels has the position -1."""
        return cells.upper == -1

    def encode(self, cells: Evidence) -> Evidence:
        is_own = cells.values == self._positions
        is_other = (cells.values >= 0) & ~is_own
        return Evidence(np.where(is_own, 1, -np.inf), np.where(is_other, 1, np.inf))

    def decode(self, x: np.ndarray) -> np.ndarray:
        positions = x > 1 if self.kind == "binary" else x.argmax(-1, keepdims=True)
        return positions.astype(float)

    def estimate(self, typical: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The most probable level."""
        counts = (self.decode(draws) == np.arange(len(self.levels))).sum(1)
        return counts.argmax(1, keepdims=True).astype(float)

    def within(self, filled: np.ndarray, cells: Evidence) -> np.ndarray:
        return filled

    def shown(self, positions: np.ndarray) -> np.ndarray:
        """The level at each position, and NaN for a position that is NaN or -1."""
        is_numeric = all(isinstance(level, float) for level in self.levels)
        levels = np.array([*self.levels, np.nan], float if is_numeric else object)
        return levels[np.nan_to_num(positions, nan=-1).astype(int)]

    @property
    def _positions(self) -> np.ndarray:
        """Of the levels that have a latent value."""
        return np.array([1]) if self.kind == "binary" else np.arange(len(self.levels))


class Ignored(_Column, frozen=True, kw_only=True):
    """A column that the model does not see, such as identifiers, dates or free text. All its cells count as 0."""

    @property
    def kind(self) -> Kind:
        return "ignored"

    def shown(self, values: np.ndarray) -> np.ndarray:
        return np.full(values.shape, np.nan)


Column = Number | Category | Ignored


def _geometric_mean(draws: np.ndarray) -> np.ndarray:
    return np.exp(np.log(draws).mean(1))


def _as_range(pair: tuple[float | None, float | None]) -> tuple[float, float]:
    low, high = pair
    return -np.inf if low is None else low, np.inf if high is None else high
