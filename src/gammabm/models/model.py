"""A trained model, in the units of its training data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture, RBMArchitecture
from gammabm.models.compute import jit, map_rows
from gammabm.models.config import TrainingConfig
from gammabm.models.network import Network

_encode, _decode, _reconstruct = jit(Network.encode), jit(Network.decode), jit(Network.reconstruct)
_mean_row = jit(lambda network: network.scaling.inverse(network.moments.mean))


@dataclass(frozen=True)
class LogZ:
    """The logarithm of the partition function, and how well it is known."""

    value: float
    method: str
    """Either "exact" or "ais"."""
    standard_error: float = 0.0
    effective_sample_size: float | None = None
    doubt: str | None = None
    """Why the estimate is not to be trusted, if it is not. AIS errs low, which flatters a likelihood."""


Record = dict[str, Any]
"""The `step` and `stage` at the end of a block of updates, and the figures that were measured there."""
History = tuple[Record, ...]


@dataclass(frozen=True)
class Usage:
    """The mean and the standard deviation of each hidden unit's code, over `n_rows` rows."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    n_rows: int


@dataclass(frozen=True, eq=False)
class Model:
    """A network with the record of its training. Methods take and return float32 NumPy rows."""

    network: Network
    config: TrainingConfig
    n_rows: int
    n_steps: int
    log_z: LogZ | None = None
    history: History = ()
    usage: Usage | None = None

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    @property
    def n_columns(self) -> int:
        return self.network.n_columns

    @property
    def n_parameters(self) -> int:
        """Of all parts, without the statistics that are measured and not learned."""
        leaves = jax.tree.leaves_with_path(self.network.params)
        measured = self.architecture.measured
        return sum(array.size for path, array in leaves if not getattr(path[-1], "key", "").endswith(measured))

    def mean_row(self) -> np.ndarray:
        """The mean of the training rows; for a model of logarithms, their geometric mean."""
        return np.asarray(_mean_row(self.network))

    def encode(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_encode, self.network), x)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return map_rows(partial(_decode, self.network), codes)

    def reconstruct(self, x: np.ndarray) -> np.ndarray:
        return map_rows(partial(_reconstruct, self.network), x)

    def with_usage(self, x: np.ndarray) -> "Model":
        """The model with its use of each hidden unit measured on the rows `x`."""
        codes = np.nan_to_num(self.encode(x)).astype(float)
        mean, std = (tuple(float(f"{value:.4g}") for value in part) for part in (codes.mean(0), codes.std(0)))
        return replace(self, usage=Usage(mean, std, len(x)))

    def require_rbm(self, purpose: str, *, binary_hidden: bool = False) -> RBMArchitecture:
        """The architecture, for an operation that holds only for a Boltzmann machine."""
        found = self.architecture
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
