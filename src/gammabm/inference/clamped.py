"""The posterior of missing values by Gibbs sampling, for a model whose transform keeps columns apart.

Missing units couple the hidden ones, so the posterior has no closed form, and simply dropping their weights
is wrong: the hidden biases were trained to balance all columns. The imputer, or without one a few mean-field
steps, gives a first estimate, and a chain with the observed units clamped goes on from there.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import gibbs, imputer
from gammabm.models.compute import jit
from gammabm.models.network import Network
from gammabm.models.random import Key
from gammabm.models.rbm import RBM

_MEAN_FIELD_STEPS = 4
_BURN_IN, _THINNING = 25, 2


@jit
def estimate(network: Network, shrinkage: float, key: Key, sweeps: int, x: Array) -> Array:
    """The point estimate of each NaN of `x`, as (rows, 1, columns)."""
    rbm, v, h, sweep = _chain(network, shrinkage, key, x)

    def add(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        h, mean = state
        drawn = sweep(index, h)
        return drawn.h, mean + (rbm.visible.mean(drawn.visible_natural) - mean) / (index + 2)

    mean = lax.fori_loop(0, sweeps, add, (h, v))[1]
    return network.transform.inverse(rbm.visible.point_estimate(mean))[:, None]


@partial(jit, static_argnames="n_draws")
def draws(network: Network, shrinkage: float, keys: Array, n_draws: int, x: Array) -> Array:
    """Draws of each NaN of `x`, as (rows, draws, columns), with one key for all rows or one for each."""
    rbm, _, h, sweep = _chain(network, shrinkage, keys, x)

    def draw(h: Array, first: Array) -> tuple[Array, Array]:
        drawn = sweep(first, lax.fori_loop(first + 1, first + _THINNING, lambda i, h: sweep(i, h).h, h))
        return drawn.h, rbm.visible.values(drawn.v)

    values = lax.scan(draw, h, _THINNING * jnp.arange(_BURN_IN + n_draws))[1][_BURN_IN:]
    return network.transform.inverse(values).swapaxes(0, 1)


def _chain(
    network: Network, shrinkage: float, key: Key, x: Array
) -> tuple[RBM, Array, Array, Callable[[Array, Array], gibbs.Sweep]]:
    """The RBM, the first v and h, and the function from a sweep's number and h to that sweep."""
    rbm, rows, missing = network.rbm(), network.transform.forward(x), jnp.isnan(x)
    known, observed = jnp.tile(~missing, rbm.visible.n_statistics), rbm.visible.statistics(rows)
    if network.params.imputer:
        guess = imputer.estimate(network, rows, missing, imputer.SOLVER_STEPS, shrinkage)
        v = rbm.visible.statistics(network.z_scores.inverse(guess))
    else:
        # Missing units start as far from their mean, in standard deviations, as the observed ones are on average.
        total = jnp.where(missing, 0, network.z_scores.forward(rows)).sum(-1, keepdims=True)
        v = rbm.visible.statistics(network.z_scores.inverse(total / (~missing).sum(-1, keepdims=True).clip(1)))
        for _ in range(_MEAN_FIELD_STEPS):
            v = rbm.visible_mean(rbm.hidden_mean(jnp.where(known, observed, v)))

    # Each row is its own chain with its own key or the same one, so that the rows around it do not matter.
    axis = 0 if key.ndim == 2 else None

    def sweep(index: Array, h: Array) -> gibbs.Sweep:
        def one(key: Key, h: Array, known: Array, observed: Array) -> gibbs.Sweep:
            return gibbs.sweep(rbm, key, index, h, lambda v: jnp.where(known, observed, v))

        return jax.vmap(one, (axis, 0, 0, 0))(key, h, known, observed)

    h = jax.vmap(partial(gibbs.start, rbm), (axis, 0))(key, rbm.hidden_natural(jnp.where(known, observed, v)))
    return rbm, v, h, sweep
