"""Imputation in one pass, by a copy of the RBM that was trained for nothing else (see `training.masked`)."""

import jax.numpy as jnp
from jax import Array

from gammabm.models.compute import jit
from gammabm.models.model import Model
from gammabm.models.network import Network

SOLVER_STEPS = 12
_GAP_SCALE = 0.05
"""A gap adds up the biases of many columns, so each must move slowly."""


def shrinkage(model: Model) -> float:
    """Weight of the learned correction, n / (n + 500) with n = min(rows, updates).

    It shrinks a correction that is overfitted or undertrained.
    """
    n = min(model.n_rows, model.n_steps)
    return n / (n + 500)


@jit
def fill(network: Network, shrinkage: float, x: Array) -> Array:
    """The estimate of each NaN of `x`, in the user's units, as (rows, 1, columns)."""
    found = estimate(network, network.scaling.forward(x), jnp.isnan(x), SOLVER_STEPS, shrinkage)
    return network.scaling.inverse(network.z_scores.inverse(found))[:, None]


def estimate(network: Network, rows: Array, missing: Array, n_steps: int, shrinkage: float = 1.0) -> Array:
    """The z-scores of the missing columns of scaled rows. Those of the other columns mean nothing.

    It takes half a mean-field step from the Gaussian's guess, which is solved in `n_steps`. The step has separate
    weights up and down, and each missing column shifts the hidden biases.
    """
    imputer, z_scores = network.params.imputer, network.z_scores
    assert imputer and network.gaussian, "callers check that the model has an imputer"
    observed = z_scores.forward(jnp.where(missing, network.moments.mean, rows))
    guess = network.gaussian.conditional_mean(observed, missing, n_steps)
    up, down = network.rbm(imputer.up), network.rbm(imputer.down)
    v = up.visible.statistics(jnp.where(missing, z_scores.inverse(guess), rows))
    h = up.hidden.mean(up.hidden_natural(v) + _GAP_SCALE * missing @ imputer.gap_bias)
    return guess + shrinkage / 2 * (z_scores.forward(down.visible.point_estimate(down.visible_mean(h))) - guess)
