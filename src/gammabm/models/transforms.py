"""Invertible maps from a user's units to the values that a network sees."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

TINY = float(np.finfo(np.float32).tiny)
"""XLA reads smaller float32 values as 0."""
HUGE = 1e30
"""A sum over columns of larger values, times their weights, would overflow."""


class Transform(ABC):
    """A bijection of rows. Columns are the last axis of every array."""

    @abstractmethod
    def forward(self, x: Array) -> Array: ...

    @abstractmethod
    def inverse(self, y: Array) -> Array: ...

    @abstractmethod
    def log_det(self, x: Array) -> Array:
        """log |det dy/dx| for each row: what turns the log density of `forward(x)` into that of x."""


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
            total, x = total + step.log_det(x), step.forward(x)
        return total


@register_dataclass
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


@register_dataclass
@dataclass(frozen=True)
class Affine(Transform):
    """(x - offset) / scale, for each column."""

    offset: Array | float
    scale: Array

    def forward(self, x: Array) -> Array:
        return (x - self.offset) / self.scale

    def inverse(self, y: Array) -> Array:
        return y * self.scale + self.offset

    def log_det(self, x: Array) -> Array:
        return jnp.broadcast_to(-jnp.log(self.scale).sum(), x.shape[:-1])


@register_dataclass
@dataclass(frozen=True)
class Log(Transform):
    def forward(self, x: Array) -> Array:
        return jnp.log(x)

    def inverse(self, y: Array) -> Array:
        return jnp.exp(y)

    def log_det(self, x: Array) -> Array:
        return -jnp.log(x).sum(-1)


@register_dataclass
@dataclass(frozen=True)
class Floor(Transform):
    """The identity on the positive values that float32 can compute with. Zeros are read as `floor`."""

    floor: Array

    def forward(self, x: Array) -> Array:
        return jnp.where(x < TINY, jnp.maximum(self.floor, TINY), jnp.minimum(x, HUGE))

    def inverse(self, y: Array) -> Array:
        return y

    def log_det(self, x: Array) -> Array:
        return jnp.zeros(x.shape[:-1], x.dtype)
