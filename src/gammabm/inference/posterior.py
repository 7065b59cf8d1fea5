"""The one entry point of conditional inference: the distribution of the true values, given evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gammabm.errors import InputError
from gammabm.inference import clamped, imputer, noisy
from gammabm.inference.evidence import Evidence
from gammabm.models.compute import map_rows
from gammabm.models.model import Model
from gammabm.models.random import Key

_INTERVAL_DRAWS = 200
_FEW_WEIGHTS = 128
"""With so few weights a chain converges, and does better than an imputer."""


@dataclass(frozen=True)
class Posterior:
    """Known values come back unchanged. A row's result depends on `key`, and not on the rows around it."""

    model: Model
    evidence: Evidence
    key: Key

    def __post_init__(self) -> None:
        self.model.require_rbm("imputation")

    def estimate(self, sweeps: int | None = None) -> np.ndarray:
        """The posterior mean; for gamma units and logarithms, the geometric mean.

        It averages over `sweeps` of Gibbs sampling. By default a model with an imputer takes none.
        """
        network = self.model.network
        if self.evidence.noise_power is not None:
            return noisy.estimate(network, self.evidence)
        if sweeps is None:
            n_weights = network.architecture.n_weights(network.n_columns)
            chained = network.params.imputer is None or n_weights <= _FEW_WEIGHTS
            sweeps = min(max(2**20 // n_weights, 100), 2000) if chained else 0
        return self._filled(partial(clamped.estimate, network, imputer.shrinkage(self.model), self.key, sweeps), 256)[0]

    def interval(self, coverage: float) -> np.ndarray:
        """The lower and upper ends of the central interval: (2, rows, columns)."""
        if not 0 < coverage < 1:
            raise InputError(f"interval={coverage!r} must be between 0 and 1, such as 0.9")
        draw = partial(clamped.draws, self.model.network, imputer.shrinkage(self.model), self.key, _INTERVAL_DRAWS)
        return self._filled(
            lambda x: np.quantile(draw(x), [0.5 - coverage / 2, 0.5 + coverage / 2], 1).swapaxes(0, 1), 128, 2
        )

    def _filled(self, solve: Callable[[np.ndarray], Any], size: int, count: int = 1) -> np.ndarray:
        """`count` copies of the values, completed by `solve`, which maps `size` rows to (rows, count, columns)."""
        values, unknown = self.evidence.values, self.evidence.unknown
        filled, incomplete = np.repeat(values[None], count, 0), unknown.any(1)
        if incomplete.any():
            found = map_rows(solve, values[incomplete].astype(np.float32), size, threads=True)
            filled[:, incomplete] = np.where(unknown[incomplete], found.swapaxes(0, 1), values[incomplete])
        return filled
