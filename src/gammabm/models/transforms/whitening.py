"""The transform of a whitened model, which warps each column, decorrelates the columns and compresses the tails."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.transforms.base import Composed, Domain, ModelTransform, Transform
from gammabm.models.transforms.steps import Compress, Exp, Linear, Rectify
from gammabm.models.transforms.warp import Warp

FEW_UNITS = 32
LOG_STD, _LOG_STD_OF_MANY = 0.05, 0.15
"""The `log_std` for up to `FEW_UNITS` hidden units, and for more. The logarithm of a gamma unit has about minus this
for its skewness, which no data can correct below a detection limit. But many units learn far more with the second."""
MAX_MIXED_COLUMNS = 256
"""Above this, a determinant at every update costs too much, and the whitening matrix is not learned."""
_CORRECTION_SCALE = 0.5
"""The learned correction of the whitening matrix is multiplied by this, over the root of the number of columns."""
_LOWEST_KNEE, _KNEE_RANGE = 1, 7
"""The compression of a column's tails begins between 1 and 8 standard deviations from its mean."""
_ZERO_ABOVE = 0.85
"""A point estimate is exactly 0 where the probability of a zero is above this."""


@register_dataclass
@dataclass(frozen=True)
class Whitening(ModelTransform):
    """All but `params` is fitted before training."""

    domain: Domain = field(metadata={"static": True})
    marginals: Warp
    floor: Any
    """Half the smallest training value of a column without zeros, and 0 for any other column."""
    matrix: Any
    """The inverse square root of the covariance of warped rows, after shrinkage (ZCA)."""
    shrinkage: Any
    """For each column, the share of its variance that training replaces with noise."""
    noise: Any
    """A square root of the covariance of all the noise that training adds to warped rows."""
    log_std: Any
    """The standard deviation of the logarithms that gamma units see."""
    params: dict[str, Any]
    """The raw `knee` of each column's compression, and for narrow rows a correction of the `matrix`."""

    keeps_columns_apart = False

    @classmethod
    def untrained(cls, domain: Domain, marginals: Warp, floor: Any, matrix: Any, shrinkage: Any, noise: Any) -> Self:
        """A transform whose learned part leaves whitened rows almost as they are."""
        n_columns = len(matrix)
        params: dict[str, Any] = {"knee": np.ones(n_columns, np.float32)}
        if n_columns <= MAX_MIXED_COLUMNS:
            params["matrix"] = np.zeros((n_columns, n_columns), np.float32)
        return cls(domain, marginals, floor, matrix, shrinkage, noise, np.float32(LOG_STD), params)

    def suited_to(self, n_units: int) -> Self:
        """For an RBM with this many hidden units."""
        return replace(self, log_std=np.float32(LOG_STD if n_units <= FEW_UNITS else _LOG_STD_OF_MANY))

    @classmethod
    def template(cls, domain: Domain, n_columns: int) -> Self:
        """A transform with arrays of the right shapes, whose values mean nothing."""
        vector = np.empty(n_columns, np.float32)
        square = np.empty((n_columns, n_columns), np.float32)
        marginals = Warp(*(vector for _ in fields(Warp)))
        return cls.untrained(domain, marginals, floor=vector, matrix=square, shrinkage=vector, noise=square)

    @property
    def n_columns(self) -> int:
        return len(self.matrix)

    @property
    def steps(self) -> tuple[Transform, ...]:
        if self.domain == "real":
            return self.warp, self.mixing
        return Rectify(self.floor), self.warp, self.mixing

    @property
    def warp(self) -> Transform:
        return self.marginals

    @property
    def mixing(self) -> Transform:
        steps: list[Transform] = [Linear(self.matrix)]
        if "matrix" in self.params:  # Adam moves all entries at the same rate, so each counts for less in a wide row
            correction = _CORRECTION_SCALE / self.n_columns**0.5 * self.params["matrix"]
            steps.append(Linear(jnp.eye(self.n_columns, dtype=correction.dtype) + correction))
        steps.append(Compress(_LOWEST_KNEE + _KNEE_RANGE * jax.nn.sigmoid(self.params["knee"])))
        if self.domain == "positive":
            steps.append(Exp(self.log_std))
        return Composed(tuple(steps))

    @property
    def visible_moments(self) -> tuple[Array, Array]:
        one = jnp.ones_like(self.shrinkage)
        if self.domain == "positive":
            return one, self.log_std**2 * one
        return 0 * one, one

    def warped_precision(self) -> np.ndarray:
        matrix = np.asarray(self.matrix, float)
        return matrix @ matrix.T

    def lowest_values(self) -> np.ndarray:
        return np.where(np.asarray(self.marginals.linear) > 0, -np.inf, 0)

    def zero_bounds(self) -> np.ndarray | None:
        return None if self.domain == "real" else np.asarray(self.floor)

    def average(self, draws: np.ndarray) -> np.ndarray:
        """The mean of the links, warped again. A latent value below 0 counts as the zero that it stands for."""
        warp = jax.device_get(self.marginals)
        links = warp.to_link(draws).clip(warp.lowest, warp.highest)
        is_zero = (links <= 0) & (warp.linear > 0) & (self.domain != "real")
        mean = np.where(is_zero, 0, links).mean(1)
        mean = np.where(is_zero.mean(1) > _ZERO_ABOVE, -1, mean)  # any negative link stands for an exact zero
        return warp.from_link(mean)
