"""Measures of a power spectrogram that need no model: its noise floor, its partials and its bandwidth."""

from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_GROUP = 8
"""The number of neighbouring bins that `grouped` averages."""
_STRETCH = 128
"""The number of frames in a stretch. The noise floor may change from one stretch to the next."""
_FLOOR_QUANTILE, _FLOOR_BIAS = 0.2, 1.5
"""The noise floor is this quantile of the power over a stretch, times a factor that corrects for its bias."""
_PAUSE_STEP = 0.032
"""The approximate time, in seconds, between the smoothed frames of `pause_floor`."""
_PAUSE_FRAMES = 128
"""The number of smoothed frames over which `pause_floor` takes a low quantile. They last about 4 s."""
_PAUSE_BIAS = 2.0
"""The factor that corrects for the bias of that quantile."""
_SHORTEST_SECONDS = 1.5
"""A shorter recording may be a single word with no pause, so no steady noise is measured in it."""
_CONSTANT_SHARE = 0.8
"""A bin that is a peak in more than this share of the frames holds a constant tone."""
_THIRD_OCTAVE = 1.26
_CLIFF_DB, _EMPTY_DB = 22, 45
"""At a cliff, the spectrum falls by over `_CLIFF_DB` in a third of an octave, to over `_EMPTY_DB` below its peak."""
_LOWEST_CLIFF_HZ = 500
"""Cliffs are looked for only above this frequency."""
_PASSBAND_RATIO = 0.85
"""The level before a cliff is read at this share of the cliff's frequency."""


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
    low = np.stack([_FLOOR_BIAS * np.quantile(stretch, _FLOOR_QUANTILE, 1) for stretch in stretches], 1)
    padded = np.pad(low, [(0, 0), (0, 0), (2, 2)], "edge")
    broad = np.median(sliding_window_view(padded, 5, -1), -1)
    return broad.repeat([stretch.shape[1] for stretch in stretches], 1).astype(np.float32)


def pause_floor(power: np.ndarray, frame_rate: float) -> np.ndarray:
    """The power of steady noise in (channels, frames, bins), for a sound that pauses in every bin now and then.

    It is a low quantile of the smoothed power over the surrounding seconds, corrected for the quantile's bias.
    """
    if power.shape[1] < _SHORTEST_SECONDS * frame_rate:
        return np.zeros_like(power)
    step = max(1, round(_PAUSE_STEP * frame_rate))
    smooth = _running(np.add, power[:, :: max(1, step // 2)], 5, 1)[:, ::2] / 5
    smooth = smooth[:, 1:-1]  # the frames at both ends are partly empty
    width = min(smooth.shape[1], _PAUSE_FRAMES)
    last_start = smooth.shape[1] - width
    n_windows = 1 + 3 * last_start // width
    starts = np.linspace(0, last_start, n_windows).round().astype(int)
    rank = width // 8
    lows = np.stack([np.partition(smooth[:, start : start + width], rank, 1)[:, rank] for start in starts], 1)
    times = np.linspace(0, smooth.shape[1], power.shape[1])
    log_floors = np.log(_PAUSE_BIAS * lows + np.float32(1e-30))
    weights = interpolation(times, starts + width / 2)
    return np.exp(np.einsum("wf,cwb->cfb", weights, log_floors))  # BLAS would leave its threads spinning


def partials(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the peaks of (channels, frames, bins) that hold their pitch for 9 frames: notes, and constant tones."""
    logs = np.log(_running(np.add, power, 5, 1) + np.float32(1e-30))
    peaks = logs > _running(np.add, logs, 9, 2) / 9 + 1
    held = _running(np.logical_and, peaks, 9, 1)
    constant = peaks.mean(1, keepdims=True) > _CONSTANT_SHARE
    return held & ~constant, held & constant


def bandwidth(power: np.ndarray, rate: int) -> float:
    """The frequency at which a mean power spectrum falls off a cliff for good, or else half the rate.

    Natural sound fades by far less than `_CLIFF_DB` within a third of an octave, and filters by more.
    """
    hertz = np.linspace(0, rate / 2, len(power))
    decibels = 10 * np.log10(power / max(power.max(), 1e-30) + 1e-16)
    beyond = np.maximum.accumulate(decibels[::-1])[::-1]  # the highest level at or above each frequency
    later = np.interp(_THIRD_OCTAVE * hertz, hertz, beyond)
    cliffs = np.flatnonzero((beyond - later > _CLIFF_DB) & (later < -_EMPTY_DB) & (hertz > _LOWEST_CLIFF_HZ))
    if not len(cliffs):
        return rate / 2
    steepest = cliffs[np.argmax((beyond - later)[cliffs])]
    passband = np.interp(_PASSBAND_RATIO * hertz[steepest], hertz, beyond)
    edge = np.argmax(beyond < passband - _CLIFF_DB / 2)
    return float(hertz[edge])


def interpolation(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `knots` to their linear interpolation at `x`: (knots, x)."""
    return np.array([np.interp(x, knots, peak) for peak in np.eye(len(knots))], np.float32)


def _running(operation: np.ufunc, x: np.ndarray, width: int, axis: int) -> np.ndarray:
    """Reduce the `width` values around each position along `axis`. The values at the edges are repeated."""
    padding = [(0, 0)] * x.ndim
    padding[axis] = (width // 2, width // 2)
    padded = np.pad(x, padding, "edge")
    return reduce(operation, np.moveaxis(sliding_window_view(padded, width, axis), -1, 0))
