"""The transform of a whitened model: warp each column, decorrelate the columns, and compress the tails."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.architectures.base import Domain, Params
from gammabm.models.transforms import HUGE, TINY, Composed, Transform

LOG_STD = 0.15
"""The standard deviation of the logarithms that gamma units see. At this size the units start almost symmetric."""
MAX_MIXED_COLUMNS = 256
"""Above this, a determinant at every update costs too much, and the whitening matrix is not learned."""
_LARGEST_LINK = 80.0


@register_dataclass
@dataclass(frozen=True)
class Warp(Transform):
    """Makes each column roughly standard normal. It computes with NumPy or JAX, whichever it is given.

    The link is log(x / unit). Where `linear` is 1 it is asinh(x / unit), which is like the logarithm for large
    values and passes through 0, so that a zero can stand for a latent value at or below 0. The standardised
    link z then becomes sinh(tail · asinh(z) - skew), which is standardised again.
    """

    linear: Any
    unit: Any
    centre: Any
    width: Any
    tail: Any
    skew: Any
    mean: Any
    std: Any
    lowest: Any = -_LARGEST_LINK
    highest: Any = _LARGEST_LINK
    """Links are kept between these on the way back. Heavy tails would otherwise give a rare draw an absurd size."""

    def link(self, x: Any) -> Any:
        xp = x.__array_namespace__()
        ratio = xp.clip(x / self.unit, -1e35, 1e35)
        return xp.where(self.linear > 0, xp.asinh(ratio), xp.log(xp.maximum(ratio, TINY)))

    def unlink(self, link: Any) -> Any:
        xp = link.__array_namespace__()
        link = xp.clip(xp.clip(link, self.lowest, self.highest), -_LARGEST_LINK, _LARGEST_LINK)
        signed, positive = self.unit * xp.sinh(link), xp.maximum(self.unit * xp.exp(link), TINY)
        return xp.clip(xp.where(self.linear > 0, signed, positive), -HUGE, HUGE)

    def from_link(self, link: Any) -> Any:
        xp = link.__array_namespace__()
        return (xp.sinh(self.tail * xp.asinh((link - self.centre) / self.width) - self.skew) - self.mean) / self.std

    def to_link(self, y: Any) -> Any:
        xp = y.__array_namespace__()
        return self.centre + self.width * xp.sinh((xp.asinh(y * self.std + self.mean) + self.skew) / self.tail)

    def forward(self, x: Any) -> Any:
        return self.from_link(self.link(x))

    def inverse(self, y: Any) -> Any:
        return self.unlink(self.to_link(y))

    def log_det(self, x: Array) -> Array:
        return log_slopes(self.forward, x).sum(-1)


@register_dataclass
@dataclass(frozen=True)
class Whitening:
    """The part of the transform that is fitted before training."""

    warp: Warp
    matrix: Any
    """The inverse square root of the covariance of warped rows, after shrinkage (ZCA)."""
    shrinkage: Any
    """For each column, the share of its variance that training replaces with independent noise."""
    noise: Any
    """A square root of the covariance of all the noise that training adds to warped rows."""

    def visible(self, mixing: Params, domain: Domain) -> Transform:
        """From warped rows to the values of the visible units, given the learned part of the transform."""
        size = len(self.matrix)
        steps: list[Transform] = [Linear(self.matrix)]
        if "matrix" in mixing:  # Adam moves all entries at the same rate, so each counts for less in a wide table
            steps.append(Linear(jnp.eye(size) + 0.5 / size**0.5 * mixing["matrix"]))
        steps.append(Compress(1 + 7 * jax.nn.sigmoid(mixing["knee"])))
        return Composed((*steps, Exp()) if domain == "positive" else tuple(steps))


def initial_mixing(n_columns: int) -> dict[str, Any]:
    """The parameters of `Whitening.visible` that leave whitened rows almost as they are."""
    matrix = {"matrix": np.zeros((n_columns, n_columns), np.float32)} if n_columns <= MAX_MIXED_COLUMNS else {}
    return matrix | {"knee": np.ones(n_columns, np.float32)}


def log_slopes(function: Any, x: Array) -> Array:
    """The logarithm of the derivative at each value, for an increasing function that keeps columns apart."""
    return jnp.log(jax.jvp(function, (x,), (jnp.ones_like(x),))[1])


@dataclass(frozen=True)
class Linear(Transform):
    matrix: Array

    def forward(self, x: Array) -> Array:
        return x @ self.matrix

    def inverse(self, y: Array) -> Array:
        return y @ jnp.linalg.inv(self.matrix)

    def log_det(self, x: Array) -> Array:
        return jnp.broadcast_to(jnp.linalg.slogdet(self.matrix)[1], x.shape[:-1])


@dataclass(frozen=True)
class Compress(Transform):
    """knee · asinh(x / knee). It gives the density heavy tails, so that one wild row cannot dominate training."""

    knee: Array

    def forward(self, x: Array) -> Array:
        size = jnp.where(x < 0, -x, x) / self.knee  # twice as fast as jnp.asinh
        return jnp.where(x < 0, -self.knee, self.knee) * jnp.log(size + jnp.sqrt(1 + size**2))

    def inverse(self, y: Array) -> Array:
        return self.knee * jnp.sinh(y / self.knee)

    def log_det(self, x: Array) -> Array:
        return -0.5 * jnp.log(1 + (x / self.knee) ** 2).sum(-1)


class Exp(Transform):
    def forward(self, x: Array) -> Array:
        return jnp.exp(LOG_STD * x)

    def inverse(self, y: Array) -> Array:
        return jnp.log(jnp.maximum(y, TINY)) / LOG_STD

    def log_det(self, x: Array) -> Array:
        return (LOG_STD * x + float(np.log(LOG_STD))).sum(-1)


class Rectify(Transform):
    """The identity, except that a latent value below 0 is shown to the user as a zero."""

    def forward(self, x: Array) -> Array:
        return x

    def inverse(self, y: Array) -> Array:
        return jnp.maximum(y, 0)

    def log_det(self, x: Array) -> Array:
        return jnp.zeros(x.shape[:-1], x.dtype)
