"""The warp that makes each column of a whitened model roughly standard normal."""

from dataclasses import dataclass
from typing import Any

from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.transforms.base import HUGE, TINY, Transform, log_slopes

_LARGEST_LINK = 80.0
"""The exponential of a larger link would come close to overflowing float32."""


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
        positive = xp.where(self.linear > 0, 1, xp.maximum(ratio, TINY))  # an unused log(0) would make gradients NaN
        return xp.where(self.linear > 0, xp.asinh(ratio), xp.log(positive))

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
