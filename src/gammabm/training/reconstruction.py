"""Training by backpropagation through encoder and decoder."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
from jax import Array

from gammabm.inference.binary_codes import LOUDNESS_POWER, distortion, search
from gammabm.models.architectures import Autoencoder
from gammabm.models.network import Network, Parameters
from gammabm.models.random import Key
from gammabm.training.objective import Gradient, Objective, descend


@dataclass(frozen=True)
class Backpropagation(Objective):
    """Minimises the loss of an AE or VAE."""

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        architecture, rows = network.architecture, network.transform.forward(x)
        assert isinstance(architecture, Autoencoder)
        return descend(lambda trained: architecture.loss(trained.params.main, rows, key), network)


@dataclass(frozen=True)
class Finetuning(Objective):
    """Unties the decoder from the encoder, and trains both on the error of the compressed magnitudes."""

    importance: tuple[float, ...] | None
    """The weight of each column. Without it, all count alike whatever their units."""

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        main = network.params.main
        return replace(network.params, main=network.architecture.softened(main), decoder=main), ()

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        power = LOUDNESS_POWER / 2
        importance = jnp.array(self.importance) if self.importance else network.scaling.scale ** (-2 * power)
        target = network.scaling.inverse(network.scaling.forward(x)) ** power  # with zeros at their floor

        def loss(tuned: Network) -> Array:
            return (importance * (tuned.reconstruct(x) ** power - target) ** 2).mean() / importance.mean()

        return descend(loss, network)


@dataclass(frozen=True)
class BinaryRefit(Objective):
    """Alternates searching each batch's binary codes with a step that fits a copy of the decoder to them.

    The RBM itself stays as it is, and still gives the search its start.
    """

    importance: tuple[float, ...]

    @property
    def cost(self) -> float:
        return 16

    def init(self, network: Network, x: Array) -> tuple[Parameters, Any]:
        return replace(network.params, binary_decoder=network.params.main), ()

    def gradient(self, network: Network, carry: Any, x: Array, key: Key) -> Gradient:
        importance = jnp.array(self.importance)
        bits = search(network, importance, 2, x)
        return descend(lambda refitted: distortion(x, refitted.decode_bits(bits), importance).mean(), network)
