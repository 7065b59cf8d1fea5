"""Finds clipped samples and drop-outs in a few seconds of one channel."""

from dataclasses import dataclass

import numpy as np

LONGEST_DROPOUT = 0.12
"""In seconds. A longer run of zeros is taken for a pause, and could not be filled anyway."""
_SHORTEST_DROPOUT = 0.001
"""In seconds. A shorter run of zeros is ignored."""
_SIDE = 0.005
"""The seconds before and after a run of zeros over which the level of the sound is measured."""
_PLATEAU_TOLERANCE = 0.002
"""The most by which a clipped sample may lie below the peak, as a share of the peak."""
_CORNER_STEPS = 4
"""Beside a clipped plateau, the signal falls by more than this many quantiser steps, and as many tolerances."""
_PULSE_TRAIN_RATIO = 0.7
"""If the zeros in short runs exceed this share of the nonzero samples, the sound is taken for a train of pulses."""
_GATED_RATIO = 0.25
"""If they exceed this share, the level of a noise gate is estimated from all runs, and not only from the long ones."""
_CERTAIN_LEVEL = 0.25
"""A drop-out is certain only if the level on both sides of it is above this share of the RMS."""


@dataclass(frozen=True)
class Damage:
    """Masks of the samples that were cut off above, cut off below, and lost."""

    above: np.ndarray
    below: np.ndarray
    lost: np.ndarray
    certain: np.ndarray
    """The lost samples in sound so loud that no pause or noise gate explains them."""

    @classmethod
    def find(cls, samples: np.ndarray, rate: int) -> "Damage":
        return cls(_clipped(samples), _clipped(-samples), *_dropouts(samples, rate))

    @property
    def clipped(self) -> np.ndarray:
        return self.above | self.below


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop of each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def mask_of(starts: np.ndarray, stops: np.ndarray, length: int) -> np.ndarray:
    """The inverse of `runs`. The runs may overlap, and reach past both ends."""
    opened, closed = (np.bincount(edges.clip(0, length), minlength=length + 1) for edges in (starts, stops))
    return np.cumsum(opened - closed)[:length] > 0


def _clipped(x: np.ndarray) -> np.ndarray:
    """Clipping leaves plateaus at the highest value, with a corner at each end. A smooth peak has no corner."""
    peak = x.max()
    nothing = np.zeros(len(x), bool)
    if peak <= 0 or np.count_nonzero(x >= (1 - _PLATEAU_TOLERANCE) * peak) < 3:
        return nothing
    step = _step(x[x > peak / 2], peak / 30)
    tolerance = min(2.5 * step, _PLATEAU_TOLERANCE * peak)  # dither may have been added afterwards
    at_peak = x >= peak - tolerance
    starts, stops = _inner_runs(at_peak, 3)
    if not len(starts):
        return nothing
    corners = peak - np.minimum(x[starts - 1], x[stops])
    square = _between_plateaus(x, starts, stops, tolerance).mean() > 0.5
    has_corners = np.median(corners) > _CORNER_STEPS * max(step, tolerance)
    return at_peak if has_corners and not square else nothing


def _dropouts(x: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the short runs of zeros that interrupt sound abruptly: all of them, and those that are beyond doubt."""
    starts, stops = _inner_runs(x == 0, max(8, round(_SHORTEST_DROPOUT * rate)))
    short = stops - starts <= LONGEST_DROPOUT * rate
    n_nonzero = np.count_nonzero(x)
    n_short_zeros = (stops - starts)[short].sum()
    if not short.any() or n_short_zeros > _PULSE_TRAIN_RATIO * n_nonzero:
        return np.zeros(len(x), bool), np.zeros(len(x), bool)
    energy = np.r_[0, np.cumsum(np.square(x, dtype=float))]
    side = round(_SIDE * rate)
    before = energy[starts] - energy[(starts - side).clip(0)]
    after = energy[(stops + side).clip(max=len(x))] - energy[stops]
    level = np.sqrt(np.minimum(before, after) / side)
    rms = np.sqrt(energy[-1] / n_nonzero)
    # Faint sound rounds to zero by itself, and a noise gate closes at one level for long and short pauses alike.
    faint = 3 * _step(x[np.abs(x) < rms], rms / 5)
    pauses = level if n_short_zeros > _GATED_RATIO * n_nonzero else level[~short]
    gate = min(max(3 * np.median(level), rms), 10 * np.median(pauses)) if len(pauses) else 0
    lost = short & (level > faint) & ~_between_plateaus(x, starts, stops, 0)
    certain = lost & (level > max(_CERTAIN_LEVEL * rms, gate))
    lost &= level > gate
    return mask_of(starts[lost], stops[lost], len(x)), mask_of(starts[certain], stops[certain], len(x))


def _inner_runs(mask: np.ndarray, shortest: int) -> tuple[np.ndarray, np.ndarray]:
    starts, stops = runs(mask)
    kept = (stops - starts >= shortest) & (starts > 1) & (stops < len(mask) - 1)
    return starts[kept], stops[kept]


def _between_plateaus(x: np.ndarray, starts: np.ndarray, stops: np.ndarray, tolerance: float) -> np.ndarray:
    """Whether each run is flat on both sides too, as in a square wave."""
    return (np.abs(x[starts - 1] - x[starts - 2]) <= tolerance) & (np.abs(x[stops] - x[stops + 1]) <= tolerance)


def _step(values: np.ndarray, most: float) -> float:
    """The step of the quantiser that gave these values."""
    return float(np.diff(np.unique(values)).min(initial=most))
