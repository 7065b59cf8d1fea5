"""The map from a user's units to the rows that a model sees (Section IV-B-3)."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.models.architectures.base import Domain


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scaling:
    """For each column, (x - offset) / scale; in the "log" domain, of log x.

    Where values must be positive, a zero is read as `floor`: half the column's smallest positive training
    value, the usual stand-in for a measurement below the limit of detection. `mean` and `variance` are
    those of the normalised training rows; annealing and imputation start from them.
    """

    domain: Domain = field(metadata={"static": True})
    offset: Array
    scale: Array
    floor: Array
    mean: Array
    variance: Array

    def normalise(self, x: Array) -> Array:
        x = self._floored(x)
        return ((jnp.log(x) if self.domain == "log" else x) - self.offset) / self.scale

    def restore(self, rows: Array) -> Array:
        x = rows * self.scale + self.offset
        return jnp.exp(x) if self.domain == "log" else x

    def log_jacobian(self, x: Array) -> Array:
        """What turns the log density of `normalise(x)` into that of x."""
        stretch = jnp.log(self._floored(x)) if self.domain == "log" else jnp.zeros_like(x)
        return -(stretch + (self.domain != "binary") * jnp.log(self.scale)).sum(-1)

    def standardise(self, rows: Array) -> Array:
        """How far normalised rows lie from the mean, in standard deviations; if positive, on a log scale."""
        return (jnp.log(rows / self.mean) if self.domain == "positive" else rows - self.mean) / self._spread

    def at_level(self, level: Array) -> Array:
        """The inverse of `standardise`."""
        shift = level * self._spread
        return self.mean * jnp.exp(shift) if self.domain == "positive" else self.mean + shift

    @property
    def _spread(self) -> Array:
        std = jnp.sqrt(self.variance)
        return jnp.minimum(std / self.mean, 1) if self.domain == "positive" else std

    def _floored(self, x: Array) -> Array:
        return jnp.where(x == 0, self.floor, x) if self.domain in ("positive", "log") else x


def summarise(blocks: Iterable[np.ndarray], domain: Domain) -> np.ndarray:
    """For each column: (count, mean, sum of squared deviations, peak, least positive value).

    In the "log" domain all but the last are those of the logarithms of the non-zero values.
    """
    summaries = []
    for block in blocks:
        low = block.min(0)
        least = low if low.min() > 0 else np.where(block > 0, block, np.float32(np.inf)).min(0)
        values, count = block, np.full(len(low), len(block))
        if domain == "log":
            values, count = np.log(np.where(block > 0, block, 1)), (block > 0).sum(0)
            low = values.min(0)
        peak = np.maximum(values.max(0), -low)
        mean = values.sum(0, dtype=np.float64) / np.maximum(count, 1)
        unit = np.where(peak > 0, peak, 1)  # squares of float32 values would overflow
        deviations = (values - mean.astype(values.dtype)) / unit
        if domain == "log":
            deviations *= block > 0
        squares = np.einsum("ij,ij->j", deviations, deviations) * np.square(unit, dtype=np.float64)
        summaries.append([count, mean, squares, peak, least])
    return merge(np.array(summaries))


def merge(summaries: np.ndarray) -> np.ndarray:
    """One summary from several stacked ones."""
    counts, means, squares, peaks, least = summaries.transpose(1, 0, 2)
    mean = (counts * means).sum(0) / np.maximum(counts.sum(0), 1)
    squares = squares + counts * (means - mean) ** 2
    return np.array([counts.sum(0), mean, squares.sum(0), peaks.max(0), least.min(0)])


def fit_scaling(summary: np.ndarray, domain: Domain, normalisation: str) -> Scaling:
    """Normalisation "std" also centres, unless the model needs positive rows; "mean" is Eq. 39."""
    count, mean, squares, peak, least = summary
    std = np.sqrt(squares / np.maximum(count, 1))
    floor = np.where(np.isfinite(least), least / 2, np.finfo(np.float32).eps)
    scale = {"none": np.ones_like(mean), "std": std, "mean": np.abs(mean), "max": peak}[normalisation]
    if normalisation != "none":  # a constant column has no spread to divide by
        constant = {"log": np.ones_like(peak), "positive": np.maximum(peak, floor)}.get(
            domain, np.where(peak > 0, peak, 1)
        )
        scale = np.where(scale > 1e-6 * peak, scale, constant)
    offset = mean if normalisation == "std" and domain != "positive" else np.zeros_like(mean)
    if domain == "binary":
        offset, scale = np.zeros_like(mean), np.maximum(peak, 1)
    centre = ((np.maximum(mean, floor) if domain == "positive" else mean) - offset) / scale
    variance = np.where(std > 1e-6 * peak, (std / scale) ** 2, 1)
    arrays = offset, scale, floor, centre, variance
    return Scaling(domain, *(jax.device_put(array.astype(np.float32)) for array in arrays))
