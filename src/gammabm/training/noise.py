"""Trains the noise estimator on mixtures of clean sound and noise."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.models import noise_estimator
from gammabm.models.config import TrainingConfig
from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key
from gammabm.training.objective import Gradient, Objective, descend
from gammabm.training.stages import Examples, Stage

_POWER = 0.3
"""Errors are taken between magnitudes to this power, which is about how loud they sound."""


def stage(examples: Examples, n_bins: int, config: TrainingConfig) -> Stage:
    return Stage(NoiseEstimation(n_bins, config.random_state), config.noise_steps, 0.014, True, examples)


@dataclass(frozen=True)
class NoiseEstimation(Objective):
    """An example is four spectrograms: the magnitudes of the mixture, of the clean sound, of the part of the clean
    sound that is in phase with the mixture, and of the noise. The RBM stays as it is."""

    n_bins: int
    seed: int

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        return replace(network.params, noise_estimator=noise_estimator.initialise(self.seed)), ()

    def optimiser(self, beta1: float, beta2: float) -> Any:
        """Muon, which orthogonalises the update of each matrix, and Adam for the biases."""
        import optax

        muon = optax.contrib.muon(-1.0, adam_learning_rate=-1 / 3, weight_decay=0.01)  # the loop supplies the sign
        inner = optax.chain(optax.clip_by_global_norm(2.0), muon)

        def update(gradient: Any, state: Any, params: Any) -> tuple[Any, Any]:
            direction, state = inner.update(gradient.noise_estimator, state, params.noise_estimator)
            return replace(jax.tree.map(jnp.zeros_like, gradient), noise_estimator=direction), state

        return optax.GradientTransformation(lambda params: inner.init(params.noise_estimator), update)

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        mixture, clean, in_phase, noise = x.reshape(len(x), 4, -1, self.n_bins).swapaxes(0, 1)

        def compressed(magnitudes: Array) -> Array:
            return (magnitudes + 1e-5) ** _POWER

        def loss(trained: Network) -> Array:
            assert trained.params.noise_estimator
            share, log_noise = noise_estimator.estimate(trained.params.noise_estimator, mixture)
            found, wanted = compressed(kept := share * mixture), compressed(clean)
            loudness = (found - wanted) ** 2 + 0.6 * found * wanted * (1 - in_phase / (clean + 1e-9))
            lost = jnp.maximum(wanted - found, 0) ** 2  # removing sound is worse than leaving noise
            error = (kept**2 - 2 * kept * in_phase + clean**2).sum((1, 2))
            log_error = jnp.log(error / (clean**2 + 0.01 * mixture**2).sum((1, 2)) + 3e-3)
            noise_error = (jnp.exp(_POWER / 2 * log_noise) - compressed(noise)) ** 2
            return (27 * loudness + 8 * lost + 6 * noise_error).mean() + 0.25 * log_error.mean()

        return descend(loss, network)
