"""Measures of a power spectrogram that need no model: its noise floor, its partials and its bandwidth."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_GROUP = 8
_STRETCH = 128
"""Frames. The floor may change from one stretch to the next."""
_PAUSE_FRAMES, _PAUSE_BIAS = 128, 2.0
"""128 smoothed frames are about 4 s."""
_SHORTEST_SECONDS = 1.5
"""A shorter recording may be a single word with no pause, so no steady noise is measured in it."""
_CLIFF_DB, _EMPTY_DB = 22, 45


def grouped(power: np.ndarray) -> np.ndarray:
    """The mean of each group of neighbouring bins, which varies much less than one bin does."""
    starts = np.arange(0, power.shape[-1], _GROUP)
    return np.add.reduceat(power, starts, -1) / np.diff(starts, append=power.shape[-1]).astype(np.float32)


def ungrouped(values: np.ndarray, n_bins: int) -> np.ndarray:
    return values.repeat(_GROUP, -1)[..., :n_bins]


def noise_floor(groups: np.ndarray) -> np.ndarray:
    """The power of steady, broad noise in `grouped` power of shape (channels, frames, groups).

    It is a low quantile over time, and then a median over frequency, so that a held note does not count.
    """
    stretches = np.array_split(groups, max(1, groups.shape[1] // _STRETCH), 1)
    low = np.stack([1.5 * np.quantile(stretch, 0.2, 1) for stretch in stretches], 1)
    broad = np.median(sliding_window_view(np.pad(low, [(0, 0), (0, 0), (2, 2)], "edge"), 5, -1), -1)
    return broad.repeat([stretch.shape[1] for stretch in stretches], 1).astype(np.float32)


def pause_floor(power: np.ndarray, frame_rate: float) -> np.ndarray:
    """The power of steady noise in each of (channels, frames, bins), for a sound that leaves every bin now and then.

    It is a low quantile of the smoothed power over the surrounding seconds, corrected for the bias of that.
    """
    if power.shape[1] < _SHORTEST_SECONDS * frame_rate:
        return np.zeros_like(power)
    step = max(1, round(0.032 * frame_rate))
    smooth = _running(np.add, power[:, :: max(1, step // 2)], 5, 1)[:, ::2] / 5
    smooth = smooth[:, 1:-1]  # the frames at both ends are partly empty
    width = min(smooth.shape[1], _PAUSE_FRAMES)
    starts = np.linspace(0, smooth.shape[1] - width, 1 + 3 * (smooth.shape[1] - width) // width).round().astype(int)
    rank = width // 8
    lows = np.stack([np.partition(smooth[:, start : start + width], rank, 1)[:, rank] for start in starts], 1)
    times = np.linspace(0, smooth.shape[1], power.shape[1])
    return np.exp(interpolation(times, starts + width / 2).T @ np.log(_PAUSE_BIAS * lows + np.float32(1e-30)))


def partials(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the peaks of (channels, frames, bins) that hold their pitch for 9 frames: notes, and constant tones."""
    logs = np.log(_running(np.add, power, 5, 1) + np.float32(1e-30))
    peaks = logs > _running(np.add, logs, 9, 2) / 9 + 1
    held, constant = _running(np.logical_and, peaks, 9, 1), peaks.mean(1, keepdims=True) > 0.8
    return held & ~constant, held & constant


def bandwidth(power: np.ndarray, rate: int) -> float:
    """The frequency at which a mean power spectrum falls off a cliff for good, or else half the rate.

    Natural sound fades by far less than `_CLIFF_DB` within a third of an octave, and filters by more.
    """
    hertz = np.linspace(0, rate / 2, len(power))
    decibels = 10 * np.log10(power / max(power.max(), 1e-30) + 1e-16)
    beyond = np.maximum.accumulate(decibels[::-1])[::-1]  # the highest level at or above each frequency
    later = np.interp(1.26 * hertz, hertz, beyond)
    cliffs = np.flatnonzero((beyond - later > _CLIFF_DB) & (later < -_EMPTY_DB) & (hertz > 500))
    if not len(cliffs):
        return rate / 2
    steepest = cliffs[np.argmax((beyond - later)[cliffs])]
    return float(hertz[np.argmax(beyond < np.interp(0.85 * hertz[steepest], hertz, beyond) - _CLIFF_DB / 2)])


def interpolation(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `knots` to their linear interpolation at `x`: (knots, x)."""
    return np.array([np.interp(x, knots, peak) for peak in np.eye(len(knots))], np.float32)


def _running(operation: np.ufunc, x: np.ndarray, width: int, axis: int) -> np.ndarray:
    padded = np.pad(x, [(width // 2,) * 2 if a == axis else (0, 0) for a in range(x.ndim)], "edge")
    return reduce(operation, np.moveaxis(sliding_window_view(padded, width, axis), -1, 0))
