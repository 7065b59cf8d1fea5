"""The filler as a solver of the posterior."""

from dataclasses import dataclass, replace
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.filling.model import Filler
from gammabm.inference.posterior import Evidence, Posterior, Solver, choose_solvers
from gammabm.inference.posterior.clamped import ClampedGibbs
from gammabm.inference.posterior.solvers import Assignment
from gammabm.models.model import Model, Network
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key

_SOLVER_STEPS = 12
_HALF_TRUSTED_AT = 500
"""The rows or updates at which the learned correction counts half. With few, it is overfitted or undertrained."""
_FEW_WEIGHTS = 128
"""With so few weights a Gibbs chain converges, and its estimate is better than the filler's."""


def posterior(model: Model, filler: Filler | None, evidence: Evidence, key: Key) -> Posterior:
    """The posterior under `model`. A filler that was trained beside it estimates the rows that have only gaps."""
    if filler is None:
        return Posterior(model, evidence, key)
    experience = min(model.n_rows, model.n_steps)
    trust = experience / (experience + _HALF_TRUSTED_AT)

    def choose(network: Network, evidence: Evidence) -> Assignment:
        censored = evidence.censored.any(1)
        assignment: Assignment = []
        for solver, rows in choose_solvers(network, evidence):
            assignment.append((solver, rows & censored))
            assignment.append((FillerFirst(filler, trust, solver), rows & ~censored))
        return assignment

    return Posterior(model, evidence, key, choose)


@dataclass(frozen=True)
class FillerFirst:
    """Takes the estimate from the filler, and intervals and draws from a sampler that may start at that estimate."""

    filler: Filler
    trust: float
    sampler: Solver

    def summary(self, evidence: Evidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        guess = self._fill(evidence)
        chain_is_better = isinstance(self.sampler, ClampedGibbs) and self.sampler.network.n_weights <= _FEW_WEIGHTS
        if not levels and not chain_is_better:
            return guess[None]
        found = self.sampler.summary(replace(evidence, guess=guess), key, levels)
        if not chain_is_better:
            found[0] = guess
        return found

    def draws(self, evidence: Evidence, key: Key, n_draws: int) -> np.ndarray:
        return self.sampler.draws(replace(evidence, guess=self._fill(evidence)), key, n_draws)

    def _fill(self, evidence: Evidence) -> np.ndarray:
        return map_rows(partial(_fill, self.filler, self.trust), evidence.values.astype(np.float32), 256, threads=True)


@jit
def _fill(filler: Filler, trust: float, x: Array) -> Array:
    z_scores = filler.z_scores(filler.scaling.forward(x), jnp.isnan(x), _SOLVER_STEPS, trust)
    return filler.scaling.warp.inverse(z_scores)
