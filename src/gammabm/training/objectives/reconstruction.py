"""Training by backpropagation through the encoder and the decoder."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from gammabm.inference.binary_codes import LOUDNESS_POWER, compressed_error, cost_of, search
from gammabm.models.architectures import Autoencoder
from gammabm.models.model import Network
from gammabm.models.transforms import Scaling
from gammabm.runtime.random import Key
from gammabm.training.objectives.base import Gradient, NetworkObjective, descend


@dataclass(frozen=True)
class Backpropagation(NetworkObjective):
    """Minimises the loss of an AE or a VAE."""

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        architecture = model.architecture
        assert isinstance(architecture, Autoencoder)
        rows = model.transform.forward(batch)
        return descend(lambda trial: architecture.loss(trial.params.main, rows, key), model)


@dataclass(frozen=True)
class Finetuning(NetworkObjective):
    """Unties the decoder from the encoder, and trains both on the error of the compressed values."""

    importance: tuple[float, ...] | None
    """The weight of each column. Without it, all columns count alike, whatever their units."""

    def init(self, model: Network, batch: Array) -> tuple[Network, Any]:
        if model.params.decoder:  # it has been fine-tuned before
            return model, ()
        tied = model.params.main
        return model.with_params(main=model.architecture.softened(tied), decoder=tied), ()

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        scaling = model.transform
        assert isinstance(scaling, Scaling)
        importance = jnp.array(self.importance) if self.importance else scaling.scale**-LOUDNESS_POWER
        target = scaling.inverse(scaling.forward(batch))  # with zeros at their floor

        return descend(lambda trial: compressed_error(target, self.rebuilt(trial, batch), importance).mean(), model)

    def rebuilt(self, network: Network, batch: Array) -> Array:
        return network.reconstruct(batch)


@dataclass(frozen=True)
class BinaryFinetuning(Finetuning):
    """The decoder is given rounded codes, and the gradient passes straight through the rounding."""

    def rebuilt(self, network: Network, batch: Array) -> Array:
        codes = network.encode(batch)
        return network.decode(codes + lax.stop_gradient(codes.round() - codes))


@dataclass(frozen=True)
class BinaryRefit(NetworkObjective):
    """Searches for the binary codes of each batch, and takes a step that fits a copy of the decoder to them.

    The encoder stays as it is, and still gives the search its start.
    """

    importance: tuple[float, ...]

    @property
    def cost(self) -> float:
        return 16

    def init(self, model: Network, batch: Array) -> tuple[Network, Any]:
        return model.with_params(binary_decoder=model.params.decoder or model.params.main), ()

    def gradient(self, model: Network, carry: Any, batch: Array, key: Key) -> Gradient:
        importance = jnp.array(self.importance)
        bits = search(model, importance, 2, batch)
        return descend(lambda trial: cost_of(model)(batch, trial.decode_bits(bits), importance).mean(), model)
