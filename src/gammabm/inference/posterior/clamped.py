"""The solver for gaps, by Gibbs sampling with the known units clamped. The transform must keep columns apart.

Missing units couple the hidden ones, so the posterior has no closed form. Simply dropping their weights is wrong,
because the hidden biases were trained to balance all the columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.inference import gibbs
from gammabm.inference.posterior import keys
from gammabm.inference.posterior.evidence import Evidence
from gammabm.models.model import Network
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key

BURN_IN, THINNING = 25, 2
"""A chain discards this many draws, and takes this many sweeps for each draw."""
INTERVAL_DRAWS = 200
_MEAN_FIELD_STEPS = 4


@dataclass(frozen=True)
class ClampedGibbs:
    network: Network
    n_sweeps: int | None = None
    """For the estimate. By default there are 100 to 2,000, and a small model gets the most."""

    def summary(self, evidence: Evidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        n_sweeps = self.n_sweeps or min(max(2**20 // self.network.n_weights, 100), 2000)

        def estimate(rows: np.ndarray) -> Array:
            return _estimate(self.network, key, n_sweeps, *_arrays(evidence, rows))

        found = map_rows(estimate, np.arange(len(evidence.values)), 256, threads=True)[None]
        return np.concatenate([found, self.quantiles(evidence, key, levels)]) if levels else found

    def quantiles(self, evidence: Evidence, key: Key, levels: tuple[float, ...]) -> np.ndarray:
        def of_block(rows: np.ndarray) -> np.ndarray:
            drawn = _draws(self.network, key, INTERVAL_DRAWS, *_arrays(evidence, rows))
            return np.quantile(drawn, levels, 0).swapaxes(0, 1)

        return map_rows(of_block, np.arange(len(evidence.values)), 128, threads=True).swapaxes(0, 1)

    def draws(self, evidence: Evidence, key: Key, n_draws: int) -> np.ndarray:
        """Each draw of each row is the end of a chain of its own."""
        n_rows = len(evidence.values)
        chain_keys = keys.by_position(key, n_draws * n_rows)

        def of_block(chains: np.ndarray) -> np.ndarray:
            drawn = _draws(self.network, chain_keys[chains], 1, *_arrays(evidence, chains % n_rows))
            return np.asarray(drawn)[0]

        return map_rows(of_block, np.arange(len(chain_keys)), 128, threads=True).reshape(n_draws, n_rows, -1)


class _Chains(NamedTuple):
    """One chain for each row, at its first states `v` and `h`. `sweep` takes the number of a sweep and h."""

    v: Array
    h: Array
    sweep: Callable[[Array, Array], gibbs.Sweep]


def _arrays(evidence: Evidence, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    guess = None if evidence.guess is None else evidence.guess[rows].astype(np.float32)
    return evidence.values[rows].astype(np.float32), guess


@jit
def _estimate(network: Network, key: Key, n_sweeps: int, x: Array, guess: Array | None) -> Array:
    rbm = network.rbm()
    chains = _start(network, key, x, guess)

    def add(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        h, mean = state
        drawn = chains.sweep(index, h)
        return drawn.h, mean + (rbm.visible.mean(drawn.visible_natural) - mean) / (index + 2)

    _, mean = lax.fori_loop(0, n_sweeps, add, (chains.h, chains.v))
    return network.transform.inverse(rbm.visible.point_estimate(mean))


@partial(jit, static_argnums=2)
def _draws(network: Network, key: Key, n_draws: int, x: Array, guess: Array | None) -> Array:
    """(draws, rows, columns)."""
    chains = _start(network, key, x, guess)

    def draw(h: Array, first: Array) -> tuple[Array, Array]:
        h = lax.fori_loop(first + 1, first + THINNING, lambda index, h: chains.sweep(index, h).h, h)
        drawn = chains.sweep(first, h)
        return drawn.h, network.rbm().visible.values(drawn.v)

    _, values = lax.scan(draw, chains.h, THINNING * jnp.arange(BURN_IN + n_draws))
    return network.transform.inverse(values[BURN_IN:])


def _start(network: Network, key: Key, x: Array, guess: Array | None) -> _Chains:
    """`key` is one key for all rows or one for each. Either way, the rows around a row do not affect it."""
    rbm = network.rbm()
    known = jnp.tile(~jnp.isnan(x), rbm.visible.n_statistics)
    observed = rbm.visible.statistics(network.transform.forward(x))
    if guess is None:
        v = _at_the_rows_level(network, x)
        for _ in range(_MEAN_FIELD_STEPS):
            v = rbm.visible_mean(rbm.hidden_mean(jnp.where(known, observed, v)))
    else:
        v = rbm.visible.statistics(network.transform.forward(guess))
    key_axis = 0 if key.ndim == 2 else None

    def sweep(index: Array, h: Array) -> gibbs.Sweep:
        def one(key: Key, h: Array, known: Array, observed: Array) -> gibbs.Sweep:
            return gibbs.sweep(rbm, key, index, h, lambda v: jnp.where(known, observed, v))

        return jax.vmap(one, (key_axis, 0, 0, 0))(key, h, known, observed)

    hidden_natural = rbm.hidden_natural(jnp.where(known, observed, v))
    h = jax.vmap(partial(gibbs.start, rbm), (key_axis, 0))(key, hidden_natural)
    return _Chains(v, h, sweep)


def _at_the_rows_level(network: Network, x: Array) -> Array:
    """Visible units that are as far from their mean, in standard deviations, as the known ones are on average."""
    known = ~jnp.isnan(x)
    total = jnp.where(known, network.transform.warp.forward(x), 0).sum(-1, keepdims=True)
    level = total / known.sum(-1, keepdims=True).clip(1)
    return network.rbm().visible.statistics(network.transform.mixing.forward(level))
