"""Training by backpropagation through encoder and decoder."""

from dataclasses import dataclass
from typing import Any

import jax
from jax import Array

from gammabm.models.architectures import Autoencoder, Params
from gammabm.models.model import Network
from gammabm.models.noise import Key
from gammabm.training.objective import Objective


@dataclass(frozen=True)
class Backpropagation(Objective):
    """Minimises the loss of an AE or VAE."""

    architecture: Autoencoder

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        return jax.grad(self.architecture.loss)(network.params, rows, key), carry
