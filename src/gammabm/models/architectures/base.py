"""The contract between a kind of model and the code that trains and uses it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.rbm import RBM
from gammabm.models.settings import Structure

Params = dict[str, Array]
"""Raw, unconstrained parameters by name."""

Domain = Literal["positive", "log", "real", "binary"]
"""What a model sees: positive values, the logarithms of positive values, any reals, or values in [0, 1]."""


@dataclass(frozen=True)
class Architecture(ABC):
    """Maps raw parameters to an encoder and a decoder. All rows here are normalised ones."""

    structure: Structure

    @property
    @abstractmethod
    def domain(self) -> Domain: ...

    @abstractmethod
    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Starting parameters for data like `rows`."""

    @abstractmethod
    def encode(self, params: Params, rows: Array) -> Array: ...

    @abstractmethod
    def decode(self, params: Params, codes: Array) -> Array: ...

    def softened(self, params: Params) -> Params:
        """Parameters whose codes are further from saturation, where gradients pass; the same if none are known."""
        return params


@dataclass(frozen=True)
class RBMArchitecture(Architecture):
    """A way to build an RBM from raw parameters. The code is E[h | v], as in Section IV-A."""

    binary_hidden: ClassVar[bool] = True

    @abstractmethod
    def rbm(self, params: Params) -> RBM: ...

    def log_prior(self, params: Params) -> Array:
        """Added to the mean log-likelihood of a batch."""
        return jnp.zeros(())

    def encode(self, params: Params, rows: Array) -> Array:
        rbm = self.rbm(params)
        return rbm.hidden.values(rbm.hidden_mean(rbm.visible.statistics(rows)))

    def decode(self, params: Params, codes: Array) -> Array:
        rbm = self.rbm(params)
        return rbm.visible.values(rbm.visible_mean(rbm.hidden.statistics(codes)))
