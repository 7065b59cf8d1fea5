"""The one entry point of conditional inference: the distribution of the true values, given evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference import clamped, imputer, likelihood, noisy, particles, sampling, summaries
from gammabm.inference.evidence import Evidence
from gammabm.models import random
from gammabm.models.compute import jit, map_rows
from gammabm.models.model import Model
from gammabm.models.network import Network
from gammabm.models.random import Key

_INTERVAL_DRAWS = 200
_FEW_WEIGHTS = 128
"""With so few weights a chain converges, and does better than an imputer."""
_THINNING = 4


@dataclass(frozen=True)
class Posterior:
    """Known values come back unchanged. Except in `draws`, a row's result does not depend on the rows around it.

    Gibbs sampling answers where the transform keeps columns apart and no value has a bound. Otherwise the
    Hamiltonian sampler does.
    """

    model: Model
    evidence: Evidence
    key: Key

    def __post_init__(self) -> None:
        self.model.require_rbm("imputation")

    def estimate(self, sweeps: int | None = None) -> np.ndarray:
        """The posterior mean; for gamma units and logarithms, the geometric mean.

        Gibbs sampling averages over `sweeps`. By default a model with an imputer takes none.
        """
        if self.evidence.noise_power is not None:
            return noisy.estimate(self.model.network, self.evidence)
        return self._summary((), sweeps)[0]

    def with_interval(self, coverage: float) -> np.ndarray:
        """The estimate, and the lower and upper ends of the central interval: (3, rows, columns)."""
        if not 0 < coverage < 1:
            raise InputError(f"interval={coverage!r} must be between 0 and 1, such as 0.9")
        return self._summary((0.5 - coverage / 2, 0.5 + coverage / 2), None)

    def draws(self, n_draws: int) -> np.ndarray:
        """Completed tables, as (draws, rows, columns). The draws of different rows are independent."""
        network, values = self.model.network, self.evidence.values
        if not 1 <= n_draws <= sampling.MAX_VALUES // values.size:
            raise InputError(f"n_draws={n_draws!r} must be at least 1, and make at most {sampling.MAX_VALUES:,} values")
        rows = self._open
        keys = particles.position_keys(self.key, len(values))

        def draw(chains: particles.Chains) -> np.ndarray:
            n_rounds = -(-n_draws // particles.N_PARTICLES)
            y = np.concatenate([chains.advance(network, _THINNING * (1 if n else 2)) for n in range(n_rounds)], 1)
            # Neighbouring particles may share a parent, so a few draws are taken from far apart.
            return summaries.shown(network, y[:, np.arange(n_draws) * y.shape[1] // n_draws])

        filled = np.repeat(values[None], n_draws, 0)
        hamiltonian = self._is_hamiltonian
        if (chosen := rows & hamiltonian).any():
            filled[:, chosen] = particles.solve(network, self.evidence.take(chosen), keys[chosen], draw).swapaxes(0, 1)
        if (chosen := rows & ~hamiltonian).any():
            shrinkage, x = imputer.shrinkage(self.model), values[chosen].astype(np.float32)

            def chain(numbers: np.ndarray) -> Array:
                return clamped.draws(network, shrinkage, keys[chosen][numbers], 1, x[numbers])

            for index in range(n_draws):
                keys = particles.position_keys(random.key(*np.asarray(self.key), index), len(values))
                filled[index, chosen] = map_rows(chain, np.arange(len(x)), 128, threads=True)[:, 0]
        return self._consistent(filled)

    def log_marginal(self) -> np.ndarray:
        """log Z + the log density of each row's exact values, with the others integrated out within their bounds."""
        rows = self.evidence.unknown.any(1)
        found = likelihood.unnormalised_log_density(self.model, np.nan_to_num(self.evidence.values, nan=1))
        if rows.any():
            found[rows] = particles.log_marginal(self.model.network, self.evidence.take(rows), self.key)
        return found

    def codes(self) -> np.ndarray:
        """The mean of the hidden units. Without whitening, it is the code of the point estimate."""
        if self.model.network.whitening:
            return self.expectation(_code)
        return self.model.encode(self.estimate().astype(np.float32))

    def expectation(self, function: Callable[[Network, Array], Array]) -> np.ndarray:
        """The posterior mean of a compiled function of warped rows, for each row."""
        network, rows = self.model.network, self.evidence.unknown.any(1)

        def mean(chains: particles.Chains) -> np.ndarray:
            y = np.concatenate([chains.advance(network, 2) for _ in range(2)], 1)
            found = map_rows(partial(function, network), y.reshape(-1, y.shape[-1]))
            return found.reshape(*y.shape[:2], *found.shape[1:]).mean(1)

        known = np.nan_to_num(self.evidence.values, nan=1).astype(float)
        found = map_rows(
            partial(function, network), map_rows(partial(particles.warped, network), known).astype(np.float32)
        )
        if rows.any():
            evidence = self.evidence.take(rows)
            found[rows] = particles.solve(network, evidence, particles.content_keys(self.key, evidence), mean)
        return found

    @property
    def _open(self) -> np.ndarray:
        """The rows with a value to fill in. A zero is a latent value to the model, but a known one to the user."""
        return self._to_fill.any(1)

    @property
    def _to_fill(self) -> np.ndarray:
        limits, bounds = self.model.network.limits, self.evidence.bounds
        return self.evidence.unknown & (np.isinf(bounds) | (False if limits is None else np.asarray(limits) > 0))

    @property
    def _is_hamiltonian(self) -> np.ndarray:
        return np.isfinite(self.evidence.bounds).any(1) | bool(self.model.network.whitening)

    def _summary(self, levels: tuple[float, ...], sweeps: int | None) -> np.ndarray:
        """The estimate and these quantiles: (1 + levels, rows, columns)."""
        network, values, shrinkage = self.model.network, self.evidence.values, imputer.shrinkage(self.model)
        filled, rows, hamiltonian = np.repeat(values[None], 1 + len(levels), 0), self._open, self._is_hamiltonian

        def fill(part: slice, rows: np.ndarray, solve: Callable[[np.ndarray], Any], size: int) -> None:
            if rows.any():
                filled[part, rows] = map_rows(solve, values[rows].astype(np.float32), size, True).swapaxes(0, 1)

        by_imputer = rows & bool(network.whitening and network.params.imputer) & np.isinf(self.evidence.bounds).all(1)
        if (chosen := rows & hamiltonian & (~by_imputer | bool(levels))).any():
            evidence = self.evidence.take(chosen)
            keys, summarise = particles.content_keys(self.key, evidence), partial(summaries.of_chains, network, levels)
            filled[:, chosen] = particles.solve(network, evidence, keys, summarise).swapaxes(0, 1)
        fill(np.s_[:1], by_imputer, partial(imputer.fill, network, shrinkage), 256)
        if sweeps is None:
            n_weights = network.architecture.n_weights(network.n_columns)
            chained = network.params.imputer is None or n_weights <= _FEW_WEIGHTS
            sweeps = min(max(2**20 // n_weights, 100), 2000) if chained else 0
        fill(np.s_[:1], rows & ~hamiltonian, partial(clamped.estimate, network, shrinkage, self.key, sweeps), 256)
        if levels:
            draw = partial(clamped.draws, network, shrinkage, np.tile(self.key, (128, 1)), _INTERVAL_DRAWS)
            fill(np.s_[1:], rows & ~hamiltonian, lambda x: np.quantile(draw(x), levels, 1).swapaxes(0, 1), 128)
        return self._consistent(filled)

    def _consistent(self, filled: np.ndarray) -> np.ndarray:
        """With known values as they were given, and no value rounded up to its bound."""
        if self.evidence.upper is not None:
            filled = np.minimum(filled, (self.evidence.upper * (1 - 2e-7)).astype(filled.dtype))
        return np.where(self._to_fill, filled, np.nan_to_num(self.evidence.values, nan=0))


@jit
def _code(network: Network, y: Array) -> Array:
    return network.architecture.encode(network.params.main, network.from_warped.forward(y))
