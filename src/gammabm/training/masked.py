"""Training through masked inference: hide some columns, impute them, and descend the error."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.inference import imputer
from gammabm.models import random
from gammabm.models.network import Imputer, Network, Parameters
from gammabm.models.random import Key
from gammabm.training.objective import Gradient, Objective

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

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        params, carry = self.base.init(network, x)
        gap_bias = jnp.zeros((network.n_columns, network.architecture.n_components))
        return replace(params, imputer=params.imputer or Imputer(params.main, params.main, gap_bias)), carry

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        base, rows = self.base.gradient(network, carry, x, random.fold_in(key, 0)), network.scaling.forward(x)
        gaps = _gaps(random.fold_in(key, 1), len(rows), rows.shape[1] // self.n_frames)
        missing = jnp.tile(gaps, self.n_frames)
        # Wide gaps have more columns and larger errors, and would otherwise drown out narrow ones.
        weights = missing / jnp.sqrt(gaps.mean(-1, keepdims=True).clip(0.06))

        def loss(part: Imputer | None) -> Array:
            estimate = imputer.estimate(network.with_params(imputer=part), rows, missing, _SOLVER_STEPS)
            return (weights * (estimate - network.z_scores.forward(rows)) ** 2).sum(-1).mean()

        value, gradient = jax.value_and_grad(loss)(network.params.imputer)
        return Gradient(replace(base.params, imputer=gradient), base.loss + value, base.carry)


def _gaps(key: Key, n_rows: int, n_columns: int) -> Array:
    """For each row, scattered columns, or all above some point, or one run of them, most often a short one."""
    size, place, kind = random.uniform(key, (3, n_rows, 1))
    position, width = (jnp.arange(n_columns) + 0.5) / n_columns, 0.05 + 0.3 * size**2
    start = place * (1 + width) - width
    band = jnp.where(kind < 0.15, position > 0.25 + 0.6 * size, (position >= start) & (position < start + width))
    return jnp.where(kind > 0.85, random.uniform(random.fold_in(key, 0), band.shape) < 1.5 * width, band)
