"""Training through masked inference: hide some columns, impute them, and descend the error."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.inference.imputation import MEAN_FIELD_STEPS, mean_field
from gammabm.models import noise
from gammabm.models.architectures import Params
from gammabm.models.model import Network
from gammabm.models.noise import Key
from gammabm.training.objective import Objective


@dataclass(frozen=True)
class Masked(Objective):
    """Adds `weight` times the squared error of imputation to another objective.

    Likelihood alone spends the hidden units on detail between neighbouring columns, which is no help
    across a wide gap.
    """

    base: Objective
    weight: float
    n_frames: int
    """Stacked in a row. A lost band is lost in all of them."""

    @property
    def cost(self) -> float:
        return self.base.cost + MEAN_FIELD_STEPS

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        return self.base.start(network, rows)

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        gradient, carry = self.base.gradient(network, carry, rows, noise.fold(key, 0))
        missing = jnp.tile(_gaps(noise.fold(key, 1), len(rows), rows.shape[1] // self.n_frames), self.n_frames)

        def loss(params: Params) -> Array:
            rbm, scaling = replace(network, params=params).rbm(), network.scaling
            estimate = rbm.visible.typical(mean_field(rbm, scaling, rows, missing))
            error = scaling.standardise(estimate) - scaling.standardise(rows)
            return self.weight * jnp.where(missing, error**2, 0).sum(-1).mean()

        return jax.tree.map(jnp.add, gradient, jax.grad(loss)(network.params)), carry


def _gaps(key: Key, n_rows: int, n_columns: int) -> Array:
    """For each row, scattered columns, or all above some point, or one run of them, most often a short one."""
    size, place, kind = noise.uniform(key, (3, n_rows, 1))
    position, width = (jnp.arange(n_columns) + 0.5) / n_columns, 0.05 + 0.5 * size**2
    start = place * (1 + width) - width
    band = jnp.where(kind < 0.3, position > 0.25 + 0.6 * size, (position >= start) & (position < start + width))
    return jnp.where(kind > 0.85, noise.uniform(noise.fold(key, 0), band.shape) < width, band)
