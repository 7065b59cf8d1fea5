"""The solver for any bounds and any transform. It runs the Hamiltonian sampler over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS, Conditional
from gammabm.inference.posterior import hamiltonian, keys
from gammabm.inference.posterior.evidence import Evidence
from gammabm.inference.posterior.guide import Guide
from gammabm.inference.posterior.hamiltonian import Particles
from gammabm.models.model import Network
from gammabm.models.transforms import ModelTransform
from gammabm.models.transforms.base import log_slopes
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key
from gammabm.runtime.threads import in_threads

_N_PARTICLES = 32
_N_ANNEALING = 16
_THINNING = 4
_FIRST_STEP_SIZE = 0.5


@dataclass
class Chains:
    """The particles of one block of rows. They can go on under a network with other parameters."""

    guide: Guide
    keys: np.ndarray
    particles: Particles
    position: int = 0

    @classmethod
    def start(cls, network: Network, evidence: Evidence, row_keys: np.ndarray, n_particles: int) -> Self:
        """A short block is filled up with copies of its rows, so that all blocks share their compiled code."""
        if network.n_columns > MAX_COVARIANCE_COLUMNS:
            raise InputError(f"gaps and limits can be integrated out for at most {MAX_COVARIANCE_COLUMNS:,} columns")
        size = _block_size(network, n_particles)
        guide = Guide.of(_warped_conditional(network.transform, evidence, size))
        rows = np.arange(size) % len(row_keys)
        normal: Any = np.zeros((size, n_particles, network.n_columns), np.float32)
        log_weight: Any = np.zeros((size, n_particles), np.float32)
        step_size: Any = np.full(size, _FIRST_STEP_SIZE, np.float32)
        return cls(Guide._make(part[rows] for part in guide), row_keys[rows], Particles(normal, log_weight, step_size))

    def advance(self, network: Network, count: int) -> np.ndarray:
        """Warped rows after `count` more steps, as (rows, particles, columns). The first call anneals before those."""
        if self.position == 0:
            count += _N_ANNEALING + 1
        self.particles, y = hamiltonian.advance(
            network, self.guide, self.keys, self.particles, self.position, count, _N_ANNEALING
        )
        self.position += count
        return np.asarray(y)


@dataclass(frozen=True)
class ParticleSampler:
    network: Network

    def summary(self, evidence: Evidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        n_rounds = min(max(128 // self.network.n_columns, 8), 32)  # narrow tables can afford more

        def summarise(chains: Chains) -> np.ndarray:
            y = self._rounds(chains, [2] + [1] * (n_rounds - 1))
            estimate = self.network.transform.average(y)
            quantiles = list(np.quantile(y, levels, 1)) if levels else []
            return self._shown(np.stack([estimate, *quantiles], 1))

        return self._solve(evidence, keys.by_content(key, evidence.values), summarise).swapaxes(0, 1)

    def draws(self, evidence: Evidence, key: Key, n_draws: int) -> np.ndarray:
        n_rounds = -(-n_draws // _N_PARTICLES)

        def draw(chains: Chains) -> np.ndarray:
            y = self._rounds(chains, [2 * _THINNING] + [_THINNING] * (n_rounds - 1))
            # Neighbouring particles may share a parent, so a few draws are taken from far apart.
            return self._shown(y[:, np.arange(n_draws) * y.shape[1] // n_draws])

        return self._solve(evidence, keys.by_position(key, len(evidence.values)), draw).swapaxes(0, 1)

    def log_marginal(self, evidence: Evidence, key: Key, n_runs: int | None) -> np.ndarray:
        """log Z + the log density of each row's exact values, times the probability that the others are in bounds.

        It averages `n_runs` of annealing. By default a narrow table gets more of them, since each costs less.
        """
        count = n_runs or min(max(32 // self.network.n_columns, 1), 12)

        def log_weight(chains: Chains) -> np.ndarray:
            found = []
            for index in range(count):
                run = replace(chains, keys=chains.keys + np.uint32(index))
                run.advance(self.network, 0)
                found.append(np.asarray(run.particles.log_weight, float)[:, 0])
            return np.logaddexp.reduce(found) - np.log(count)

        of_warped = self._solve(evidence, keys.by_content(key, evidence.values), log_weight)
        slopes = map_rows(partial(_log_slopes, self.network.transform), _stand_ins(evidence.values))
        return of_warped + np.where(evidence.unknown, 0, slopes).sum(1)

    def expectation(self, evidence: Evidence, key: Key, function: Callable[[Network, Array], Array]) -> np.ndarray:
        """The posterior mean of a compiled function of warped rows. Complete rows are allowed, and need no sampling."""
        apply = partial(map_rows, partial(function, self.network))

        def mean(chains: Chains) -> np.ndarray:
            y = self._rounds(chains, [2, 2])
            found = apply(y.reshape(-1, y.shape[-1]))
            return found.reshape(*y.shape[:2], *found.shape[1:]).mean(1)

        y = map_rows(partial(_warped, self.network.transform), _stand_ins(evidence.values))
        found = apply(y.astype(np.float32))
        rows = evidence.incomplete
        if rows.any():
            part = evidence.take(rows)
            found[rows] = self._solve(part, keys.by_content(key, part.values), mean)
        return found

    def _solve(self, evidence: Evidence, row_keys: np.ndarray, result: Callable[[Chains], np.ndarray]) -> np.ndarray:
        """The `result` of the chains of every block, joined along the rows."""

        def run(rows: slice) -> np.ndarray:
            chains = Chains.start(self.network, evidence.take(rows), row_keys[rows], _N_PARTICLES)
            return result(chains)[: rows.stop - rows.start]

        return np.concatenate(list(in_threads(run, blocks(self.network, len(row_keys), _N_PARTICLES))))

    def _rounds(self, chains: Chains, lengths: list[int]) -> np.ndarray:
        """The particles at the end of rounds of these lengths, as (rows, rounds × particles, columns)."""
        return np.concatenate([chains.advance(self.network, length) for length in lengths], 1)

    def _shown(self, y: np.ndarray) -> np.ndarray:
        """Warped rows in the user's units, with a zero for each latent value below 0."""
        x = unwarped(self.network.transform, y)
        return x if self.network.architecture.domain == "real" else np.maximum(x, 0)


def blocks(network: Network, n_rows: int, n_particles: int) -> list[slice]:
    size = _block_size(network, n_particles)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def unwarped(transform: ModelTransform, y: np.ndarray) -> np.ndarray:
    """Warped rows, with any leading axes, in the user's units. Latent values below 0 stay as they are."""
    rows = y.reshape(-1, y.shape[-1]).astype(np.float32)
    return map_rows(partial(_unwarped, transform), rows).reshape(y.shape)


def _block_size(network: Network, n_particles: int) -> int:
    """The rows of a block, which keep its arrays in the cache and its covariance matrices in a few megabytes."""
    return max(1, min(1024 // n_particles, 2**20 // network.n_columns**2))


def _warped_conditional(transform: ModelTransform, evidence: Evidence, block_size: int) -> Conditional:
    """The evidence between the two halves of the transform, where rows are roughly Gaussian."""

    def warped(x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_warped, transform), _stand_ins(x), block_size)

    low, high = warped(evidence.lower), warped(evidence.upper)
    unknown = evidence.unknown
    lower = np.where(unknown & (evidence.lower > transform.lowest_values()), low, -np.inf)
    upper = np.where(unknown & np.isfinite(evidence.upper), high, np.inf)
    return Conditional(transform.warped_precision(), high, unknown, lower, upper)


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
