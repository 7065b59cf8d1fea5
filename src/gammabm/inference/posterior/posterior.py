"""The one entry point of conditional inference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference import likelihood, sampling
from gammabm.inference.posterior.evidence import Evidence, NoisyEvidence
from gammabm.inference.posterior.particles import ParticleSampler
from gammabm.inference.posterior.solvers import Chooser, Solver, choose_solvers
from gammabm.models.model import Model, Network
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key


@dataclass(frozen=True)
class Posterior:
    """The distribution of the true rows under a model, given evidence. Exact values come back unchanged."""

    model: Model
    evidence: Evidence | NoisyEvidence
    key: Key
    choose: Chooser = choose_solvers

    def __post_init__(self) -> None:
        self.model.require_rbm("imputation")

    def estimate(self) -> np.ndarray:
        """The posterior mean. For gamma units and for logarithms, it is the geometric mean."""
        return self._solve(1, lambda solver, part: solver.summary(part, self.key, ()))[0]

    def with_interval(self, coverage: float) -> np.ndarray:
        """The estimate, and the lower and upper ends of the central interval, as (3, rows, columns)."""
        if not 0 < coverage < 1:
            raise InputError(f"interval={coverage!r} must be between 0 and 1, such as 0.9")
        levels = 0.5 - coverage / 2, 0.5 + coverage / 2
        return self._solve(3, lambda solver, part: solver.summary(part, self.key, levels))

    def draws(self, n_draws: int) -> np.ndarray:
        """Completed copies of the rows, as (draws, rows, columns)."""
        check_n_draws(n_draws, self.evidence.values.size)
        return self._solve(n_draws, lambda solver, part: solver.draws(part, self.key, n_draws))

    def codes(self) -> np.ndarray:
        """The mean of the hidden units. If the transform keeps columns apart, it is the code of the estimate."""
        if self.model.network.transform.keeps_columns_apart:
            return self.model.encode(self.estimate().astype(np.float32))
        return self.expectation(_code)

    def log_marginal(self, n_runs: int | None = None) -> np.ndarray:
        """log Z + the log density of each row's exact values, with the others integrated out within their bounds."""
        evidence = self._bounds("a marginal density")
        found = likelihood.unnormalised_log_density(self.model, np.nan_to_num(evidence.values, nan=1))
        rows = evidence.incomplete
        if rows.any():
            found[rows] = ParticleSampler(self.model.network).log_marginal(evidence.take(rows), self.key, n_runs)
        return found

    def expectation(self, function: Callable[[Network, Array], Array]) -> np.ndarray:
        """The posterior mean of a compiled function of warped rows, for each row."""
        return ParticleSampler(self.model.network).expectation(self._bounds("an expectation"), self.key, function)

    def reduce(self, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """A result for each row, from a `function` of the rows' estimates and of their (rows, draws, columns)."""
        network = self.model.network
        sampler = ParticleSampler(network)

        def of_warped(y: np.ndarray) -> np.ndarray:
            return function(sampler.shown(network.transform.average(y)), sampler.shown(y))

        return sampler.reduce(self._bounds("a function of draws"), self.key, of_warped)

    def _solve(self, n_tables: int, ask: Callable[[Solver, Evidence | NoisyEvidence], np.ndarray]) -> np.ndarray:
        """Put one question to the solver of each group of rows, and join the answers."""
        filled = np.repeat(self.evidence.values[None], n_tables, 0)
        for solver, rows in self.choose(self.model.network, self.evidence):
            if rows.any():
                where = slice(None) if rows.all() else rows  # a slice copies nothing
                part = self.evidence.take(where)
                filled[:, where] = part.enforce(ask(solver, part).astype(filled.dtype, copy=False))
        return filled

    def _bounds(self, purpose: str) -> Evidence:
        if isinstance(self.evidence, NoisyEvidence):
            raise InputError(f"{purpose} needs evidence of bounds, and cannot be computed from noisy values")
        return self.evidence


def check_n_draws(n_draws: int, n_cells: int) -> None:
    if not 1 <= n_draws <= sampling.MAX_VALUES // n_cells:
        raise InputError(f"n_draws={n_draws!r} must be at least 1, and make at most {sampling.MAX_VALUES:,} values")


@jit
def _code(network: Network, y: Array) -> Array:
    return network.architecture.encode(network.params.main, network.transform.mixing.forward(y))
