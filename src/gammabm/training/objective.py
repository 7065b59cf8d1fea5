"""The contract between a training method and the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
from jax import Array

from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key


class Gradient(NamedTuple):
    params: Parameters
    loss: Array
    carry: Any
    """The objective's own state for the next step, such as persistent chains."""


@dataclass(frozen=True)
class Objective(ABC):
    @property
    def cost(self) -> float:
        """The time of a step, in steps of CD-1. It only decides how many steps are compiled into one block."""
        return 1

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        """The parameters to start from, and the first carried state. `x` is one batch, in the user's units."""
        return network.params, ()

    def optimiser(self, beta1: float, beta2: float) -> Any:
        """The optax transformation from gradients to directions, which the loop multiplies by the learning rate."""
        import optax  # slow to import, and only training needs it

        return optax.scale_by_adam(beta1, beta2)

    @abstractmethod
    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        """The gradient of the loss on one batch."""


def descend(loss: Callable[[Network], Array], network: Network) -> Gradient:
    """The gradient of a differentiable loss, for an objective that carries no state."""
    value, gradient = jax.value_and_grad(lambda params: loss(replace(network, params=params)))(network.params)
    return Gradient(gradient, value, ())
