"""Contrastive divergence (Eq. 33) for any RBM."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import gibbs
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.model import Network
from gammabm.models.rbm import RBM
from gammabm.runtime import trees
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Gradient, NetworkObjective


@dataclass(frozen=True)
class Contrastive(NetworkObjective):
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

    def init(self, model: Network, batch: Array) -> tuple[Network, Any]:
        if not self.persistent:
            return model, ()
        return model, model.rbm().visible.statistics(model.transform.forward(batch))

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        architecture = model.architecture
        assert isinstance(architecture, RBMArchitecture)

        def build(params: trees.Arrays) -> tuple[RBM, Array]:
            raw = trees.replaced(model, params).params.main
            rbm = architecture.rbm(raw)
            return rbm, architecture.log_prior(raw) - self.penalty(rbm, batch)

        (rbm, log_prior), pull_back = jax.vjp(build, trees.learned(model))
        data = rbm.visible.statistics(model.transform.forward(batch))
        data_natural = rbm.hidden_natural(data)
        negative = self.negative(rbm, key, rbm.hidden_natural(carry) if self.persistent else data_natural)
        # The gradient of the free energy is that of the energy at E[h | v]. Both phases share one product.
        of_rbm = rbm.energy_gradient(
            jnp.concatenate([data, negative.v]),
            jnp.concatenate([rbm.hidden.mean(data_natural), rbm.hidden.mean(negative.hidden_natural)]),
            jnp.repeat(jnp.array([1, -1], data.dtype) / len(batch), len(batch)),
        )
        (gradient,) = pull_back((of_rbm, -jnp.ones_like(log_prior)))
        return Gradient(gradient, (of_rbm.visible_bias**2).mean(), negative.v if self.persistent else ())

    def penalty(self, rbm: RBM, batch: Array) -> Array | float:
        """What is added to the mean negative log-likelihood of a batch."""
        return 0.0

    def negative(self, rbm: RBM, key: Key, hidden_natural: Array) -> gibbs.Sweep:
        """The last sweep of the chains that give the negative samples."""
        h = gibbs.start(rbm, key, hidden_natural)
        if self.gibbs_steps > 1:
            h = lax.fori_loop(0, self.gibbs_steps - 1, lambda index, h: gibbs.sweep(rbm, key, index, h).h, h)
        return gibbs.sweep(rbm, key, self.gibbs_steps - 1, h)
