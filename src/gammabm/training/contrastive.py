"""Contrastive divergence (Eq. 33) for any RBM."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.models import noise
from gammabm.models.architectures import Params, RBMArchitecture
from gammabm.models.model import Network
from gammabm.models.noise import Key
from gammabm.training.objective import Objective


@dataclass(frozen=True)
class Contrastive(Objective):
    """CD-k, or persistent CD, whose chains are carried from one step to the next.

    Both layers are sampled. The visible mean in place of a sample overstates log v, and that bias switches
    every hidden unit of a gamma RBM off.
    """

    architecture: RBMArchitecture
    gibbs_steps: int
    persistent: bool

    @property
    def cost(self) -> float:
        return (1 + self.gibbs_steps) / 2

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        visible = self.architecture.rbm(network.params).visible
        return network.params, visible.statistics(rows) if self.persistent else ()

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        def build(params: Params) -> tuple[Any, Array]:
            return self.architecture.rbm(params), self.architecture.log_prior(params)

        (rbm, log_prior), pull_back = jax.vjp(build, network.params)
        data = rbm.visible.statistics(rows)
        data_natural = rbm.hidden_natural(data)
        chains = rbm.gibbs(noise.fold(key, 0), rbm.hidden_natural(carry) if self.persistent else data_natural)
        if self.gibbs_steps > 1:
            chains = lax.fori_loop(1, self.gibbs_steps, lambda i, c: rbm.gibbs(noise.fold(key, i), c[1]), chains)
        fantasy, fantasy_natural = chains
        # The gradient of the free energy is that of the energy at E[h | v]. Both phases share one product.
        gradient = rbm.energy_gradient(
            jnp.concatenate([data, fantasy]),
            jnp.concatenate([rbm.hidden.mean(data_natural), rbm.hidden.mean(fantasy_natural)]),
            jnp.repeat(jnp.array([1, -1], data.dtype) / len(rows), len(rows)),
        )
        return pull_back((gradient, -jnp.ones_like(log_prior)))[0], fantasy if self.persistent else ()
