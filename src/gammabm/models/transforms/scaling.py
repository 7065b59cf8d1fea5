"""The transform that normalises each column on its own (Section IV-B-3)."""

from dataclasses import dataclass, field
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.transforms.base import Composed, Domain, Inverted, ModelTransform, Transform
from gammabm.models.transforms.steps import Affine, Floor, Log


@register_dataclass
@dataclass(frozen=True)
class Scaling(ModelTransform):
    """(x - offset) / scale for each column. In the "log" domain, log x takes the place of x."""

    domain: Domain = field(metadata={"static": True})
    offset: Array
    scale: Array
    floor: Array
    """What a zero is read as, where values must be positive."""
    mean: Array
    """With `variance`, the moments of each scaled column in training."""
    variance: Array

    keeps_columns_apart = True

    @classmethod
    def identity(cls, domain: Domain, n_columns: int) -> Self:
        zero: Any = np.zeros(n_columns, np.float32)
        return cls(domain, offset=zero, scale=zero + 1, floor=zero, mean=zero + 1, variance=zero + 1)

    @property
    def n_columns(self) -> int:
        return len(self.scale)

    @property
    def steps(self) -> tuple[Transform, ...]:
        affine = Affine(self.offset, self.scale)
        if self.domain == "log":
            return Floor(self.floor), Log(), affine
        if self.domain == "positive":
            return affine, Floor(self.floor / self.scale)
        return (affine,)

    def log_det(self, x: Array) -> Array:
        if self.domain == "binary":  # binary values have a probability and not a density, so no Jacobian applies
            return jnp.zeros(x.shape[:-1], x.dtype)
        return super().log_det(x)

    @property
    def z_scores(self) -> Transform:
        """From scaled rows to their distance from the mean in standard deviations, on a log scale if positive."""
        std = jnp.sqrt(self.variance)
        if self.domain != "positive":
            return Affine(self.mean, std)
        return Composed((Affine(0.0, self.mean), Log(), Affine(0.0, jnp.minimum(std / self.mean, 1))))

    @property
    def warp(self) -> Transform:
        return Composed((self, self.z_scores))

    @property
    def mixing(self) -> Transform:
        return Inverted(self.z_scores)

    @property
    def visible_moments(self) -> tuple[Array, Array]:
        return self.mean, self.variance

    def warped_precision(self) -> np.ndarray:
        return np.eye(self.n_columns)

    def lowest_values(self) -> np.ndarray:
        return np.full(self.n_columns, 0 if self.domain in ("positive", "log") else -np.inf)

    def zero_bounds(self) -> None:
        return None

    def average(self, draws: np.ndarray) -> np.ndarray:
        return draws.mean(1)
