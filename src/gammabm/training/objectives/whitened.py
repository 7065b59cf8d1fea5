"""Maximum likelihood for a whitened model, whose transform is learned together with its RBM."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference import likelihood
from gammabm.models.model import Network
from gammabm.models.transforms import Whitening
from gammabm.runtime import random
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Gradient, descend
from gammabm.training.objectives.contrastive import Contrastive

MAX_EXACT_UNITS = 12
_MAX_EXACT_VALUES = 2**18
"""Up to so many hidden units, and hidden states times columns, every update sums over all the states."""


@dataclass(frozen=True)
class Whitened(Contrastive):
    """Z does not depend on the transform, so only the RBM's gradient needs a sum over states or negative samples.

    Rows get the noise that shrinks their covariance as cross-validation chose, which keeps the learned transform
    from undoing that shrinkage. A table with few rows for each column gets more in the shape of its covariance,
    which draws the model towards one Gaussian.
    """

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        whitening = model.transform
        assert isinstance(whitening, Whitening)
        noise = random.normal(random.fold_in(key, 0), batch.shape) @ whitening.noise
        y = jnp.sqrt(1 - whitening.shrinkage) * whitening.warp.forward(batch) + noise

        def exact_loss(trial: Network) -> Array:
            return likelihood.enumerated_log_z(trial) - trial.warped_log_density(y).mean()

        n_units = model.architecture.n_components
        if n_units <= MAX_EXACT_UNITS and 2**n_units * model.n_columns <= _MAX_EXACT_VALUES:
            return descend(exact_loss, model, carry)

        rbm = model.rbm()
        start = carry if self.persistent else rbm.visible.statistics(whitening.mixing.forward(y))
        negative = lax.stop_gradient(self.negative(rbm, random.fold_in(key, 1), rbm.hidden_natural(start)).v)

        def sampled_loss(trial: Network) -> Array:
            return -trial.rbm().free_energy(negative).mean() - trial.warped_log_density(y).mean()

        return descend(sampled_loss, model, negative if self.persistent else ())
