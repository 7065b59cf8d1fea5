"""The solver for any bounds and any transform.

Each row gets the cheapest method that reaches a set effective sample size: importance sampling from its guide, then
eight times as much of that, and then the annealed Hamiltonian sampler.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS, Conditional
from gammabm.inference.posterior import hamiltonian, importance, keys
from gammabm.inference.posterior.evidence import Evidence
from gammabm.inference.posterior.guide import Guide
from gammabm.inference.posterior.hamiltonian import Particles
from gammabm.inference.posterior.importance import Weighted
from gammabm.models.model import Network
from gammabm.models.transforms import ModelTransform
from gammabm.models.transforms.base import HUGE, log_slopes
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key
from gammabm.runtime.threads import in_threads

_ROUNDS = 1, 8
_LEAST_EFFECTIVE_SIZE = 40
"""With this many, the error of the sampler adds about one percent to that of an estimate, or less."""
_N_PARTICLES, _FEW_PARTICLES = 32, 4
"""The second number is for up to that many draws of a row."""
_N_ANNEALING = 16
_THINNING = 4
_N_SUMMARY_ROUNDS = 8
_FIRST_STEP_SIZE = 0.5
_BATCH_VALUES, _BATCH_COVARIANCES = 2**12, 2**21
"""The most cells, and entries of covariance matrices, of the rows that one thread solves at a time."""


@dataclass
class Chains:
    """The particles of one block of rows. They can go on under a network with other parameters."""

    guide: Guide
    keys: np.ndarray
    particles: Particles
    n_annealing: int
    position: int = 0

    @classmethod
    def start(cls, guide: Guide, row_keys: np.ndarray, n_particles: int, n_annealing: int = _N_ANNEALING) -> Self:
        """A short block is filled up with copies of its rows, so that all blocks share their compiled code."""
        n_columns = guide.centre.shape[1]
        size = _block_size(n_columns, n_particles)
        rows = np.arange(size) % len(row_keys)
        normal: Any = np.zeros((size, n_particles, n_columns), np.float32)
        log_weight: Any = np.zeros((size, n_particles), np.float32)
        step_size: Any = np.full(size, _FIRST_STEP_SIZE, np.float32)
        return cls(guide.take(rows), row_keys[rows], Particles(normal, log_weight, step_size), n_annealing)

    def advance(self, network: Network, count: int) -> np.ndarray:
        """Warped rows after `count` more steps, as (rows, particles, columns). The first call anneals before those."""
        if self.position == 0:
            count += self.n_annealing + 1
        self.particles, y = hamiltonian.advance(
            network, self.guide, self.keys, self.particles, self.position, count, self.n_annealing
        )
        self.position += count
        return np.asarray(y)


@dataclass(frozen=True)
class ParticleSampler:
    network: Network

    def summary(self, evidence: Evidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        def summarise(y: np.ndarray) -> np.ndarray:
            estimate = self.network.transform.average(y)
            quantiles = list(np.quantile(y, levels, 1, method="weibull")) if levels else []
            return self.shown(np.stack([estimate, *quantiles], 1))

        return self.reduce(evidence, key, summarise).swapaxes(0, 1)

    def reduce(self, evidence: Evidence, key: Key, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A result for each row, from a `function` of warped draws, which are (rows, draws, columns)."""

        def of_weighted(weighted: Weighted, row_keys: np.ndarray) -> np.ndarray:
            return function(weighted.resampled(importance.N_DRAWS, keys.as_uniform(row_keys)))

        def of_chains(chains: Chains) -> np.ndarray:
            return function(self._rounds(chains, [2] + [1] * (_N_SUMMARY_ROUNDS - 1)))

        return self._solve(evidence, _content_keys(key, evidence), of_weighted, of_chains)

    def draws(self, evidence: Evidence, key: Key, n_draws: int) -> np.ndarray:
        n_particles = _FEW_PARTICLES if n_draws <= _FEW_PARTICLES else _N_PARTICLES
        n_rounds = -(-n_draws // n_particles)

        def of_weighted(weighted: Weighted, row_keys: np.ndarray) -> np.ndarray:
            y = weighted.resampled(n_draws, keys.as_uniform(row_keys))
            return self.shown(keys.shuffled(y, row_keys))

        def of_chains(chains: Chains) -> np.ndarray:
            y = self._rounds(chains, [2 * _THINNING] + [_THINNING] * (n_rounds - 1))
            # Neighbouring particles may share a parent, so a few draws are taken from far apart.
            return self.shown(y[:, np.arange(n_draws) * y.shape[1] // n_draws])

        row_keys = keys.by_position(key, len(evidence.values))
        least_size = max(_LEAST_EFFECTIVE_SIZE, 2 * n_draws)  # so that a row's draws are seldom copies
        return self._solve(evidence, row_keys, of_weighted, of_chains, least_size, n_particles).swapaxes(0, 1)

    def log_marginal(self, evidence: Evidence, key: Key, n_runs: int | None) -> np.ndarray:
        """log Z + the log density of each row's exact values, times the probability that the others are in bounds.

        It averages `n_runs` of annealing. By default a narrow table gets more of them, since each costs less.
        """
        count = n_runs or min(max(32 // self.network.n_columns, 1), 12)

        def of_chains(chains: Chains) -> np.ndarray:
            found = []
            for index in range(count):
                run = replace(chains, keys=chains.keys + np.uint32(index))
                run.advance(self.network, 0)
                found.append(np.asarray(run.particles.log_weight, float)[:, 0])
            return np.logaddexp.reduce(found) - np.log(count)

        row_keys = _content_keys(key, evidence)
        of_warped = self._solve(evidence, row_keys, lambda weighted, _: weighted.log_mean(), of_chains)
        slopes = map_rows(partial(_log_slopes, self.network.transform), _stand_ins(evidence.values))
        return of_warped + np.where(evidence.unknown, 0, slopes).sum(1)

    def expectation(self, evidence: Evidence, key: Key, function: Callable[[Network, Array], Array]) -> np.ndarray:
        """The posterior mean of a compiled function of warped rows. Complete rows are allowed, and need no sampling."""
        apply = partial(map_rows, partial(function, self.network))

        def mean(y: np.ndarray) -> np.ndarray:
            found = apply(y.reshape(-1, y.shape[-1]))
            return found.reshape(*y.shape[:2], *found.shape[1:]).mean(1)

        y = map_rows(partial(_warped, self.network.transform), _stand_ins(evidence.values))
        found = apply(y.astype(np.float32))
        rows = evidence.incomplete
        if rows.any():
            found[rows] = self.reduce(evidence.take(rows), key, mean)
        return found

    def shown(self, y: np.ndarray) -> np.ndarray:
        """Warped rows in the user's units, with a zero for each latent value below 0."""
        x = unwarped(self.network.transform, y)
        return x if self.network.architecture.domain == "real" else np.maximum(x, 0)

    def _solve(
        self,
        evidence: Evidence,
        row_keys: np.ndarray,
        of_weighted: Callable[[Weighted, np.ndarray], np.ndarray],
        of_chains: Callable[[Chains], np.ndarray],
        least_size: int = _LEAST_EFFECTIVE_SIZE,
        n_particles: int = _N_PARTICLES,
    ) -> np.ndarray:
        """For each row, the result of its importance sample if that is large enough, or else that of its chains."""
        network = self.network

        def solve_batch(batch: slice) -> np.ndarray:
            guide, own_keys = guide_of(network, evidence.take(batch)), row_keys[batch]
            pending = np.arange(len(own_keys))
            solved, results = [], []
            for n_rounds in _ROUNDS:
                if len(pending) and n_rounds * importance.N_DRAWS > least_size:
                    weighted = importance.draw(network, guide.take(pending), own_keys[pending], n_rounds)
                    is_enough = weighted.effective_size() >= least_size
                    if is_enough.any():
                        solved.append(pending[is_enough])
                        results.append(of_weighted(weighted.take(is_enough), own_keys[solved[-1]]))
                    pending = pending[~is_enough]
            for block in blocks(network.n_columns, len(pending), n_particles):
                rows = pending[block]
                solved.append(rows)
                results.append(of_chains(Chains.start(guide.take(rows), own_keys[rows], n_particles))[: len(rows)])
            return np.concatenate(results)[np.concatenate(solved).argsort()]

        size = max(1, min(_BATCH_VALUES // network.n_columns, _BATCH_COVARIANCES // network.n_columns**2))
        batches = (slice(start, start + size) for start in range(0, len(row_keys), size))
        return np.concatenate(list(in_threads(solve_batch, batches)))

    def _rounds(self, chains: Chains, lengths: list[int]) -> np.ndarray:
        """The particles at the end of rounds of these lengths, as (rows, rounds × particles, columns)."""
        return np.concatenate([chains.advance(self.network, length) for length in lengths], 1)


def guide_of(network: Network, evidence: Evidence) -> Guide:
    if network.n_columns > MAX_COVARIANCE_COLUMNS:
        raise InputError(f"gaps and limits can be integrated out for at most {MAX_COVARIANCE_COLUMNS:,} columns")
    return Guide.of(_warped_conditional(network.transform, evidence))


def blocks(n_columns: int, n_rows: int, n_particles: int) -> list[slice]:
    """The rows that share one `Chains`."""
    size = _block_size(n_columns, n_particles)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def unwarped(transform: ModelTransform, y: np.ndarray) -> np.ndarray:
    """Warped rows, with any leading axes, in the user's units. Latent values below 0 stay as they are."""
    rows = y.reshape(-1, y.shape[-1]).astype(np.float32)
    return map_rows(partial(_unwarped, transform), rows, max(1, 2**14 // y.shape[-1])).reshape(y.shape)


def _block_size(n_columns: int, n_particles: int) -> int:
    """The rows of a block, which keep its arrays in the cache and its covariance matrices in a few megabytes."""
    return max(1, min(512 // n_particles, 2**20 // n_columns**2))


def _warped_conditional(transform: ModelTransform, evidence: Evidence) -> Conditional:
    """The evidence between the two halves of the transform, where rows are roughly Gaussian."""

    def warped(x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_warped, transform), _stand_ins(x))

    low, high = warped(evidence.lower), warped(evidence.upper)
    unknown = evidence.unknown
    lower = np.where(unknown & (evidence.lower > transform.lowest_values()), low, -np.inf)
    upper = np.where(unknown & np.isfinite(evidence.upper), high, np.inf)
    return Conditional(transform.warped_precision(), high, unknown, lower, upper)


def _content_keys(key: Key, evidence: Evidence) -> np.ndarray:
    return keys.by_content(key, np.hstack([evidence.lower, evidence.upper]).clip(-HUGE, HUGE))


def _stand_ins(x: np.ndarray) -> np.ndarray:
    """`x` in float64, with a harmless number wherever it has no finite value."""
    return np.where(np.isfinite(x), x, 1).astype(float)


@partial(jit, float64=True)
def _warped(transform: ModelTransform, x: Array) -> Array:
    return transform.warp.forward(x)


@jit
def _unwarped(transform: ModelTransform, y: Array) -> Array:
    return transform.warp.inverse(y)


@partial(jit, float64=True)
def _log_slopes(transform: ModelTransform, x: Array) -> Array:
    return log_slopes(transform.warp.forward, x)
