"""Maximum likelihood for a whitened model, whose transform is learned together with its RBM."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import likelihood
from gammabm.models import random
from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key
from gammabm.training.contrastive import Contrastive
from gammabm.training.objective import Gradient

MAX_EXACT_UNITS = 12
"""Up to this many hidden units, the gradient of log Z is a sum over all their states."""


@dataclass(frozen=True)
class Whitened(Contrastive):
    """Z does not depend on the transform, so only the RBM's gradient needs a sum over states or negative samples.

    Rows get the noise that shrinks their covariance as cross-validation chose, which keeps the learned transform
    from undoing that shrinkage. A table with few rows for each column gets more, in the shape of its covariance.
    """

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        assert network.whitening
        shrinkage, noise = network.whitening.shrinkage, random.normal(random.fold_in(key, 0), x.shape)
        y = jnp.sqrt(1 - shrinkage) * network.warp.forward(x) + noise @ network.whitening.noise
        negative = None
        if network.architecture.n_components > MAX_EXACT_UNITS:
            rbm = network.rbm()
            start = carry if self.persistent else rbm.visible.statistics(network.from_warped.forward(y))
            negative = lax.stop_gradient(self.negative(rbm, random.fold_in(key, 1), rbm.hidden_natural(start)).v)
            carry = negative if self.persistent else ()

        def loss(params: Parameters) -> Array:
            trial = replace(network, params=params)
            log_z = (
                likelihood.enumerated_log_z(trial) if negative is None else -trial.rbm().free_energy(negative).mean()
            )
            return log_z - trial.warped_log_density(y).mean()

        value, gradient = jax.value_and_grad(loss)(network.params)
        return Gradient(gradient, value, carry)
