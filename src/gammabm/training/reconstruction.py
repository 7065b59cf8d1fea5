"""Training by backpropagation through encoder and decoder."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gammabm.inference.binary_codes import LOUDNESS_POWER, distortion, search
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


@dataclass(frozen=True)
class Finetuning(Objective):
    """Unties the decoder from the encoder, and trains both on the error of the compressed magnitudes."""

    importance: tuple[float, ...] | None
    """Of each column; without it, all count alike whatever their units."""

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        return network.with_copy("decoder") | network.architecture.softened(network.params), ()

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        scaling, power = network.scaling, LOUDNESS_POWER / 2
        importance = jnp.array(self.importance) if self.importance else scaling.scale ** (-2 * power)

        def loss(params: Params) -> Array:
            tuned = replace(network, params=params)
            rebuilt = tuned.decode(tuned.architecture.encode(params, rows))
            return (importance * (rebuilt**power - scaling.restore(rows) ** power) ** 2).mean() / importance.mean()

        return jax.grad(loss)(network.params), carry


@dataclass(frozen=True)
class BinaryRefit(Objective):
    """Alternates searching each batch's binary codes with a step that fits a copy of the decoder to them.

    The RBM itself stays as it is, and still gives the search its start.
    """

    importance: tuple[float, ...]

    @property
    def cost(self) -> float:
        return 16

    def start(self, network: Network, rows: Array) -> tuple[Params, Any]:
        return network.with_copy("binary"), ()

    def gradient(self, network: Network, carry: Any, rows: Array, key: Key) -> tuple[Params, Any]:
        x, importance = network.scaling.restore(rows), jnp.array(self.importance)
        bits = search(network, importance, 2, x).astype(x.dtype)

        def loss(params: Params) -> Array:
            return distortion(x, replace(network, params=params).part("binary").decode(bits), importance).mean()

        return jax.grad(loss)(network.params), carry
