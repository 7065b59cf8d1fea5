"""Fits the normalisation of each column (Section IV-B-3) from statistics that are gathered in one pass."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from gammabm.models.transforms import Domain, Scaling
from gammabm.models.transforms.base import TINY
from gammabm.runtime.blocks import reduce_columns
from gammabm.runtime.compilation import to_device
from gammabm.runtime.threads import in_threads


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
        least_bits = reduce_columns(np.minimum, block.view(np.uint32) - tiny)
        least = (np.minimum(least_bits, infinite - tiny) + tiny).view(np.float32)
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


def fit_scaling(summary: np.ndarray, domain: Domain, normalisation: str) -> Scaling:
    """Normalisation "std" also centres, unless the model needs positive rows. Normalisation "mean" is Eq. 39.

    Where values must be positive, a zero is read as half the column's smallest positive value, which is the usual
    stand-in for a measurement below the limit of detection. Gamma units take half the column's mean if that is less.
    """
    count, mean, squares, peak, least = summary
    std = np.sqrt(squares / np.maximum(count, 1))
    floor = np.where(np.isfinite(least), least / 2, np.finfo(np.float32).eps)
    if domain == "positive":  # in sparse counts, a floor near the smallest count would make the column look constant
        floor = np.where(mean > 0, np.minimum(floor, mean / 2), floor)

    scale = {"none": np.ones_like(mean), "std": std, "mean": np.abs(mean), "max": peak}[normalisation]
    if normalisation != "none":
        scale = np.where(scale > 1e-6 * peak, scale, _scale_of_a_constant(domain, peak, floor))
    offset = mean if normalisation == "std" and domain != "positive" else np.zeros_like(mean)
    if domain == "binary":
        offset, scale = np.zeros_like(mean), np.maximum(peak, 1)

    if domain == "positive":
        mean = np.maximum(mean, floor)
    variance = np.where(std > 1e-6 * peak, (std / scale) ** 2, 1)
    return Scaling(domain, *to_device((offset, scale, floor, (mean - offset) / scale, variance)))


def _scale_of_a_constant(domain: Domain, peak: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """What a column is divided by if it has no standard deviation."""
    if domain == "log":
        return np.ones_like(peak)
    if domain == "positive":
        return np.maximum(peak, floor)
    return np.where(peak > 0, peak, 1)
