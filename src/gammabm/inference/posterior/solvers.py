"""The protocol that all solvers share, and the one function that chooses among them."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from gammabm.inference.posterior.clamped import ClampedGibbs
from gammabm.inference.posterior.evidence import Evidence, NoisyEvidence
from gammabm.inference.posterior.noisy import NoisyMagnitudes
from gammabm.inference.posterior.particles import ParticleSampler
from gammabm.models.model import Network
from gammabm.runtime.random import Key


class Solver(Protocol):
    """Computes the posterior of rows that are all incomplete. Its results for exact values are ignored."""

    def summary(self, evidence: Any, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        """The point estimate and then the quantiles at `levels`, as (1 + levels, rows, columns).

        The result for a row does not depend on the other rows, and the estimate does not depend on `levels`.
        """

    def draws(self, evidence: Any, key: Key, n_draws: int) -> np.ndarray:
        """Draws that are independent between rows, as (draws, rows, columns)."""


Assignment = list[tuple[Solver, np.ndarray]]
"""Solvers, each with the mask of the rows that it answers for."""
Chooser = Callable[[Network, Any], Assignment]


def choose_solvers(network: Network, evidence: Evidence | NoisyEvidence) -> Assignment:
    """Give each incomplete row to the cheapest solver that is right for it."""
    rows = evidence.incomplete
    if isinstance(evidence, NoisyEvidence):
        return [(NoisyMagnitudes(network), rows)]
    if not network.transform.keeps_columns_apart:
        return [(ParticleSampler(network), rows)]
    censored = np.asarray(evidence.censored.any(1))
    return [(ParticleSampler(network), censored), (ClampedGibbs(network), rows & ~censored)]
