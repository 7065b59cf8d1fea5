"""The pure part of training: `init`, one `step` of the optimiser, and a compiled block of steps."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from gammabm.runtime import random, trees
from gammabm.runtime.compilation import Tuning, jit
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Objective


class State(NamedTuple):
    """All that one step hands on to the next, for one model."""

    model: Any
    optimiser: Any = ()
    carry: Any = ()


Betas = tuple[float, float]
"""The decay rates of Adam's two running means. Like the learning rate, they are traced and cause no compilation."""


@partial(jit, static_argnums=0)
def init(objective: Objective, model: Any, batch: Array) -> State:
    model, carry = objective.init(model, batch)
    return State(model, objective.optimiser(0.0, 0.0).init(trees.learned(model)), carry)


def step(objective: Objective, state: State, batch: Array, key: Key, rate: Array, betas: Betas) -> tuple[State, Array]:
    """The state after one update at this learning rate, and the loss before it."""
    params = trees.learned(state.model)
    gradient = objective.gradient(state.model, state.carry, batch, key)
    direction, optimiser = objective.optimiser(*betas).update(gradient.params, state.optimiser, params)
    updated = {name: array - rate * direction[name] for name, array in params.items()}
    return State(trees.replaced(state.model, updated), optimiser, gradient.carry), gradient.loss


def run_block(
    objectives: tuple[Objective, ...],
    states: list[State],
    batches: Array,
    rates: Array,
    betas: Betas,
    key: Key,
    first: int,
    count: int,
) -> tuple[list[State], Array]:
    """Take steps `first` to `first + count` on the leading batches, and return the new states and the mean loss.

    Each objective trains the model of its own state, and all of them see the same batches.
    """

    def advance(index: Array, carried: tuple[list[State], Array]) -> tuple[list[State], Array]:
        earlier, mean_loss = carried
        step_key = random.fold_in(key, first + index)
        keys = random.split(step_key, len(objectives)) if len(objectives) > 1 else [step_key]
        later = []
        for objective, state, own_key in zip(objectives, earlier, keys, strict=True):
            state, loss = step(objective, state, batches[index], own_key, rates[index], betas)
            later.append(state)
            mean_loss += loss / count
        return later, mean_loss

    return lax.fori_loop(0, count, advance, (states, jnp.zeros(())))


@cache
def compiled_block(tuning: Tuning) -> Callable[..., tuple[list[State], Array]]:
    return jit(run_block, static_argnums=0, tuning=tuning)
