"""Runs the Hamiltonian sampler over the rows of a table, in blocks of one shape."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.inference import hamiltonian, laplace
from gammabm.inference.evidence import Evidence
from gammabm.inference.hamiltonian import Particles
from gammabm.models.compute import in_threads, jit, map_rows
from gammabm.models.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.network import Network
from gammabm.models.random import Key
from gammabm.models.whitening import log_slopes

N_PARTICLES, N_ANNEALING = 32, 16


@dataclass
class Chains:
    """The particles of one block of rows. They can go on under a network with other parameters."""

    guide: laplace.Guide
    keys: np.ndarray
    particles: Particles
    position: int = 0

    @classmethod
    def start(cls, network: Network, evidence: Evidence, keys: np.ndarray, n_particles: int) -> Self:
        """A short block is filled up with copies of its rows, so that all blocks share their compiled code."""
        if network.n_columns > MAX_COVARIANCE_COLUMNS:
            raise InputError(f"gaps and limits can be integrated out for at most {MAX_COVARIANCE_COLUMNS:,} columns")
        size, bounded = block_size(network, n_particles), np.isfinite(evidence.bounds)
        known = np.where(bounded, evidence.bounds, np.nan_to_num(evidence.values, nan=1))
        y = map_rows(partial(warped, network), known, size)
        matrix = np.asarray(network.whitening.matrix, float) if network.whitening else np.eye(network.n_columns)
        guide = laplace.fit(matrix @ matrix.T, np.where(evidence.unknown, np.nan, y), np.where(bounded, y, np.inf))
        rows, shape = np.arange(size) % len(y), (size, n_particles, network.n_columns)
        particles = Particles._make(np.full(shape[:n], value, np.float32) for n, value in ((3, 0), (2, 0), (1, 0.5)))
        return cls(laplace.Guide._make(part[rows] for part in guide), keys[rows], particles)

    def advance(self, network: Network, count: int) -> np.ndarray:
        """Warped rows after `count` more steps: (rows, particles, columns). The first call anneals before those."""
        count += 0 if self.position else N_ANNEALING + 1
        self.particles, y = hamiltonian.advance(
            network, self.guide, self.keys, self.particles, self.position, count, N_ANNEALING
        )
        self.position += count
        return np.asarray(y)


def block_size(network: Network, n_particles: int) -> int:
    """The rows of a block, which keep its arrays in the cache and its covariance matrices in a few megabytes."""
    return max(1, min(1024 // n_particles, 2**20 // network.n_columns**2))


def blocks(network: Network, n_rows: int, n_particles: int) -> list[slice]:
    size = block_size(network, n_particles)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def solve(network: Network, evidence: Evidence, keys: np.ndarray, result: Callable[[Chains], np.ndarray]) -> np.ndarray:
    """The `result` of the chains of every block, joined along the rows."""

    def run(rows: slice) -> np.ndarray:
        return result(Chains.start(network, evidence.take(rows), keys[rows], N_PARTICLES))[: rows.stop - rows.start]

    return np.concatenate(list(in_threads(run, blocks(network, len(keys), N_PARTICLES))))


def log_marginal(network: Network, evidence: Evidence, key: Key, n_runs: int | None = None) -> np.ndarray:
    """log Z + the log density of each row's exact values, times the probability that the others are in bounds.

    It averages `n_runs` of annealing. By default a narrow table gets more, since each costs less.
    """
    count = n_runs or min(max(32 // network.n_columns, 1), 12)

    def weight(chains: Chains) -> np.ndarray:
        runs = [replace(chains, keys=chains.keys + np.uint32(index)) for index in range(count)]
        for run in runs:
            run.advance(network, 0)
        return np.logaddexp.reduce([np.asarray(run.particles.log_weight, float)[:, 0] for run in runs]) - np.log(count)

    slopes = map_rows(partial(_log_slopes, network), np.nan_to_num(evidence.values, nan=1).astype(float))
    return solve(network, evidence, content_keys(key, evidence), weight) + np.where(evidence.unknown, 0, slopes).sum(1)


def position_keys(key: Key, n_rows: int) -> np.ndarray:
    """A key for each row, so that equal rows get independent draws."""
    return np.random.default_rng(np.asarray(key)).integers(2**32, size=(n_rows, 2), dtype=np.uint32)


def content_keys(key: Key, evidence: Evidence) -> np.ndarray:
    """A key for each row that is a hash of its values, so that its result does not depend on the rows around it."""
    words = np.nan_to_num(evidence.values, nan=-1).astype(np.float32, order="C").view(np.uint32)
    return words @ (position_keys(key, words.shape[1]) | 1) + np.asarray(key)


@partial(jit, float64=True)
def warped(network: Network, x: Array) -> Array:
    return network.warp.forward(x)


@partial(jit, float64=True)
def _log_slopes(network: Network, x: Array) -> Array:
    return log_slopes(network.warp.forward, x)
