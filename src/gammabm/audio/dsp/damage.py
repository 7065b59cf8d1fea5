"""Finds clipped samples and drop-outs in a few seconds of one channel."""

from dataclasses import dataclass

import numpy as np

LONGEST_DROPOUT = 0.12
"""In seconds. A longer run of zeros is taken for a pause, and could not be filled anyway."""
_SHORTEST_DROPOUT, _SIDE = 0.001, 0.005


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
    """The inverse of `runs`. They may overlap, and reach past both ends."""
    opened, closed = (np.bincount(edges.clip(0, length), minlength=length + 1) for edges in (starts, stops))
    return np.cumsum(opened - closed)[:length] > 0


def _clipped(x: np.ndarray) -> np.ndarray:
    """Clipping leaves plateaus at the highest value, with a corner at each end. A smooth peak has no corner."""
    peak, nothing = x.max(), np.zeros(len(x), bool)
    if peak <= 0 or np.count_nonzero(x >= 0.998 * peak) < 3:
        return nothing
    step = _step(x[x > peak / 2], peak / 30)
    tolerance = min(2.5 * step, 0.002 * peak)  # dither may have been added afterwards
    at_peak = x >= peak - tolerance
    starts, stops = _inner_runs(at_peak, 3)
    if not len(starts):
        return nothing
    corners = peak - np.minimum(x[starts - 1], x[stops])
    square = _between_plateaus(x, starts, stops, tolerance).mean() > 0.5
    return at_peak if np.median(corners) > 4 * max(step, tolerance) and not square else nothing


def _dropouts(x: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Short runs of zeros that sound stops for abruptly: all of them, and those that are beyond doubt."""
    starts, stops = _inner_runs(x == 0, max(8, round(_SHORTEST_DROPOUT * rate)))
    short = stops - starts <= LONGEST_DROPOUT * rate
    n_nonzero = np.count_nonzero(x)
    if not short.any() or (stops - starts)[short].sum() > 0.7 * n_nonzero:  # the second is a train of pulses
        return np.zeros(len(x), bool), np.zeros(len(x), bool)
    energy, side = np.r_[0, np.cumsum(np.square(x, dtype=float))], round(_SIDE * rate)
    before, after = (
        energy[starts] - energy[(starts - side).clip(0)],
        energy[(stops + side).clip(max=len(x))] - energy[stops],
    )
    level, rms = np.sqrt(np.minimum(before, after) / side), np.sqrt(energy[-1] / n_nonzero)
    # Faint sound rounds to zero by itself, and a noise gate closes at one level for long and short pauses alike.
    faint = 3 * _step(x[np.abs(x) < rms], rms / 5)
    pauses = level if (stops - starts)[short].sum() > 0.25 * n_nonzero else level[~short]
    gate = min(max(3 * np.median(level), rms), 10 * np.median(pauses)) if len(pauses) else 0
    lost = short & (level > faint) & ~_between_plateaus(x, starts, stops, 0)
    certain = lost & (level > max(0.25 * rms, gate))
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
