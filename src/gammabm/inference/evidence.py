"""What is known about the true values of some rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Evidence:
    """Arrays have shape (rows, columns), and are in the user's units."""

    values: np.ndarray
    """The exact values, with NaN where a value is missing."""

    @property
    def unknown(self) -> np.ndarray:
        return np.isnan(self.values)
