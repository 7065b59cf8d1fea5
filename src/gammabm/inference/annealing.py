"""Annealed importance sampling: from independent units, which are easy, to the model."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import gibbs
from gammabm.models import random
from gammabm.models.network import Network
from gammabm.models.random import Key
from gammabm.models.rbm import RBM


def independent(network: Network, rbm: RBM, key: Key) -> RBM:
    """An RBM with no coupling, whose visible units have the mean and variance of the training data.

    Scaling the energy down to 0 would not do: for continuous units that has no finite Z.
    """
    visible = rbm.visible.matching(*network.visible_moments).astype(rbm.weights.dtype)
    if rbm.hidden.n_statistics == 1:
        hidden = jnp.zeros_like(rbm.hidden_bias)
    else:
        v = rbm.visible.sample(key, jnp.tile(visible, (256, 1)))
        h = rbm.hidden.values(rbm.hidden.sample(random.fold_in(key, 0), rbm.hidden_natural(v)))
        hidden = rbm.hidden.matching(h.mean(0), h.var(0))
    return replace(rbm, weights=jnp.zeros_like(rbm.weights), visible_bias=visible, hidden_bias=hidden)


def anneal(network: Network, key: Key, n_steps: int, n_chains: int) -> tuple[Array, Array]:
    """The final hidden states, and each chain's log weight: the mean of the weights estimates Z."""
    target = network.rbm()
    base_key, chain_key, flip_key = random.split(key, 3)
    base = independent(network, target, base_key)

    def at(step: Array) -> RBM:
        # Steps are shortest at the start, where the units are free and the weights vary most, and at the end,
        # where states with tiny shapes gain their mass.
        done = step.astype(base.weights.dtype) / n_steps
        share = done**2 / (done**2 + (1 - done) ** 3)
        return jax.tree.map(lambda start, end: (1 - share) * start + share * end, base, target)

    def move(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        h, log_weight = state
        rbm = at(step)
        log_weight -= rbm.hidden_free_energy(h)
        h, free_energy = _flip(rbm, random.fold_in(flip_key, step), gibbs.sweep(rbm, chain_key, step, h).h)
        return h, log_weight + free_energy

    h = gibbs.start(base, chain_key, jnp.tile(base.hidden_bias, (n_chains, 1)))
    log_z = base.visible.log_normaliser(base.visible_bias) + base.hidden.log_normaliser(base.hidden_bias)
    h, log_weight = lax.fori_loop(1, n_steps, move, (h, log_z + base.hidden_free_energy(h)))
    return h, log_weight - target.hidden_free_energy(h)


def _flip(rbm: RBM, key: Key, h: Array) -> tuple[Array, Array]:
    """Offer each chain a flip of one binary unit, with v integrated out. Returns h and its free energy.

    In a sharp model v and h hold each other in place, and Gibbs sampling alone hardly moves.
    """
    current = rbm.hidden_free_energy(h)
    if rbm.hidden.n_statistics > 1:
        return h, current
    which, chance = random.uniform(key, (2, len(h)))
    flipped = jnp.where(jnp.arange(h.shape[1]) == jnp.floor(which * h.shape[1])[:, None], 1 - h, h)
    offered = rbm.hidden_free_energy(flipped)
    taken = (jnp.log(chance) < current - offered) & rbm.hidden.allows(flipped)
    return jnp.where(taken[:, None], flipped, h), jnp.where(taken, offered, current)


def default_steps(network: Network) -> int:
    """More for small models, whose steps are cheap."""
    return min(10_000, max(1000, 2**21 // network.architecture.n_weights(network.n_columns)))
