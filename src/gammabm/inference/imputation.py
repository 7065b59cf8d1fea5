"""Fills missing visible units from the observed ones.

Missing units couple the hidden ones, so the posterior has no closed form, and simply dropping their weights
is wrong: the hidden biases were trained to balance all columns. The imputer, or without one a few mean-field
steps, gives a first estimate, and Gibbs sampling with the observed units held goes on from there.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.errors import InputError
from gammabm.inference import imputer
from gammabm.models import noise
from gammabm.models.blocks import jit, map_rows
from gammabm.models.model import Model, Network
from gammabm.models.rbm import RBM
from gammabm.models.scaling import Scaling

_MEAN_FIELD_STEPS, _SOLVER_STEPS = 4, 12
_BURN_IN, _DRAWS, _THINNING = 25, 200, 2
_TINY = 128
"""Weights."""
_Sweep = Callable[[Array, Array], tuple[Array, Array]]
"""From its number and v to the next v and its natural parameters."""


def impute(model: Model, x: np.ndarray, sweeps: int | None = None) -> np.ndarray:
    """Each NaN becomes its posterior mean; for gamma units and logarithms, the geometric mean.

    Tiny models get enough Gibbs `sweeps` to converge. For the rest an imputer does better than a chain.
    """
    model.rbm_architecture("imputation")
    if sweeps is None:
        n_weights = model.structure.n_weights(model.n_columns)
        sweeps = 0 if model.schedule.imputer and n_weights > _TINY else min(max(2**20 // n_weights, 100), 2000)
    estimate = partial(_estimate, model.network, imputer.trust(model), sweeps)
    return _fill(x, partial(map_rows, estimate, size=256, threads=True))


def interval(model: Model, x: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """The central posterior interval of each NaN."""
    model.rbm_architecture("imputation")
    if not 0 < coverage < 1:
        raise InputError(f"interval={coverage!r} must be between 0 and 1, such as 0.9")
    levels = np.array([1 - coverage, 1 + coverage], np.float32) / 2
    ends = partial(_quantiles, model.network, imputer.trust(model), levels)
    low, high = np.split(_fill(np.tile(x, 2), lambda rows: map_rows(ends, rows[:, : x.shape[1]], 128)), 2, 1)
    return low, high


def _mean_field(rbm: RBM, scaling: Scaling, rows: Array, missing: Array) -> Array:
    """The expected statistics of the visible units. The missing ones start as far from their average, in
    standard deviations, as the observed ones are on the whole."""
    rows = jnp.where(missing, scaling.mean, rows)
    level = scaling.standardise(rows).sum(-1, keepdims=True) / (~missing).sum(-1, keepdims=True).clip(1)
    held, observed = jnp.tile(~missing, rbm.visible.n_statistics), rbm.visible.statistics(rows)
    expected = rbm.visible.statistics(scaling.at_level(level))
    for _ in range(_MEAN_FIELD_STEPS):
        expected = rbm.visible_mean(rbm.hidden_mean(jnp.where(held, observed, expected)))
    return expected


def _fill(x: np.ndarray, estimate: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    filled, incomplete = x.copy(), np.isnan(x).any(1)
    if incomplete.any():
        rows = x[incomplete]
        filled[incomplete] = np.where(np.isnan(rows), estimate(rows.astype(np.float32)), rows)
    return filled


def _chain(network: Network, trust: float, x: Array) -> tuple[RBM, Array, _Sweep]:
    """The RBM, a first v, and a sweep that holds the observed units."""
    rbm, rows, missing = network.rbm(), network.scaling.normalise(x), jnp.isnan(x)
    held, observed = jnp.tile(~missing, rbm.visible.n_statistics), rbm.visible.statistics(rows)

    def sweep(number: Array, v: Array) -> tuple[Array, Array]:
        # All rows get the same noise, so that a row's result does not depend on the rows around it.
        hidden, visible = (
            jax.vmap(partial(u.sample, noise.fold(noise.key(i), number)))
            for i, u in enumerate([rbm.hidden, rbm.visible])
        )
        natural = rbm.visible_natural(hidden(rbm.hidden_natural(jnp.where(held, observed, v))))
        return visible(natural), natural

    if not network.correlation:
        return rbm, _mean_field(rbm, network.scaling, rows, missing), sweep
    estimate = network.scaling.at_level(imputer.estimate(network, rows, missing, _SOLVER_STEPS, trust))
    return rbm, rbm.visible.statistics(estimate), sweep


@jit
def _estimate(network: Network, trust: float, sweeps: int, x: Array) -> Array:
    rbm, start, sweep = _chain(network, trust, x)

    def add(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        v, natural = sweep(number, state[0])
        return v, state[1] + (rbm.visible.mean(natural) - state[1]) / (number + 2)

    return network.scaling.restore(rbm.visible.typical(lax.fori_loop(0, sweeps, add, (start, start))[1]))


@jit
def _quantiles(network: Network, trust: float, levels: Array, x: Array) -> Array:
    rbm, start, sweep = _chain(network, trust, x)

    def draw(v: Array, index: Array) -> tuple[Array, Array]:
        v = lax.fori_loop(index * _THINNING, (index + 1) * _THINNING, lambda i, v: sweep(i, v)[0], v)
        return v, rbm.visible.values(v)

    draws = lax.scan(draw, start, jnp.arange(_BURN_IN + _DRAWS))[1][_BURN_IN:]
    return jnp.concatenate(network.scaling.restore(jnp.quantile(draws, levels, 0)), -1)
