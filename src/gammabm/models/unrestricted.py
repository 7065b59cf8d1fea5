"""A Boltzmann machine with every pair of units connected: Eq. 2 on binary units, Eq. 12 on gamma units."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models.units import Units
from gammabm.runtime import random
from gammabm.runtime.random import Key


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Unrestricted:
    """-E(x) = Σ_k (½ t_k · couplings[k] · t_k + biases[k] · t_k) + the base measure, for statistics t_k.

    Each coupling is symmetric with a zero diagonal. For gamma units, `couplings` stacks U and S, and
    `biases` stacks u and s + 1. Methods take the statistics of all units, one row a sample.
    """

    units: Units = field(metadata={"static": True})
    couplings: Array
    biases: Array

    def natural(self, x: Array) -> Array:
        """The natural parameters of each unit given all the others (Eq. 14)."""
        blocks = x.reshape(len(x), *self.biases.shape)
        return (self.biases + jnp.einsum("rki,kij->rkj", blocks, self.couplings)).reshape(x.shape)

    def energy(self, x: Array) -> Array:
        return -(0.5 * ((self.natural(x) + self.biases.ravel()) * x).sum(-1) + self.units.log_base(x))

    def log_pseudo_likelihood(self, x: Array) -> Array:
        """Σ_i log p(x_i | the others)."""
        return self.units.log_density(self.natural(x), x)

    def pseudo_likelihood_gradient(self, x: Array, row_weights: Array) -> "Unrestricted":
        natural, pull_back = jax.vjp(lambda machine: machine.natural(x), self)
        return pull_back(row_weights[:, None] * (x - self.units.mean(natural)))[0]

    def gibbs(self, key: Key, x: Array) -> Array:
        """One sweep: each unit in turn is drawn given the rest."""

        def update(unit: Array, blocks: Array) -> Array:
            natural = self.biases[:, unit] + (blocks * self.couplings[:, unit]).sum(-1)
            return blocks.at[:, :, unit].set(self.units.sample(random.fold_in(key, unit), natural))

        return lax.fori_loop(0, self.biases.shape[1], update, x.reshape(len(x), *self.biases.shape)).reshape(x.shape)
