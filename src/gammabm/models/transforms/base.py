"""The contracts of a transform, and the ways to combine transforms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

TINY = float(np.finfo(np.float32).tiny)
"""XLA reads smaller float32 values as 0."""
HUGE = 1e30
"""A sum over columns of larger values, times their weights, would overflow."""

Domain = Literal["positive", "log", "real", "binary"]
"""What a model sees: positive values, the logarithms of positive values, any reals, or values in [0, 1]."""


class Transform(ABC):
    """A bijection of rows. Columns are the last axis of every array."""

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def log_det(self, x: Array) -> Array:
        """log |det dy/dx| for each row, which turns the log density of `forward(x)` into that of x."""


class Chain(Transform):
    """Transforms applied one after another."""

    @property
    @abstractmethod
    def steps(self) -> tuple[Transform, ...]: ...

    def forward(self, x: Array) -> Array:
        for step in self.steps:
            x = step.forward(x)
        return x

    def inverse(self, y: Array) -> Array:
        for step in reversed(self.steps):
            y = step.inverse(y)
        return y

    def log_det(self, x: Array) -> Array:
        total = jnp.zeros(x.shape[:-1], x.dtype)
        for step in self.steps:
            total += step.log_det(x)
            x = step.forward(x)
        return total


class ModelTransform(Chain):
    """The whole transform of a model, from the user's units to the values of the visible units.

    It has two halves. `warp` makes each column roughly standard normal on its own, and `mixing` takes such warped
    rows to the visible units. Unknown values are sampled between the halves, where the columns are still apart.
    """

    keeps_columns_apart: ClassVar[bool]
    """Whether each visible unit depends on one column only, so that a known value fixes its unit."""

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    @abstractmethod
    def warp(self) -> Transform: ...

    @property
    @abstractmethod
    def mixing(self) -> Transform: ...

    @property
    @abstractmethod
    def visible_moments(self) -> tuple[Array, Array]:
        """Roughly the mean and the variance of each visible unit in training."""

    @abstractmethod
    def warped_precision(self) -> np.ndarray:
        """Roughly the inverse of the covariance of warped rows."""

    @abstractmethod
    def lowest_values(self) -> np.ndarray:
        """The lower end of the range that `warp` accepts, for each column."""

    @abstractmethod
    def zero_bounds(self) -> np.ndarray | None:
        """For each column, the upper bound of the latent value behind a zero. It is None if zeros are plain values."""

    @abstractmethod
    def average(self, draws: np.ndarray) -> np.ndarray:
        """The point estimate of warped draws, from (rows, draws, columns) to (rows, columns)."""


@dataclass(frozen=True)
class Composed(Chain):
    parts: tuple[Transform, ...]

    @property
    def steps(self) -> tuple[Transform, ...]:
        return self.parts


@dataclass(frozen=True)
class Inverted(Transform):
    original: Transform

    def forward(self, x: Array) -> Array:
        return self.original.inverse(x)

    def inverse(self, y: Array) -> Array:
        return self.original.forward(y)

    def log_det(self, x: Array) -> Array:
        return -self.original.log_det(self.forward(x))


def log_slopes(function: Callable[[Array], Array], x: Array) -> Array:
    """The logarithm of the derivative at each value, for an increasing function that keeps columns apart."""
    _, slopes = jax.jvp(function, (x,), (jnp.ones_like(x),))
    return jnp.log(slopes)
