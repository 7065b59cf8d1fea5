"""The contract that every unit type meets."""

from abc import ABC, abstractmethod
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from gammabm.runtime.random import Key


class Units(ABC):
    """A layer of `n` units with density exp(natural · statistics + log_base - log_normaliser).

    The state of a layer is always its sufficient statistics, so that a gamma draw too small for a float
    keeps its exact logarithm. Statistics and natural parameters have shape (..., n_statistics * n): one
    block of `n` for each statistic, the values themselves first.
    """

    n_statistics: ClassVar[int]

    @abstractmethod
    def statistics(self, values: Array) -> Array:
        """The sufficient statistics, of shape (..., n_statistics * n), of values of shape (..., n)."""

    @abstractmethod
    def log_normaliser(self, natural: Array) -> Array:
        """The log normaliser of the whole layer. It reduces the shape (..., n_statistics * n) to (...)."""

    @abstractmethod
    def mean(self, natural: Array) -> Array:
        """The expected statistics, which are the gradient of `log_normaliser`."""

    @abstractmethod
    def sample(self, key: Key, natural: Array) -> Array:
        """The statistics of one exact draw."""

    @abstractmethod
    def matching(self, mean: Array, variance: Array) -> Array:
        """Natural parameters that give values about this mean and variance."""

    def move(self, key: Key, natural: Array, statistics: Array) -> Array:
        """A step from `statistics` that leaves the distribution as it is, and mixes at least as well as `sample`."""
        return self.sample(key, natural)

    def point_estimate(self, mean: Array) -> Array:
        """One value for each unit, from its expected statistics: the mean, or the geometric mean if positive."""
        return self.values(mean)

    def log_base(self, statistics: Array) -> Array:
        """The part of the layer's log density that has no parameter. The result has shape (...)."""
        return jnp.zeros(statistics.shape[:-1], statistics.dtype)

    def allows(self, statistics: Array) -> Array:
        """Whether the layer can be in each state, given that every unit has a value that it can take.

        The result has shape (...).
        """
        return jnp.ones(statistics.shape[:-1], bool)

    def nearest(self, mean: Array) -> Array:
        """The state that the layer allows and that is nearest to these expected statistics."""
        return mean

    def values(self, statistics: Array) -> Array:
        return statistics[..., : statistics.shape[-1] // self.n_statistics]

    def log_density(self, natural: Array, statistics: Array) -> Array:
        return (natural * statistics).sum(-1) + self.log_base(statistics) - self.log_normaliser(natural)
