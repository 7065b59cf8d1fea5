"""A model is one transform followed by an RBM or a stack. `Network` is that pytree, and `Model` adds its record."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture, Params, RBMArchitecture
from gammabm.models.config import TrainingConfig
from gammabm.models.rbm import RBM
from gammabm.models.records import History, LogZ, Usage
from gammabm.models.transforms import ModelTransform
from gammabm.runtime import trees
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit

MAIN = "main"
"""The name of the network among the models of a run or of a file."""


@register_dataclass
@dataclass(frozen=True)
class Parameters:
    """The raw parameters of an architecture, and the copies of them that later stages of training untie."""

    main: Params
    decoder: Params | None = None
    """The decoder of a fine-tuned model."""
    binary_decoder: Params | None = None
    """The decoder that was fitted to searched binary codes."""

    def copies(self) -> list[Params]:
        return [params for params in (self.main, self.decoder, self.binary_decoder) if params]


@register_dataclass
@dataclass(frozen=True)
class Network:
    """Everything that the results of a model depend on. Its methods are pure, and take rows in the user's units."""

    architecture: Architecture = field(metadata={"static": True})
    transform: ModelTransform
    params: Parameters

    @property
    def n_columns(self) -> int:
        return self.transform.n_columns

    @property
    def n_weights(self) -> int:
        return self.architecture.n_weights(self.n_columns)

    def with_params(self, **parts: Any) -> "Network":
        return replace(self, params=replace(self.params, **parts))

    def rbm(self, params: Params | None = None) -> RBM:
        """The RBM of `params`, or by default of the main parameters."""
        assert isinstance(self.architecture, RBMArchitecture), "`Model.require_rbm` refuses other kinds first"
        return self.architecture.rbm(params or self.params.main)

    def encode(self, x: Array) -> Array:
        return self.architecture.encode(self.params.main, self.transform.forward(x))

    def decode(self, codes: Array) -> Array:
        params = self.params.decoder or self.params.main
        return self.transform.inverse(self.architecture.decode(params, codes))

    def decode_bits(self, bits: Array) -> Array:
        params = self.params.binary_decoder or self.params.decoder or self.params.main
        return self.transform.inverse(self.architecture.decode(params, bits.astype(np.float32)))

    def reconstruct(self, x: Array) -> Array:
        return self.decode(self.encode(x))

    def free_energy(self, x: Array) -> Array:
        """log p(x) = -free_energy(x) - log Z. It includes the Jacobian of the transform."""
        rbm = self.rbm()
        v = rbm.visible.statistics(self.transform.forward(x))
        return rbm.free_energy(v) - self.transform.log_det(x)

    def warped_log_density(self, y: Array) -> Array:
        """log Z + log p(y), for rows that have been through `transform.warp`."""
        rbm = self.rbm()
        mixing = self.transform.mixing
        rows = y.reshape(-1, y.shape[-1])
        v = rbm.visible.statistics(mixing.forward(rows))
        return (mixing.log_det(rows) - rbm.free_energy(v)).reshape(y.shape[:-1])


_encode = jit(Network.encode)
_decode = jit(Network.decode)
_reconstruct = jit(Network.reconstruct)


@jit
def _mean_row(network: Network) -> Array:
    mean, _ = network.transform.visible_moments
    return network.transform.inverse(mean)


@dataclass(frozen=True, eq=False)
class Model:
    """A network with the record of its training. Its methods take and return float32 NumPy rows."""

    network: Network
    config: TrainingConfig
    n_rows: int
    n_steps: int
    log_z: LogZ | None = None
    history: History = ()
    usage: Usage | None = None
    fingerprint: str | None = None
    """The name that a file gave these weights. Codes refer to it, so it stays the same in every later format."""

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    @property
    def n_columns(self) -> int:
        return self.network.n_columns

    @property
    def has_density(self) -> bool:
        """Whether its log densities, samples and intervals can be relied on."""
        return gives_density(self.architecture, self.config)

    def parameters(self) -> trees.Arrays:
        """The learned arrays by name, without the statistics that the architecture only measures."""
        learned = trees.learned(self.network)
        return {name: array for name, array in learned.items() if not name.endswith(self.architecture.measured)}

    @property
    def n_parameters(self) -> int:
        return sum(array.size for array in self.parameters().values())

    def mean_row(self) -> np.ndarray:
        """The mean of the training rows. For a model of logarithms, it is their geometric mean."""
        return np.asarray(_mean_row(self.network))

    def encode(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_encode, self.network), x)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return map_rows(partial(_decode, self.network), codes)

    def reconstruct(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_reconstruct, self.network), x)

    def with_usage(self, x: np.ndarray) -> "Model":
        """The model with its use of each hidden unit measured on the rows `x`."""
        return replace(self, usage=Usage.of(self.encode(x)))

    def require_rbm(self, purpose: str, *, binary_hidden: bool = False) -> RBMArchitecture:
        """The architecture, for an operation that holds only for a Boltzmann machine."""
        found = self.architecture
        if found.is_stack:
            raise InputError(
                f"{purpose} needs a single RBM, and this model is a stack of {len(found.layers)}, whose posterior "
                "and density are known only approximately; train one with a single layer"
            )
        if not isinstance(found, RBMArchitecture):
            raise InputError(f"{purpose} needs an RBM, and this model is of kind {found.kind!r}")
        if self.network.params.decoder:
            raise InputError(
                f"{purpose} is not possible with a fine-tuned model: training on reconstruction error made it "
                "an autoencoder, whose codes are not probabilities; train one without finetune"
            )
        if binary_hidden and not found.binary_hidden:
            raise InputError(f"{purpose} needs binary hidden units, which kind {found.kind!r} does not have")
        return found


def gives_density(architecture: Architecture, config: TrainingConfig) -> bool:
    """Whether training with these options gives an RBM whose distribution is about as wide as that of the data."""
    first = architecture.layers[0]
    return isinstance(first, RBMArchitecture) and (config.density or not first.sharp_codes)
