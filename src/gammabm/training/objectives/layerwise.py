"""Greedy training of a stack, one layer at a time (Hinton, Osindero and Teh, 2006)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.models import stack
from gammabm.models.model import Network
from gammabm.models.units import Bernoulli
from gammabm.runtime import random, trees
from gammabm.runtime.compilation import Tuning
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Gradient, Objective

_START_STD = 0.01
"""Of the weights of a new layer, as for any binary RBM."""


@dataclass(frozen=True)
class OneLayer(Objective):
    """Trains one layer with the objective of a single RBM, and first adds that layer if the network lacks it.

    The layer learns from draws of the hidden units below it, which raises the variational bound of the stack.
    """

    index: int
    width: int
    objective: Objective
    seed: int

    def init(self, model: Network, batch: Array) -> tuple[Network, Any]:
        key = random.key(self.seed, self.index)
        rows = self._input(model, batch, random.fold_in(key, 0))
        if self.index == len(model.architecture.layers):
            params = {
                "weights": _START_STD * random.normal(random.fold_in(key, 1), (rows.shape[1], self.width)),
                "visible_bias": Bernoulli().matching(rows.mean(0), rows.var(0)),
                "hidden_bias": jnp.zeros(self.width),
            }
            model = stack.grown(model, params)
        _, carry = self.objective.init(stack.layer(model, self.index), rows)
        return model, carry

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        def own(params: trees.Arrays) -> trees.Arrays:
            return trees.learned(stack.layer(trees.replaced(model, params), self.index))

        input_key, own_key = random.split(key, 2)
        rows = self._input(model, batch, input_key)
        found = self.objective.gradient(stack.layer(model, self.index), carry, rows, own_key)
        _, pull_back = jax.vjp(own, trees.learned(model))
        (of_all_layers,) = pull_back(found.params)
        return found._replace(params=of_all_layers)

    def tuning(self, model: Network, batch_size: int) -> Tuning:
        return self.objective.tuning(model, batch_size)

    def _input(self, model: Network, rows: Array, key: Key) -> Array:
        for index, below in enumerate(stack.layers(model)[: self.index]):
            rbm = below.rbm()
            v = rbm.visible.statistics(below.transform.forward(rows))
            rows = rbm.hidden.sample(random.fold_in(key, index), rbm.hidden_natural(v))
        return rows
