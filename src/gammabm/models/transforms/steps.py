"""The elementary steps that a model's transform is made of."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from gammabm.models.transforms.base import HUGE, TINY, Transform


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


@dataclass(frozen=True)
class Linear(Transform):
    matrix: Array

    def forward(self, x: Array) -> Array:
        return x @ self.matrix

    def inverse(self, y: Array) -> Array:
        return y @ jnp.linalg.inv(self.matrix)

    def log_det(self, x: Array) -> Array:
        return jnp.broadcast_to(jnp.linalg.slogdet(self.matrix)[1], x.shape[:-1])


class Log(Transform):
    def forward(self, x: Array) -> Array:
        return jnp.log(x)

    def inverse(self, y: Array) -> Array:
        return jnp.exp(y)

    def log_det(self, x: Array) -> Array:
        return -jnp.log(x).sum(-1)


@dataclass(frozen=True)
class Exp(Transform):
    """exp(slope · x)."""

    slope: Array | float

    def forward(self, x: Array) -> Array:
        return jnp.exp(self.slope * x)

    def inverse(self, y: Array) -> Array:
        return jnp.log(jnp.maximum(y, TINY)) / self.slope

    def log_det(self, x: Array) -> Array:
        return (self.slope * x + jnp.log(self.slope)).sum(-1)


@dataclass(frozen=True)
class Compress(Transform):
    """knee · asinh(x / knee). It gives the density heavy tails, so that one wild row cannot dominate training."""

    knee: Array

    def forward(self, x: Array) -> Array:
        size = jnp.where(x < 0, -x, x) / self.knee  # written out, this is twice as fast as jnp.asinh
        return jnp.where(x < 0, -self.knee, self.knee) * jnp.log(size + jnp.sqrt(1 + size**2))

    def inverse(self, y: Array) -> Array:
        return self.knee * jnp.sinh(y / self.knee)

    def log_det(self, x: Array) -> Array:
        return -0.5 * jnp.log(1 + (x / self.knee) ** 2).sum(-1)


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


@dataclass(frozen=True)
class Rectify(Transform):
    """The identity on positive values. A latent value below 0 is shown to the user as a zero.

    A column with a positive `floor` has no such latent values, and a zero in it is read as that floor.
    """

    floor: Array

    def forward(self, x: Array) -> Array:
        return jnp.where((x <= 0) & (self.floor > 0), self.floor, x)

    def inverse(self, y: Array) -> Array:
        return jnp.maximum(y, 0)

    def log_det(self, x: Array) -> Array:
        return jnp.zeros(x.shape[:-1], x.dtype)
