"""Annealed importance sampling: from independent units, which are easy, to the model."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import gibbs
from gammabm.models.model import Network
from gammabm.models.rbm import RBM
from gammabm.runtime import random
from gammabm.runtime.random import Key

_LARGE_WEIGHTS = 2**15
"""A model with at least this many weights counts as large."""
_MOMENT_DRAWS = 256
"""The mean and variance of continuous hidden units are estimated from this many draws."""
_LARGE_MODEL_STEPS = 300
"""The default number of annealing steps for the samples of a large model."""
_FEWEST_STEPS, _MOST_STEPS, _STEP_BUDGET = 1000, 10_000, 2**21
"""Within these two limits, a small model gets as many steps as the budget divided by its number of weights."""


def is_large(network: Network) -> bool:
    """The chains of a large model drift slowly through one broad mode; those of a small one jump between modes."""
    return network.n_weights >= _LARGE_WEIGHTS


def independent(network: Network, rbm: RBM, key: Key) -> RBM:
    """An RBM with no coupling, whose visible units have the mean and variance of the training data.

    Scaling the energy down to 0 would not do: for continuous units that has no finite Z.
    """
    visible = rbm.visible.matching(*network.transform.visible_moments).astype(rbm.weights.dtype)
    if rbm.hidden.n_statistics == 1:
        hidden = jnp.zeros_like(rbm.hidden_bias)
    else:
        v = rbm.visible.sample(key, jnp.tile(visible, (_MOMENT_DRAWS, 1)))
        h = rbm.hidden.values(rbm.hidden.sample(random.fold_in(key, 0), rbm.hidden_natural(v)))
        hidden = rbm.hidden.matching(h.mean(0), h.var(0))
    return replace(rbm, weights=jnp.zeros_like(rbm.weights), visible_bias=visible, hidden_bias=hidden)


def anneal(network: Network, key: Key, n_steps: int, n_chains: int, haste: int = 3) -> tuple[Array, Array]:
    """The final hidden states, and each chain's log weight: the mean of the weights estimates Z.

    `haste` is the exponent of the annealing schedule. A larger one spends more steps close to the model, which suits
    samples.
    """
    target = network.rbm()
    base_key, chain_key, flip_key, move_key = random.split(key, 4)
    base = independent(network, target, base_key)
    columns = target.columns()
    flips = target.hidden.n_statistics == 1 and not is_large(network)

    def share(step: Array | int) -> Array:
        # Steps are shortest at the start, where the units are free and the weights vary most, and at the end,
        # where states with tiny shapes gain their mass.
        done = jnp.asarray(step, base.weights.dtype) / n_steps
        return done**2 / (done**2 + (1 - done) ** haste)

    def at(step: Array | int, final: Array) -> tuple[RBM, Array]:
        """The RBM of a step, and the visible natural parameters that it gives where the model gives `final`."""
        ends = (base, base.visible_bias), (target, final)
        return jax.tree.map(lambda start, end: (1 - share(step)) * start + share(step) * end, *ends)

    def gain(step: Array | int, h: Array, final: Array) -> Array:
        """What a step adds to the log weight of each chain."""
        ends = at(step - 1, final), at(step, final)
        before, after = (rbm.hidden_free_energy(h, natural) for rbm, natural in ends)
        return before - after

    def move(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        h, log_weight = state
        final = target.visible_natural(h)
        rbm, natural = at(step, final)
        log_weight = log_weight + gain(step, h, final)
        if flips:
            h, natural = _flip(rbm, random.fold_in(flip_key, step), h, natural, lambda j: share(step) * columns[j])
        hidden_natural = gibbs.sweep_from(rbm, chain_key, step, natural).hidden_natural
        return rbm.hidden.move(random.fold_in(move_key, step), hidden_natural, h), log_weight

    h = gibbs.start(base, chain_key, jnp.tile(base.hidden_bias, (n_chains, 1)))
    log_z = base.visible.log_normaliser(base.visible_bias) + base.hidden.log_normaliser(base.hidden_bias)
    h, log_weight = lax.fori_loop(1, n_steps, move, (h, jnp.full(n_chains, log_z)))
    return h, log_weight + gain(n_steps, h, target.visible_natural(h))


def _flip(rbm: RBM, key: Key, h: Array, natural: Array, column: Callable[[Array], Array]) -> tuple[Array, Array]:
    """Offer each chain a flip of one binary unit, with v integrated out. Returns h and its `natural` parameters.

    In a sharp model v and h hold each other in place, and Gibbs sampling alone hardly moves.
    """
    which, chance = random.uniform(key, (2, len(h)))
    unit = jnp.minimum(which * h.shape[1], h.shape[1] - 1).astype(jnp.int32)
    flipped = jnp.where(jnp.arange(h.shape[1]) == unit[:, None], 1 - h, h)
    direction = 1 - 2 * jnp.take_along_axis(h, unit[:, None], 1)
    offered = natural + direction * column(unit)
    log_odds = rbm.hidden_free_energy(h, natural) - rbm.hidden_free_energy(flipped, offered)
    taken = ((jnp.log(chance) < log_odds) & rbm.hidden.allows(flipped))[:, None]
    return jnp.where(taken, flipped, h), jnp.where(taken, offered, natural)


def default_steps(network: Network) -> int:
    """The number of annealing steps for drawing samples. Small models get more, because their steps are cheap."""
    if is_large(network):
        return _LARGE_MODEL_STEPS
    return min(_MOST_STEPS, max(_FEWEST_STEPS, _STEP_BUDGET // network.n_weights))
