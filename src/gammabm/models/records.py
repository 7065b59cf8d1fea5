"""What is measured about a model during and after training, and is saved with it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

Record = dict[str, Any]
"""The `step` and `stage` at the end of a block of updates, and the figures that were measured there."""
History = tuple[Record, ...]


@dataclass(frozen=True)
class LogZ:
    """The logarithm of the partition function, and how well it is known."""

    value: float
    method: str
    """Either "exact" or "ais"."""
    standard_error: float = 0.0
    effective_sample_size: float | None = None
    doubt: str | None = None
    """Why the estimate is not to be trusted, if it is not. AIS errs low, which flatters a likelihood."""


@dataclass(frozen=True)
class Usage:
    """The mean and the standard deviation of each hidden unit's code, over `n_rows` rows."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    n_rows: int

    @classmethod
    def of(cls, codes: np.ndarray) -> Self:
        codes = np.nan_to_num(codes).astype(float)
        return cls(_rounded(codes.mean(0)), _rounded(codes.std(0)), len(codes))


def _rounded(values: np.ndarray) -> tuple[float, ...]:
    """To four digits, which keeps the header of a file short."""
    return tuple(float(f"{value:.4g}") for value in values)
