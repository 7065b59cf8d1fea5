"""Finds clipped samples in a few seconds of one channel.

Clipping piles samples up at one level. That level need not be the highest, because a louder passage or a click may have
been added later. The plateaus there are either exact, or rippled by resampling or lossy coding.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gammabm.audio.dsp.runs import between_plateaus, inner_runs, mask_of, quantiser_step, runs

_OFFSET_STRIDE = 7
"""A DC offset, at which quiet samples would pile up, is measured on one sample in so many."""
_LOWEST_LEVEL = 0.03
"""Clipping is looked for above this share of the peak."""
_PLATEAU_TOLERANCE = 0.002
"""The most by which the samples of an exact plateau differ from its level, as a share of that level."""
_EXACT_SHARE = 0.6
"""Exact plateaus hold more than this share of a pile. Rounding makes a few of them among rippled ones too."""
_CORNER_STEPS = 4
"""Beside an exact plateau, the signal falls by more than this many quantiser steps, and as many tolerances."""
_SHOULDER, _RIPPLE_LOW, _RIPPLE_HIGH = 0.8, 0.93, 1.15
"""Shares of the level. Most samples of a rippled plateau are above the second, and their mean is below the third. The
ripple spoils its shoulders too, so all its samples above the first are redrawn."""
_FLATNESS = 0.66
"""Rippled plateaus hold more than this share of the samples above their shoulders. The peaks of a sine hold 0.59."""
_PILE_RATIO = 2.5
"""At a level of clipping, the density of the samples is over this many times that on the shoulders."""
_CEILING_EDGES, _CEILING_SCORE = (0.69, 0.97, 1.15), 2.5
"""The peaks of blocks are counted in the two ranges between these shares of a level. By chance, a third would fall in
the upper one. At a level of clipping, that count is too high by more than this many binomial standard deviations."""
_FEWEST_PLATEAUS = 12
"""With fewer peaks at one level, flat ones may be an accident."""
_COARSEST_STEP = 0.02
"""A quantiser whose step is a larger share of a level piles samples up there by itself."""
_BIN = 0.01
"""The width of the histogram's bins, in the logarithm of the level."""
_BLOCK_SECONDS = 0.04
_STATIC_FLATNESS = 0.4
"""A block whose spectrum is flatter is static, whose peaks cannot be predicted. That of white noise is 0.56."""
_PITCH_PERIODS, _VOICED_CORRELATION = (0.0025, 0.016), 0.3
"""A block is voiced if its autocorrelation exceeds this at any lag in that range of seconds."""
_STATIC_BLOCKS = 6
"""So many clipped blocks in a row without a voice are static of any colour, because no consonant lasts that long."""
_SQUARE_SHARE = 0.9
"""A block with more of its samples on plateaus is a square wave."""


def find(samples: np.ndarray, rate: int, inside: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the samples that were cut off above and below, in sound whose peaks can be restored.

    With the mask `inside`, only those samples are looked at.
    """
    inside = np.ones(len(samples), bool) if inside is None else inside
    if not inside.any():
        return inside, inside
    samples = (samples - np.median(samples[inside][::_OFFSET_STRIDE])) * inside
    above, below = _plateaus(samples, rate), _plateaus(-samples, rate)
    if not (above.any() or below.any()):
        return above, below
    size = round(_BLOCK_SECONDS * rate)
    on_plateaus = _blocks(above | below, size).mean(1)
    restorable = ~_is_static(_blocks(samples, size), on_plateaus > 0, rate) & (on_plateaus < _SQUARE_SHARE)
    kept = restorable.repeat(size)[: len(samples)]
    return above & kept, below & kept


def _is_static(blocks: np.ndarray, is_clipped: np.ndarray, rate: int) -> np.ndarray:
    centred = blocks - blocks.mean(1, keepdims=True)
    power = np.square(np.abs(np.fft.rfft(centred, 2 * blocks.shape[1])), dtype=float) + 1e-300
    is_white = np.exp(np.log(power).mean(1)) > _STATIC_FLATNESS * power.mean(1)
    correlation = np.fft.irfft(power)
    shortest, longest = (round(seconds * rate) for seconds in _PITCH_PERIODS)
    is_voiced = correlation[:, shortest:longest].max(1) > _VOICED_CORRELATION * correlation[:, 0]
    starts, stops = runs(is_clipped & ~is_voiced)
    is_long = stops - starts >= _STATIC_BLOCKS
    return is_white | mask_of(starts[is_long] - 1, stops[is_long] + 1, len(blocks))


def _blocks(x: np.ndarray, size: int) -> np.ndarray:
    return np.pad(x, (0, -len(x) % size)).reshape(-1, size)


def _plateaus(x: np.ndarray, rate: int) -> np.ndarray:
    peak = float(x.max())
    if peak <= 0:
        return np.zeros(len(x), bool)
    found = _exact(x, peak, fewest=1)
    high = x[x > _LOWEST_LEVEL * peak]
    for level in _piles(high):
        pile = np.abs(x - level) < 1.5 * _BIN * level
        step = quantiser_step(high[(high > _SHOULDER * level) & (high <= level)], level)
        if found[pile].mean() > _EXACT_SHARE or step > _COARSEST_STEP * level:
            continue
        exact = _exact(x, level, _FEWEST_PLATEAUS)
        if exact[pile].mean() > _EXACT_SHARE:
            found |= exact
        elif _is_ceiling(x, level, rate):
            found |= _rippled(x, level)
    return found


def _piles(values: np.ndarray) -> list[float]:
    """The levels at which these positive values are much denser than just below."""
    depths = np.log(values.max() / values) / _BIN
    counts = np.bincount(depths.astype(int))
    near, far = round(-np.log(_RIPPLE_LOW) / _BIN), round(-np.log(_SHOULDER) / _BIN)
    around = sliding_window_view(np.pad(counts, (near, far)), near + far)[: max(len(counts) - far, 0)]
    piles = around[:, near - 1 : near + 2].sum(1)
    is_highest = around[:, near] == around[:, : 2 * near].max(1)
    is_dense = piles / 3 > _PILE_RATIO * around[:, 2 * near :].mean(1)
    indices = np.flatnonzero(is_highest & is_dense & (piles >= 2 * _FEWEST_PLATEAUS))
    return [float(np.median(values[np.abs(depths - index - 0.5) <= 1.5])) for index in indices]


def _exact(x: np.ndarray, level: float, fewest: int) -> np.ndarray:
    """Clipping leaves plateaus with a corner at each end. A smooth peak has no corner."""
    nothing = np.zeros(len(x), bool)
    if np.count_nonzero(np.abs(x - level) <= _PLATEAU_TOLERANCE * level) < 3:
        return nothing
    step = quantiser_step(x[(x > level / 2) & (x <= level)], level / 30)
    tolerance = min(2.5 * step, _PLATEAU_TOLERANCE * level)  # dither may have been added afterwards
    starts, stops = runs(x >= level - tolerance)
    stays = np.maximum.reduceat(x, starts) <= level + tolerance  # a louder peak only passes through the level
    at_level = mask_of(starts[stays], stops[stays], len(x))
    starts, stops = inner_runs(at_level, 3)
    if len(starts) < fewest:
        return nothing
    corners = level - np.minimum(x[starts - 1], x[stops])
    has_corners = np.median(corners) > _CORNER_STEPS * max(step, tolerance)
    is_square = between_plateaus(x, starts, stops, tolerance).mean() > 0.5
    return at_level if has_corners and not is_square else nothing


def _is_ceiling(x: np.ndarray, level: float, rate: int) -> bool:
    """Whether many separate moments peak at this level. One steady vowel also piles samples up, but only briefly."""
    blocks = _blocks(x, round(_BLOCK_SECONDS * rate))
    peaks = blocks.max(1)[blocks.min(1) < level / 2]  # the others only ride on a slow offset
    (below, at_level), _ = np.histogram(peaks / level, _CEILING_EDGES)
    total = below + at_level
    return bool(at_level - total / 3 > _CEILING_SCORE * np.sqrt(2 * total) / 3)


def _rippled(x: np.ndarray, level: float) -> np.ndarray:
    high = x >= _SHOULDER * level
    starts, stops = runs(high)
    lengths = stops - starts
    is_plateau = np.add.reduceat(x * high, starts) <= _RIPPLE_HIGH * level * lengths
    n_tops = np.add.reduceat(x >= _RIPPLE_LOW * level, starts, dtype=int) * is_plateau
    is_flat = n_tops.sum() > _FLATNESS * lengths[n_tops > 0].sum()
    is_clipped = is_flat and np.count_nonzero(n_tops) >= _FEWEST_PLATEAUS
    return mask_of(starts[is_plateau], stops[is_plateau], len(x)) & is_clipped
