"""A trained model, in the units of its training data."""

from dataclasses import dataclass, field, replace
from functools import partial

import jax
import numpy as np
from jax import Array

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture, Params, RBMArchitecture, architecture
from gammabm.models.blocks import jit, map_rows
from gammabm.models.correlation import Correlation
from gammabm.models.rbm import RBM
from gammabm.models.scaling import Scaling
from gammabm.models.settings import Schedule, Structure


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Network:
    """What compiled functions take: everything that the result depends on, and nothing else."""

    structure: Structure = field(metadata={"static": True})
    params: Params
    scaling: Scaling
    correlation: Correlation | None = None
    """Only a model with an imputer has one."""

    @property
    def architecture(self) -> Architecture:
        return architecture(self.structure)

    def part(self, name: str) -> "Network":
        """The copy of the parameters that was trained apart under `name`, or if there is none, the network."""
        copy = {key.removeprefix(f"{name}."): p for key, p in self.params.items() if key.startswith(f"{name}.")}
        return replace(self, params=copy) if copy else self

    def with_copy(self, name: str) -> Params:
        own = {key: p for key, p in self.params.items() if not key.startswith("imputer.")}
        return self.params | {f"{name}.{key}": p for key, p in own.items()}

    def rbm(self) -> RBM:
        found = self.architecture
        assert isinstance(found, RBMArchitecture), "`Model.rbm_architecture` refuses other kinds first"
        return found.rbm(self.params)

    def encode(self, x: Array) -> Array:
        return self.architecture.encode(self.params, self.scaling.normalise(x))

    def decode(self, codes: Array) -> Array:
        return self.scaling.restore(self.architecture.decode(self.part("decoder").params, codes))

    def reconstruct(self, x: Array) -> Array:
        return self.decode(self.encode(x))


_encode, _decode, _reconstruct = jit(Network.encode), jit(Network.decode), jit(Network.reconstruct)


@dataclass(frozen=True, eq=False)
class Model:
    """A network with the record of its training. Methods take and return float32 NumPy rows."""

    network: Network
    schedule: Schedule
    n_rows: int
    n_steps: int
    typical_energy: tuple[float, float] | None = None
    """Of a generative audio model: the mean and standard deviation of the energies that `audio.novelty` rates."""

    @property
    def structure(self) -> Structure:
        return self.network.structure

    @property
    def n_columns(self) -> int:
        return len(self.network.scaling.scale)

    @property
    def n_parameters(self) -> int:
        measured = (".mean", ".variance", ".spread")
        return sum(array.size for name, array in self.network.params.items() if not name.endswith(measured))

    def encode(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_encode, self.network), x)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return map_rows(partial(_decode, self.network), codes)

    def reconstruct(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_reconstruct, self.network), x)

    def rbm_architecture(self, purpose: str, *, binary_hidden: bool = False) -> RBMArchitecture:
        """The architecture, for an operation that holds only for a Boltzmann machine."""
        found, kind = self.network.architecture, self.structure.kind
        if not isinstance(found, RBMArchitecture):
            raise InputError(f"{purpose} needs an RBM, and this model is of kind {kind!r}")
        if self.schedule.finetune:
            raise InputError(
                f"{purpose} is not possible with a fine-tuned model: training on reconstruction error made it "
                "an autoencoder, whose codes are not probabilities; train one without finetune"
            )
        if binary_hidden and not found.binary_hidden:
            raise InputError(f"{purpose} needs binary hidden units, which kind {kind!r} does not have")
        return found
