"""Imputation in one pass, by a copy of the RBM that was trained for nothing else (see `training.masked`)."""

import jax.numpy as jnp
from jax import Array

from gammabm.models.architectures import Params
from gammabm.models.model import Model, Network

_GAP_SCALE = 0.05
"""A gap adds up the biases of many columns, so each must move slowly."""
_HALF_TRUSTED_AFTER = 500


def initial(params: Params, n_columns: int, n_hidden: int) -> Params:
    """An imputer for an untrained RBM. A trained one is too sharp a start."""
    copies = {f"{half}{name}": p for half in ("imputer.", "imputer.decoder.") for name, p in params.items()}
    return copies | {"imputer.gap_bias": jnp.zeros((n_columns, n_hidden))}


def trust(model: Model) -> float:
    """How much of the step to take. After few rows it has learned them by heart, and after few updates nothing."""
    experience = min(model.n_rows, model.n_steps)
    return experience / (experience + _HALF_TRUSTED_AFTER)


def estimate(network: Network, rows: Array, missing: Array, n_steps: int, trust: float = 1.0) -> Array:
    """The standardised values of the missing columns of normalised rows; the others mean nothing.

    It takes half a mean-field step from the Gaussian guess, which is solved in `n_steps`. The step has separate
    weights up and down, and each missing column shifts the hidden biases.
    """
    scaling, imputer = network.scaling, network.part("imputer")
    assert network.correlation, "a model with an imputer has one"
    levels = scaling.standardise(jnp.where(missing, scaling.mean, rows))
    guess = network.correlation.conditional(levels, missing, n_steps)
    up, down = imputer.rbm(), imputer.part("decoder").rbm()
    v = up.visible.statistics(jnp.where(missing, scaling.at_level(guess), rows))
    h = up.hidden.mean(up.hidden_natural(v) + _GAP_SCALE * missing @ imputer.params["gap_bias"])
    return guess + trust / 2 * (scaling.standardise(down.visible.typical(down.visible_mean(h))) - guess)
