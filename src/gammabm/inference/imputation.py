"""Fills missing visible units from the observed ones.

Missing units couple the hidden ones, so the posterior has no closed form, and simply dropping their weights
is wrong: the hidden biases were trained to balance all columns.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.errors import InputError
from gammabm.models import noise
from gammabm.models.blocks import jit, map_rows
from gammabm.models.model import Model, Network
from gammabm.models.noise import Key
from gammabm.models.rbm import RBM
from gammabm.models.scaling import Scaling

MEAN_FIELD_STEPS = 4
_BURN_IN, _DRAWS, _THINNING = 50, 200, 2


def impute(model: Model, x: np.ndarray) -> np.ndarray:
    """Each NaN becomes its posterior mean; for gamma units and logarithms, the geometric mean."""
    model.rbm_architecture("imputation")
    return _fill(x, lambda rows: map_rows(partial(_estimate, model.network), rows))


def interval(model: Model, x: np.ndarray, coverage: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The central posterior interval of each NaN, from a Gibbs chain with the observed units held."""
    model.rbm_architecture("imputation")
    if not 0 < coverage < 1:
        raise InputError(f"interval={coverage!r} must be between 0 and 1, such as 0.9")
    draw = partial(_quantiles, model.network, noise.key(seed), np.float32([1 - coverage, 1 + coverage]) / 2)
    low, high = np.split(
        _fill(np.tile(x, 2), lambda rows: map_rows(draw, rows[:, : x.shape[1]], size=128)), 2, 1
    )
    return low, high


def mean_field(rbm: RBM, scaling: Scaling, rows: Array, missing: Array) -> Array:
    """The expected statistics of the visible units, when those that are `missing` start from their average."""
    held = jnp.tile(~missing, rbm.visible.n_statistics)
    observed = rbm.visible.statistics(jnp.where(missing, 1, rows))
    expected = rbm.visible.mean(rbm.visible.matching(scaling.mean, scaling.variance))
    for _ in range(MEAN_FIELD_STEPS):
        expected = rbm.visible_mean(rbm.hidden_mean(jnp.where(held, observed, expected)))
    return expected


def _fill(x: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    filled, incomplete = x.copy(), np.isnan(x).any(1)
    if incomplete.any():
        rows = x[incomplete]
        filled[incomplete] = np.where(np.isnan(rows), estimate(rows.astype(np.float32)), rows)
    return filled


@jit
def _estimate(network: Network, x: Array) -> Array:
    rbm, scaling = network.rbm(), network.scaling
    return scaling.restore(rbm.visible.typical(mean_field(rbm, scaling, scaling.normalise(x), jnp.isnan(x))))


@jit
def _quantiles(network: Network, key: Key, levels: Array, x: Array) -> Array:
    rbm, scaling = network.rbm(), network.scaling
    rows, missing = scaling.normalise(x), jnp.isnan(x)
    held, observed = jnp.tile(~missing, rbm.visible.n_statistics), rbm.visible.statistics(rows)

    def sweep(index: Array, v: Array) -> Array:
        return rbm.gibbs(noise.fold(key, index), rbm.hidden_natural(jnp.where(held, observed, v)))[0]

    def draw(v: Array, index: Array) -> tuple[Array, Array]:
        v = lax.fori_loop(index * _THINNING, (index + 1) * _THINNING, sweep, v)
        return v, rbm.visible.values(v)

    _, draws = lax.scan(draw, mean_field(rbm, scaling, rows, missing), jnp.arange(_BURN_IN + _DRAWS))
    return jnp.concatenate(scaling.restore(jnp.quantile(draws[_BURN_IN:], levels, 0)), -1)
