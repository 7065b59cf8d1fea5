"""What is known about the true values of some rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gammabm.models.network import Network


@dataclass(frozen=True)
class Evidence:
    """Arrays have shape (rows, columns), and are in the user's units."""

    values: np.ndarray
    """The exact values, with NaN where a value is not known exactly."""
    noise_power: np.ndarray | None = None
    """If given, each value is the magnitude of the true one plus complex Gaussian noise of this power."""
    guess: np.ndarray | None = None
    """With `noise_power`, a first estimate of the true values, which the solver starts from."""
    upper: np.ndarray | None = None
    """If given, the bound that each unknown value lies below, and infinity where there is none."""

    @classmethod
    def of_table(cls, x: np.ndarray, limits: np.ndarray | None, zero: np.ndarray | None = None) -> Self:
        """Values below `limits` are censored. With `zero`, any other zero is a latent value below that bound."""
        if limits is None and zero is None:
            return cls(x)
        upper = np.full(x.shape, np.inf) if zero is None else np.where(x == 0, zero, np.inf)
        if limits is not None:  # in float32, as a model stores them, so that a value at its limit is never below it
            upper = np.where((x.astype(np.float32) < limits) & (limits > 0), limits, upper)
        censored = np.isfinite(upper)
        return cls(np.where(censored, np.nan, x), upper=upper) if censored.any() else cls(x)

    @classmethod
    def for_network(cls, x: np.ndarray, network: Network) -> Self:
        """What the rows of a table mean to this network.

        To a whitened one, a zero in a column that had none in training lies below half its smallest value.
        """
        zero = None
        if network.whitening and network.architecture.domain != "real":
            zero = np.where(np.asarray(network.whitening.warp.linear) > 0, 0, np.asarray(network.scaling.floor))
        return cls.of_table(x, None if network.limits is None else np.asarray(network.limits), zero)

    @property
    def unknown(self) -> np.ndarray:
        return np.isnan(self.values)

    @property
    def incomplete(self) -> np.ndarray:
        """Whether each row has an unknown value."""
        return np.asarray(self.unknown.any(1))

    @property
    def bounds(self) -> np.ndarray:
        return np.broadcast_to(np.inf, self.values.shape) if self.upper is None else self.upper

    def take(self, rows: np.ndarray | slice) -> "Evidence":
        """The evidence about some rows of a table."""
        return Evidence(self.values[rows], upper=None if self.upper is None else self.upper[rows])
