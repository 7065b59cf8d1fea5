"""Runs of true values in a mask."""

import numpy as np


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def inner_runs(mask: np.ndarray, shortest: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs of at least this length that have two samples on each side."""
    starts, stops = runs(mask)
    kept = (stops - starts >= shortest) & (starts > 1) & (stops < len(mask) - 1)
    return starts[kept], stops[kept]


def mask_of(starts: np.ndarray, stops: np.ndarray, length: int) -> np.ndarray:
    """The inverse of `runs`. The runs may overlap, and reach past both ends."""
    opened, closed = (np.bincount(edges.clip(0, length), minlength=length + 1) for edges in (starts, stops))
    return np.cumsum(opened - closed)[:length] > 0


def between_plateaus(x: np.ndarray, starts: np.ndarray, stops: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether `x` is flat on both sides of each inner run, as in a square wave."""
    return (np.abs(x[starts - 1] - x[starts - 2]) <= tolerance) & (np.abs(x[stops] - x[stops + 1]) <= tolerance)


def quantiser_step(values: np.ndarray, most: float) -> float:
    """The step of the quantiser that gave these values."""
    return float(np.diff(np.unique(values)).min(initial=most))
