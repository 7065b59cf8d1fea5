"""Draws from a model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from jax import Array, lax

from gammabm.errors import InputError
from gammabm.inference import gibbs, likelihood
from gammabm.inference.annealing import anneal, default_steps, is_large
from gammabm.models import stack
from gammabm.models.model import Model, Network
from gammabm.runtime import random
from gammabm.runtime.compilation import jit
from gammabm.runtime.random import Key
from gammabm.runtime.threads import in_threads

MAX_VALUES = 2**30
_BLOCK = 256
"""One compiled call of a walk gives this many rows. Exact samples are drawn in blocks four times as large."""
_CHAINS = 64
"""This many chains are annealed together."""
_SWEEPS = 10
"""Between two rows of the same chain."""
_LARGE_MODEL_HASTE, _SMALL_MODEL_HASTE = 20, 3
"""The exponents of the annealing schedule. The chains of a large model spend more of their steps close to it."""


def sample(model: Model, n_rows: int, seed: int, n_steps: int | None = None) -> np.ndarray:
    """Independent rows in the user's units. Each is the end of its own chain, annealed over `n_steps` sweeps.

    Without `n_steps`, they are exact if the hidden states can be listed.
    """
    exact = likelihood.can_enumerate(model) and n_steps is None
    n_steps = default_steps(stack.top(model).network) if n_steps is None else n_steps
    if not 1 <= n_rows <= MAX_VALUES // model.n_columns or n_steps < 1:
        raise InputError(f"cannot draw {n_rows:,} rows in {n_steps} steps; the limit is {MAX_VALUES:,} values")
    size = 4 * _BLOCK if exact else _CHAINS
    n_blocks = -(-n_rows // size)
    states = hidden_states(model, n_blocks, size, seed, None if exact else n_steps)
    rows = [np.asarray(_visible(model.network, random.key(seed, 1, index), h)) for index, h in enumerate(states)]
    return np.concatenate(rows)[:n_rows]


def many(model: Model, n_rows: int, seed: int) -> np.ndarray:
    """Rows that are far cheaper than those of `sample`, because many share a chain. Neighbours never do."""
    if likelihood.can_enumerate(model):
        return sample(model, n_rows, seed)
    top = stack.top(model)
    (h,) = hidden_states(top, 1, _CHAINS, seed, default_steps(top.network))
    blocks = []
    for index in range(-(-n_rows // _CHAINS)):
        h = _swept(top.network, random.key(seed, 2, index), h)
        blocks.append(_visible(model.network, random.key(seed, 1, index), h))
    return np.concatenate(blocks)[:n_rows]


def walk(model: Model, n_rows: int, seed: int, sweeps: int) -> np.ndarray:
    """The expected rows along one Gibbs chain, `sweeps` apart: neighbours are alike, as frames of sound are."""
    n_steps = None if likelihood.can_enumerate(model) else default_steps(stack.top(model).network)
    (h,) = hidden_states(model, 1, 1, seed, n_steps)
    blocks = []
    for index in range(-(-n_rows // _BLOCK)):
        h, rows = _walk(model.network, random.key(seed, 2, index), h, sweeps)
        blocks.append(np.asarray(rows))
    return np.concatenate(blocks)[:n_rows]


def hidden_states(model: Model, n_blocks: int, size: int, seed: int, n_steps: int | None) -> Iterator[Any]:
    """Blocks of states of the top layer, annealed over `n_steps`, or without it drawn from their exact masses."""
    model = stack.top(model)
    if n_steps is not None:
        keys = (random.key(seed, 0, index) for index in range(n_blocks))
        return in_threads(lambda key: _annealed(model.network, key, n_steps, size).block_until_ready(), keys)
    log_mass = likelihood.hidden_log_masses(model)
    mass = np.exp(log_mass - log_mass.max())
    numbers = np.random.default_rng(seed).choice(len(mass), (n_blocks, size), p=mass / mass.sum())
    return (likelihood.bits(n, model.architecture.n_components).astype(np.float32) for n in numbers)


@partial(jit, static_argnums=3)
def _annealed(network: Network, key: Key, n_steps: int, n_chains: int) -> Array:
    """The final hidden states. This is compiled apart from AIS, so that the importance weights are never computed."""
    haste = _LARGE_MODEL_HASTE if is_large(network) else _SMALL_MODEL_HASTE
    h, _ = anneal(network, key, n_steps, n_chains, haste)
    return h


@jit
def _visible(network: Network, key: Key, h: Array) -> Array:
    """A draw of the rows, from states of the top layer down through any others."""
    rbms = [layer.rbm() for layer in stack.layers(network)]
    for index in reversed(range(1, len(rbms))):
        own_key = random.fold_in(key, -index)  # the sampler of the visible units takes the labels from 0 up
        h = rbms[index - 1].hidden.sample(own_key, rbms[index].visible_natural(h))
    rbm = rbms[0]
    v = rbm.visible.sample(key, rbm.visible_natural(h))
    return network.transform.inverse(rbm.visible.values(v))


@jit
def _swept(network: Network, key: Key, h: Array) -> Array:
    return lax.fori_loop(0, _SWEEPS, lambda index, h: gibbs.sweep(network.rbm(), key, index, h).h, h)


@jit
def _walk(network: Network, key: Key, h: Array, sweeps: int) -> tuple[Array, Array]:
    rbm = stack.layer(network, -1).rbm()

    def row(h: Array, index: Array) -> tuple[Array, Array]:
        h = lax.fori_loop(index * sweeps, (index + 1) * sweeps, lambda i, h: gibbs.sweep(rbm, key, i, h).h, h)
        return h, network.decode(rbm.hidden.values(h))[0]

    return lax.scan(row, h, lax.iota(np.int32, _BLOCK))
