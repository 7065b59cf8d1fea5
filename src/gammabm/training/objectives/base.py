"""The contract between a method of training and the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import optax
from jax import Array

from gammabm.models.model import Network
from gammabm.runtime import trees
from gammabm.runtime.compilation import ONE_THREAD, SMALL_PRODUCTS, Tuning
from gammabm.runtime.random import Key

_SMALL_STEP = 3_000_000
"""Rows in a batch times weights. Below this, starting a matrix product takes about as long as computing it."""


class Gradient(NamedTuple):
    params: trees.Arrays
    """For each learned array of the model, by name."""
    loss: Array
    carry: Any
    """The objective's own state for the next step, such as persistent chains."""


@dataclass(frozen=True)
class Objective(ABC):
    """Trains a model, which may be any pytree that keeps its learned arrays under `params`."""

    def init(self, model: Any, batch: Array) -> tuple[Any, Any]:
        """The model to start from, and the first carried state."""
        return model, ()

    @abstractmethod
    def gradient(self, model: Any, carry: Any, batch: Array, key: Key) -> Gradient:
        """The gradient of the loss on one batch."""

    def optimiser(self, beta1: float, beta2: float) -> optax.GradientTransformation:
        """From gradients to the directions of steepest ascent, which the loop multiplies by minus the learning rate."""
        return optax.scale_by_adam(beta1, beta2)

    def work(self, model: Any) -> float:
        """Roughly the cost of one row, in weights of an RBM under CD-1. It decides the length of a block of steps."""
        return sum(array.size for array in trees.learned(model).values())

    def tuning(self, model: Any, batch_size: int) -> Tuning:
        """The options of the compiler with which a step of this size is fastest."""
        return ()


@dataclass(frozen=True)
class NetworkObjective(Objective):
    """An objective for a `Network`. Its batches are rows in the user's units."""

    @property
    def cost(self) -> float:
        """The time of a step, in steps of CD-1."""
        return 1

    def work(self, model: Network) -> float:
        return self.cost * sum(a * b for a, b in pairwise([model.n_columns, *model.architecture.widths]))

    def tuning(self, model: Network, batch_size: int) -> Tuning:
        if batch_size * model.n_weights > _SMALL_STEP:
            return ()
        if model.architecture.domain == "positive":  # only the gamma sampler is slow enough to gain from a second core
            return SMALL_PRODUCTS
        return SMALL_PRODUCTS + ONE_THREAD


def descend(loss: Callable[[Any], Array], model: Any, carry: Any = ()) -> Gradient:
    """The gradient of a differentiable function of the model."""
    value, gradient = jax.value_and_grad(lambda params: loss(trees.replaced(model, params)))(trees.learned(model))
    return Gradient(gradient, value, carry)
