"""What is known about the true values of some rows. Arrays are (rows, columns), in the user's units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gammabm.errors import InputError

_ROUNDING = 2e-7
"""The relative error of float32, by which a result is kept inside its bounds."""


@dataclass(frozen=True)
class Evidence:
    """Each true value lies between its `lower` and its `upper` bound.

    The bounds of an exact value are equal, those of a gap are infinite, and a censored value has one finite bound.
    """

    lower: np.ndarray
    upper: np.ndarray
    guess: np.ndarray | None = None
    """A first estimate of the rows, from which a Gibbs chain starts."""

    @classmethod
    def of(cls, values: np.ndarray, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> Self:
        """Each NaN of `values` is unknown within the given bounds, and every other value is exact."""
        unknown = np.isnan(values)
        if not unknown.any():
            return cls(values, values)
        low = np.where(unknown, lower, values)
        high = np.where(unknown, upper, values)
        if not (low <= high).all():
            raise InputError("each lower bound must be a number that is not above its upper bound")
        return cls(low, high)

    @cached_property
    def unknown(self) -> np.ndarray:
        return np.zeros(self.lower.shape, bool) if self.lower is self.upper else self.lower < self.upper

    @cached_property
    def values(self) -> np.ndarray:
        """The exact values, with NaN in place of the others."""
        return self.lower if self.lower is self.upper else np.where(self.unknown, np.nan, self.lower)

    @property
    def censored(self) -> np.ndarray:
        """Whether each value is unknown and has a bound."""
        return self.unknown & (np.isfinite(self.lower) | np.isfinite(self.upper))

    @property
    def incomplete(self) -> np.ndarray:
        """Whether each row has an unknown value."""
        return np.asarray(self.unknown.any(1))

    def take(self, rows: np.ndarray | slice | tuple[slice, slice]) -> Self:
        guess = None if self.guess is None else self.guess[rows]
        return type(self)(self.lower[rows], self.upper[rows], guess)

    def enforce(self, filled: np.ndarray) -> np.ndarray:
        """`filled`, with exact values as they were given, and with no other value rounded onto or past a bound."""
        lower = self.lower * (1 + _ROUNDING * np.sign(self.lower))
        upper = self.upper * (1 - _ROUNDING * np.sign(self.upper))
        inside = filled.clip(lower, upper).clip(self.lower, self.upper)
        return inside.astype(filled.dtype, copy=False)


@dataclass(frozen=True)
class NoisyEvidence:
    """Each of `values` is the magnitude of the true value plus complex Gaussian noise of the power `noise_power`."""

    values: np.ndarray
    noise_power: np.ndarray
    guess: np.ndarray
    """A first estimate of the true values, from which the solver starts."""

    @property
    def incomplete(self) -> np.ndarray:
        return np.ones(len(self.values), bool)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.values[rows], self.noise_power[rows], self.guess[rows])

    def enforce(self, filled: np.ndarray) -> np.ndarray:
        return filled
