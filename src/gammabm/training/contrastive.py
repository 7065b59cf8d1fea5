"""Contrastive divergence (Eq. 33) for any RBM."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import gibbs
from gammabm.models.architectures import Params, RBMArchitecture
from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key
from gammabm.models.rbm import RBM
from gammabm.training.objective import Gradient, Objective


@dataclass(frozen=True)
class Contrastive(Objective):
    """CD-k, or persistent CD, whose chains are carried from one step to the next.

    Both layers are sampled. The visible mean in place of a sample overstates log v, and that bias switches
    every hidden unit of a gamma RBM off. CD has no loss of its own, so it reports the mean squared difference
    between the average statistics of the data and of the negative samples, which training drives to 0.
    """

    gibbs_steps: int
    persistent: bool

    @property
    def cost(self) -> float:
        return (1 + self.gibbs_steps) / 2

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        return network.params, network.rbm().visible.statistics(network.transform.forward(x)) if self.persistent else ()

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        architecture = network.architecture
        assert isinstance(architecture, RBMArchitecture)

        def build(params: Params) -> tuple[RBM, Array]:
            return architecture.rbm(params), architecture.log_prior(params)

        (rbm, log_prior), pull_back = jax.vjp(build, network.params.main)
        data = rbm.visible.statistics(network.transform.forward(x))
        data_natural = rbm.hidden_natural(data)
        negative = self.negative(rbm, key, rbm.hidden_natural(carry) if self.persistent else data_natural)
        # The gradient of the free energy is that of the energy at E[h | v]. Both phases share one product.
        gradient = rbm.energy_gradient(
            jnp.concatenate([data, negative.v]),
            jnp.concatenate([rbm.hidden.mean(data_natural), rbm.hidden.mean(negative.hidden_natural)]),
            jnp.repeat(jnp.array([1, -1], data.dtype) / len(x), len(x)),
        )
        (main,) = pull_back((gradient, -jnp.ones_like(log_prior)))
        return Gradient(Parameters(main), (gradient.visible_bias**2).mean(), negative.v if self.persistent else ())

    def negative(self, rbm: RBM, key: Key, hidden_natural: Array) -> gibbs.Sweep:
        """The last sweep of the chains that give the negative samples."""
        h = gibbs.start(rbm, key, hidden_natural)
        if self.gibbs_steps > 1:
            h = lax.fori_loop(0, self.gibbs_steps - 1, lambda index, h: gibbs.sweep(rbm, key, index, h).h, h)
        return gibbs.sweep(rbm, key, self.gibbs_steps - 1, h)
