"""The compiled part of training: a block of Adam updates, with no Python between them."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models import noise
from gammabm.models.architectures import Params
from gammabm.models.blocks import jit
from gammabm.models.model import Network
from gammabm.models.noise import Key
from gammabm.training.objective import Objective


class State(NamedTuple):
    """All that changes from step to step."""

    params: Params
    adam: Any
    carry: Any


class Pace(NamedTuple):
    """The numbers that steer a stage. They are traced, so that no value of them causes a compilation."""

    key: Key
    learning_rate: float
    radians_per_step: float
    """Of the cosine decay; 0 keeps the rate constant."""
    beta1: float
    beta2: float


@partial(jit, static_argnums=0)
def start(objective: Objective, network: Network, batch: Array) -> State:
    params, carry = objective.start(network, network.scaling.normalise(batch))
    return State(params, _adam().init(params), carry)


@partial(jit, static_argnums=0)
def run_block(
    objective: Objective, network: Network, state: State, batches: Array, first: int, count: int, pace: Pace
) -> tuple[State, Array]:
    """Take steps `first` to `first + count`, one for each of the leading batches.

    Also returns whether all parameters are still finite. `network` gives all but the parameters.
    """
    adam = _adam(pace.beta1, pace.beta2)

    def step(index: Array, state: State) -> State:
        number = first + index
        rows = network.scaling.normalise(batches[index])
        gradient, carry = objective.gradient(
            replace(network, params=state.params), state.carry, rows, noise.fold(pace.key, number)
        )
        direction, moments = adam.update(gradient, state.adam)
        rate = pace.learning_rate * 0.5 * (1 + jnp.cos(pace.radians_per_step * number))
        return State(jax.tree.map(lambda p, d: p - rate * d, state.params, direction), moments, carry)

    state = lax.fori_loop(0, count, step, state)
    return state, jnp.isfinite(sum(p.sum() for p in state.params.values()))


def _adam(*betas: float) -> Any:
    import optax  # slow to import, and only training needs it

    return optax.scale_by_adam(*betas)
