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
from gammabm.models.compute import jit, map_rows
from gammabm.models.model import Model
from gammabm.models.network import Network
from gammabm.models.random import Key

_INTERVAL_DRAWS = 200
_FEW_WEIGHTS = 128
"""With so few weights a chain converges, and does better than an imputer."""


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
        filled, (by_gibbs, by_particles) = np.repeat(values[None], n_draws, 0), self._solvers
        if by_particles.any():
            keys = particles.position_keys(self.key, int(by_particles.sum()))
            draw = partial(summaries.draws, network, n_draws)
            filled[:, by_particles] = particles.solve(network, self.evidence.take(by_particles), keys, draw).swapaxes(
                0, 1
            )
        if by_gibbs.any():  # each draw of each row ends a chain of its own
            x, shrinkage = values[by_gibbs].astype(np.float32), imputer.shrinkage(self.model)
            keys = particles.position_keys(self.key, n_draws * len(x))

            def chains(numbers: np.ndarray) -> Array:
                return clamped.draws(network, shrinkage, keys[numbers], 1, x[numbers % len(x)])

            filled[:, by_gibbs] = map_rows(chains, np.arange(len(keys)), 128, threads=True).reshape(n_draws, *x.shape)
        return self._consistent(filled)

    def log_marginal(self, n_runs: int | None = None) -> np.ndarray:
        """log Z + the log density of each row's exact values, with the others integrated out within their bounds."""
        rows = self.evidence.incomplete
        found = likelihood.unnormalised_log_density(self.model, np.nan_to_num(self.evidence.values, nan=1))
        if rows.any():
            found[rows] = particles.log_marginal(self.model.network, self.evidence.take(rows), self.key, n_runs)
        return found

    def codes(self) -> np.ndarray:
        """The mean of the hidden units. Without whitening, it is the code of the point estimate."""
        if self.model.network.whitening:
            return self.expectation(_code)
        return self.model.encode(self.estimate().astype(np.float32))

    def expectation(self, function: Callable[[Network, Array], Array]) -> np.ndarray:
        """The posterior mean of a compiled function of warped rows, for each row."""
        network, rows = self.model.network, self.evidence.incomplete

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
    def _to_fill(self) -> np.ndarray:
        """The gaps and the values below a limit. A zero is a latent value to the model, but a known one to the user."""
        limits, bounds = self.model.network.limits, self.evidence.bounds
        return self.evidence.unknown & (np.isinf(bounds) | (False if limits is None else np.asarray(limits) > 0))

    @property
    def _solvers(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that Gibbs sampling fills in, and those that need the Hamiltonian sampler."""
        rows = np.asarray(self._to_fill.any(1))
        mixed = rows & (np.isfinite(self.evidence.bounds).any(1) | bool(self.model.network.whitening))
        return rows & ~mixed, mixed

    def _summary(self, levels: tuple[float, ...], sweeps: int | None) -> np.ndarray:
        """The estimate and these quantiles: (1 + levels, rows, columns)."""
        network, values, shrinkage = self.model.network, self.evidence.values, imputer.shrinkage(self.model)
        filled, (by_gibbs, by_particles) = np.repeat(values[None], 1 + len(levels), 0), self._solvers

        def fill(part: slice, rows: np.ndarray, solve: Callable[[np.ndarray], Any], size: int) -> None:
            if rows.any():
                filled[part, rows] = map_rows(solve, values[rows].astype(np.float32), size, True).swapaxes(0, 1)

        by_imputer = by_particles & bool(network.params.imputer) & np.isinf(self.evidence.bounds).all(1)
        if (rows := by_particles if levels else by_particles & ~by_imputer).any():
            evidence = self.evidence.take(rows)
            keys, summarise = particles.content_keys(self.key, evidence), partial(summaries.summary, network, levels)
            filled[:, rows] = particles.solve(network, evidence, keys, summarise).swapaxes(0, 1)
        fill(np.s_[:1], by_imputer, partial(imputer.fill, network, shrinkage), 256)
        if sweeps is None:
            n_weights = network.architecture.n_weights(network.n_columns)
            chained = network.params.imputer is None or n_weights <= _FEW_WEIGHTS
            sweeps = min(max(2**20 // n_weights, 100), 2000) if chained else 0
        fill(np.s_[:1], by_gibbs, partial(clamped.estimate, network, shrinkage, self.key, sweeps), 256)
        if levels:
            draw = partial(clamped.draws, network, shrinkage, self.key, _INTERVAL_DRAWS)
            fill(np.s_[1:], by_gibbs, lambda x: np.quantile(draw(x), levels, 1).swapaxes(0, 1), 128)
        return self._consistent(filled)

    def _consistent(self, filled: np.ndarray) -> np.ndarray:
        """With known values as they were given, and no value rounded up to its bound."""
        if self.evidence.upper is not None:
            filled = np.minimum(filled, (self.evidence.upper * (1 - 2e-7)).astype(filled.dtype))
        return np.where(self._to_fill, filled, np.nan_to_num(self.evidence.values, nan=0))


@jit
def _code(network: Network, y: Array) -> Array:
    return network.architecture.encode(network.params.main, network.from_warped.forward(y))
