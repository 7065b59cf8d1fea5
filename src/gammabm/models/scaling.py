"""The normalisation of each column (Section IV-B-3), and the statistics that it is fitted from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import register_dataclass

from gammabm.models.architectures.base import Domain
from gammabm.models.compute import in_threads, reduce_columns, to_device
from gammabm.models.transforms import TINY, Affine, Chain, Composed, Floor, Log, Transform


@register_dataclass
@dataclass(frozen=True)
class ColumnScaling(Chain):
    """For each column, (x - offset) / scale; in the "log" domain, that of log x.

    Where values must be positive, a zero is read as `floor`: half the column's smallest positive training
    value, the usual stand-in for a measurement below the limit of detection. Gamma units take half the
    column's mean if that is less.
    """

    domain: Domain = field(metadata={"static": True})
    offset: Array
    scale: Array
    floor: Array

    @property
    def steps(self) -> tuple[Transform, ...]:
        affine = Affine(self.offset, self.scale)
        if self.domain == "log":
            return Floor(self.floor), Log(), affine
        return (affine, Floor(self.floor / self.scale)) if self.domain == "positive" else (affine,)

    def log_det(self, x: Array) -> Array:
        """Binary values have a probability and not a density, so no Jacobian applies to them."""
        return super().log_det(x) * (self.domain != "binary")


@register_dataclass
@dataclass(frozen=True)
class Moments:
    """The mean and variance of each scaled column in training. Annealing and imputation start from them."""

    mean: Array
    variance: Array

    def z_scores(self, domain: Domain) -> Transform:
        """From scaled rows to their distance from the mean in standard deviations; if positive, on a log scale."""
        std = jnp.sqrt(self.variance)
        if domain != "positive":
            return Affine(self.mean, std)
        return Composed((Affine(0.0, self.mean), Log(), Affine(0.0, jnp.minimum(std / self.mean, 1))))


def summarise(blocks: Iterable[np.ndarray], domain: Domain) -> np.ndarray:
    """For each column of float32 blocks: (count, mean, sum of squared deviations, peak, least positive value).

    In the "log" domain all but the last are those of the logarithms of the non-zero values.
    """
    return merge(np.array(list(in_threads(partial(_summarise_block, domain), blocks))))


def _summarise_block(domain: Domain, block: np.ndarray) -> list[np.ndarray]:
    least = low = reduce_columns(np.minimum, block)
    if low.min() < TINY:
        # Positive floats are ordered like their bits, and the subtraction wraps all smaller ones round to the top.
        tiny, infinite = np.array([TINY, np.inf], np.float32).view(np.uint32)
        least = (np.minimum(reduce_columns(np.minimum, block.view(np.uint32) - tiny), infinite - tiny) + tiny).view(
            np.float32
        )
    values, count = block, np.full(len(low), len(block))
    if domain == "log":
        values, count = np.log(np.where(block >= TINY, block, 1)), (block >= TINY).sum(0)
        low = values.min(0)
    peak = np.maximum(reduce_columns(np.maximum, values), -low)
    mean = values.sum(0, dtype=np.float64) / np.maximum(count, 1)
    unit = np.where(peak > 0, peak, 1)  # squares of float32 values would overflow
    deviations = values - mean.astype(values.dtype)
    deviations /= unit
    if domain == "log":
        deviations *= block >= TINY
    squares = np.einsum("ij,ij->j", deviations, deviations) * np.square(unit, dtype=np.float64)
    return [count, mean, squares, peak, least]


def merge(summaries: np.ndarray) -> np.ndarray:
    """One summary from several stacked ones."""
    counts, means, squares, peaks, least = summaries.transpose(1, 0, 2)
    mean = (counts * means).sum(0) / np.maximum(counts.sum(0), 1)
    squares = squares + counts * (means - mean) ** 2
    return np.array([counts.sum(0), mean, squares.sum(0), peaks.max(0), least.min(0)])


def fit_scaling(summary: np.ndarray, domain: Domain, normalisation: str) -> tuple[ColumnScaling, Moments]:
    """Normalisation "std" also centres, unless the model needs positive rows; "mean" is Eq. 39."""
    count, mean, squares, peak, least = summary
    std = np.sqrt(squares / np.maximum(count, 1))
    floor = np.where(np.isfinite(least), least / 2, np.finfo(np.float32).eps)
    if domain == "positive":  # in sparse counts, a floor near the smallest count would make the column look constant
        floor = np.where(mean > 0, np.minimum(floor, mean / 2), floor)
    scale = {"none": np.ones_like(mean), "std": std, "mean": np.abs(mean), "max": peak}[normalisation]
    if normalisation != "none":  # a constant column has no standard deviation to divide by
        constant = {"log": np.ones_like(peak), "positive": np.maximum(peak, floor)}.get(
            domain, np.where(peak > 0, peak, 1)
        )
        scale = np.where(scale > 1e-6 * peak, scale, constant)
    offset = mean if normalisation == "std" and domain != "positive" else np.zeros_like(mean)
    if domain == "binary":
        offset, scale = np.zeros_like(mean), np.maximum(peak, 1)
    centre = ((np.maximum(mean, floor) if domain == "positive" else mean) - offset) / scale
    variance = np.where(std > 1e-6 * peak, (std / scale) ** 2, 1)
    arrays = to_device((offset, scale, floor, centre, variance))
    return ColumnScaling(domain, *arrays[:3]), Moments(*arrays[3:])
