"""log Z as a differentiable function of a network's parameters."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.inference import annealing, likelihood, sampling
from gammabm.models.model import Model, Network
from gammabm.models.records import LogZ

_N_BLOCKS, _BLOCK = 16, 64
"""The hidden states come in blocks of the size that `sampling` compiles for."""
_LEAST_EFFECTIVE_SHARE = 0.1
"""As for AIS, an estimate with a smaller effective sample size is not to be trusted."""


@dataclass(frozen=True)
class Reweighted:
    """log Z near the trained parameters, by importance sampling from hidden states of the trained model.

    At those parameters it is the model's own log Z, and its gradient is the Monte Carlo estimate from the states.
    """

    log_z: LogZ
    states: np.ndarray

    @classmethod
    def of(cls, model: Model) -> Self:
        def prepare() -> tuple[LogZ, np.ndarray]:
            n_steps = annealing.default_steps(model.network)
            blocks = sampling.hidden_states(model, _N_BLOCKS, _BLOCK, model.config.random_state, n_steps)
            return likelihood.log_z(model), np.concatenate(list(blocks))

        # The first call may come from inside the user's `jit`. JAX traces for each thread, so a new one computes.
        with ThreadPoolExecutor(1) as thread:
            return cls(*thread.submit(prepare).result())

    def __call__(self, network: Network, trained: Network) -> Array:
        """It and its gradient are NaN once the parameters have moved too far for the states to stand for the model."""
        rbm = network.rbm()
        # The barrier keeps the compiler from multiplying these large constants itself, which takes it seconds.
        states = jax.lax.optimization_barrier(jnp.asarray(self.states, rbm.weights.dtype))
        log_weights = trained.rbm().hidden_free_energy(states) - rbm.hidden_free_energy(states)
        effective_share = 1 / (len(states) * (jax.nn.softmax(log_weights) ** 2).sum())
        estimate = self.log_z.value + jax.nn.logsumexp(log_weights) - np.log(len(states)).item()
        return estimate * jnp.where(effective_share >= _LEAST_EFFECTIVE_SHARE, 1, jnp.nan)
