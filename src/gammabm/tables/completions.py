"""The E-step of Monte Carlo EM, which draws the unknown values of a table from the current model."""

from itertools import cycle, islice

import numpy as np

from gammabm.inference.posterior import Evidence, keys, particles
from gammabm.models.model import Network
from gammabm.runtime import random
from gammabm.runtime.threads import in_threads

_N_CHAINS = 32, 4, 1
"""Each incomplete row gets the most of these that one round has room for. A short table with few chains would learn
their draws by heart."""
_STEPS = 2
"""The steps that the chains take between two rounds of training."""
_N_ANNEALING = 4
"""A new network is close to the Gaussian that the chains start from."""
_CHAINS_A_ROUND = 4096
_KEPT_VALUES = 2**26
"""The size of the covariance matrices of the chains that are kept. Later blocks are annealed afresh each time."""


class Completions:
    """Persistent chains over the unknown values of a table, under a whitened model."""

    def __init__(self, network: Network, evidence: Evidence, seed: int) -> None:
        self._values = evidence.values.astype(np.float32)
        self._incomplete = evidence.incomplete
        self._evidence = evidence.take(self._incomplete)
        count = int(self._incomplete.sum())
        self._keys = keys.by_position(random.key(seed), count)
        self._n_chains = next((n for n in _N_CHAINS if n * len(self._values) <= _CHAINS_A_ROUND), 1)
        self._drawn = np.empty((count, self._n_chains, network.n_columns), np.float32)
        self._chains: dict[int, particles.Chains] = {}
        self._blocks = particles.blocks(network.n_columns, count, self._n_chains)
        self._turns = cycle(self._blocks)
        self._due = self._blocks

    def draw(self, network: Network) -> np.ndarray:
        """(rows, draws, columns) in the user's units, with latent values below 0 in place of zeros.

        The first call draws all rows. In a long table each later call draws a share of them in turn (incremental EM).
        """
        if not self._blocks:
            return self._values[:, None]
        advanced = in_threads(lambda rows: self._advance(network, rows), self._due)
        for rows, y in zip(self._due, advanced, strict=True):
            self._drawn[rows] = particles.unwarped(network.transform, y)
        n_blocks = -(-_CHAINS_A_ROUND // (self._n_chains * self._blocks[0].stop))
        self._due = list(islice(self._turns, min(n_blocks, len(self._blocks))))

        completed = self._values[:, None].repeat(self._n_chains, 1)
        unknown = self._evidence.unknown[:, None]
        completed[self._incomplete] = np.where(unknown, self._drawn, completed[self._incomplete])
        return completed

    def _advance(self, network: Network, rows: slice) -> np.ndarray:
        chains = self._chains.get(rows.start)
        if chains is None:
            guide = particles.guide_of(network, self._evidence.take(rows))
            chains = particles.Chains.start(guide, self._keys[rows], self._n_chains, _N_ANNEALING)
        if rows.start * network.n_columns**2 < _KEPT_VALUES:
            self._chains[rows.start] = chains
        return chains.advance(network, _STEPS)[: rows.stop - rows.start]
