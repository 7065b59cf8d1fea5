"""The pure part of training: `init`, one `step` of the optimiser, and a compiled block of steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models import random
from gammabm.models.compute import ONE_THREAD, SMALL_PRODUCTS, Tuning, jit
from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key
from gammabm.training.objective import Objective

_SMALL_STEP = 3_000_000
"""Rows in a batch times weights."""


class State(NamedTuple):
    """All that changes from step to step."""

    params: Parameters
    optimiser: Any
    carry: Any


class Diagnostics(NamedTuple):
    """What a step reports. For a block, these are the means over its steps."""

    loss: Array
    learning_rate: Array


class OptimiserSettings(NamedTuple):
    """They are traced, so that no value of them causes a compilation."""

    learning_rate: float
    radians_per_step: float
    """The speed of the cosine decay; 0 keeps the rate constant."""
    beta1: float
    beta2: float


@partial(jit, static_argnums=0)
def init(objective: Objective, network: Network, batch: Array) -> State:
    params, carry = objective.init(network, batch)
    return State(params, objective.optimiser(0.0, 0.0).init(params), carry)


def step(
    objective: Objective,
    network: Network,
    settings: OptimiserSettings,
    state: State,
    batch: Array,
    key: Key,
    number: Array,
) -> tuple[State, Diagnostics]:
    """Update number `number` of a stage. `network` gives everything but the parameters."""
    gradient = objective.gradient(replace(network, params=state.params), state.carry, batch, key)
    direction, moments = objective.optimiser(settings.beta1, settings.beta2).update(
        gradient.params, state.optimiser, state.params
    )
    rate = settings.learning_rate * 0.5 * (1 + jnp.cos(settings.radians_per_step * number))
    params = jax.tree.map(lambda p, d: p - rate * d, state.params, direction)
    return State(params, moments, gradient.carry), Diagnostics(gradient.loss, rate)


def block_runner(network: Network, batch_size: int) -> Callable[..., tuple[State, Diagnostics]]:
    """`run_block`, compiled in the way that is fastest for steps of this size."""
    if batch_size * network.architecture.n_weights(network.n_columns) > _SMALL_STEP:
        return _compiled_block(())
    # Only the gamma sampler is slow enough to gain from a second core at this size.
    return _compiled_block(SMALL_PRODUCTS + ONE_THREAD * (network.architecture.domain != "positive"))


@cache
def _compiled_block(tuning: Tuning) -> Callable[..., tuple[State, Diagnostics]]:
    return jit(run_block, static_argnums=0, tuning=tuning)


def run_block(
    objective: Objective,
    network: Network,
    settings: OptimiserSettings,
    state: State,
    batches: Array,
    key: Key,
    first: int,
    count: int,
) -> tuple[State, Diagnostics]:
    """Take steps `first` to `first + count` on the leading batches, with no Python between them."""

    def advance(index: Array, carried: tuple[State, Diagnostics]) -> tuple[State, Diagnostics]:
        number = first + index
        state, found = step(
            objective, network, settings, carried[0], batches[index], random.fold_in(key, number), number
        )
        return state, jax.tree.map(lambda mean, value: mean + value / count, carried[1], found)

    return lax.fori_loop(0, count, advance, (state, Diagnostics(jnp.zeros(()), jnp.zeros(()))))
