"""What is known about the true values of some rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Evidence:
    """Arrays have shape (rows, columns), and are in the user's units."""

    values: np.ndarray
    """The exact values, with NaN where a value is missing."""
    noise_power: np.ndarray | None = None
    """If given, each value is the magnitude of the true one plus complex Gaussian noise of this power."""
    guess: np.ndarray | None = None
    """With `noise_power`, a first estimate of the true values, which the solver starts from."""

    @property
    def unknown(self) -> np.ndarray:
        return np.isnan(self.values)
