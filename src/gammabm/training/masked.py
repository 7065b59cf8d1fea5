"""Training through masked inference: hide some columns, impute them, and descend the error."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.inference import imputer
from gammabm.models import noise
from gammabm.models.architectures import Params
from gammabm.models.model import Network
from gammabm.models.noise import Key
from gammabm.training.objective import Objective

_SOLVER_STEPS = 4


@dataclass(frozen=True)
class Masked(Objective):
    """Trains the imputer on the same batches as `base` trains the RBM.

    They share no weights. Likelihood spends hidden units on detail between neighbouring columns, which is no
    help across a wide gap, and weights that serve both aims serve both badly.
    """

    base: Objective
    n_frames: int
    """Stacked in a row. A lost band is lost in all of them."""

    @property
    def cost(self) -> float:
        return self.base.cost + 2

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        params, carry = self.base.start(network, rows)
        return imputer.initial(_split(params)[0], rows.shape[1], network.structure.n_components) | params, carry

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        own, copied = _split(network.params)
        gradient, carry = self.base.gradient(replace(network, params=own), carry, rows, noise.fold(key, 0))
        gaps = _gaps(noise.fold(key, 1), len(rows), rows.shape[1] // self.n_frames)
        missing = jnp.tile(gaps, self.n_frames)
        # Wide gaps have more columns and larger errors, and would otherwise drown out narrow ones.
        weights = missing / jnp.sqrt(gaps.mean(-1, keepdims=True).clip(0.06))

        def loss(params: Params) -> Array:
            estimate = imputer.estimate(replace(network, params=params), rows, missing, _SOLVER_STEPS)
            return (weights * (estimate - network.scaling.standardise(rows)) ** 2).sum(-1).mean()

        return gradient | jax.grad(loss)(copied), carry


def _split(params: Params) -> tuple[Params, Params]:
    """The RBM's, and the imputer's."""
    copied = {name: p for name, p in params.items() if name.startswith("imputer.")}
    return {name: p for name, p in params.items() if name not in copied}, copied


def _gaps(key: Key, n_rows: int, n_columns: int) -> Array:
    """For each row, scattered columns, or all above some point, or one run of them, most often a short one."""
    size, place, kind = noise.uniform(key, (3, n_rows, 1))
    position, width = (jnp.arange(n_columns) + 0.5) / n_columns, 0.05 + 0.3 * size**2
    start = place * (1 + width) - width
    band = jnp.where(kind < 0.15, position > 0.25 + 0.6 * size, (position >= start) & (position < start + width))
    return jnp.where(kind > 0.85, noise.uniform(noise.fold(key, 0), band.shape) < 1.5 * width, band)
