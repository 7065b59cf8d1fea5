"""Finds clipped samples in a few seconds of one channel.

Clipping piles samples up at one level. That level need not be the highest, because a louder passage or a click may have
been added later. The plateaus there are either exact, or rippled by resampling or lossy coding.
"""

import numpy as np

from gammabm.audio.dsp.runs import between_plateaus, inner_runs, mask_of, quantiser_step, runs

_LOWEST_LEVEL = 0.03
"""Clipping is looked for above this share of the peak."""
_PLATEAU_TOLERANCE = 0.002
"""The most by which the samples of an exact plateau differ from its level, as a share of that level."""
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
"""The peaks of blocks gather at a level of clipping. Between the last two of these shares of it, they exceed the third
of the three's whole range that chance would put there, by more than this many standard deviations."""
_FEWEST_PLATEAUS = 12
"""With fewer peaks at one level, flat ones may be an accident."""
_COARSEST_STEP = 0.02
"""A quantiser whose step is a larger share of a level piles samples up there by itself."""
_BIN = 0.01
"""The width of the histogram's bins, in the logarithm of the level."""
_BLOCK_SECONDS = 0.02
_STATIC_FLATNESS = 0.4
"""A block whose spectrum is flatter is static, whose peaks cannot be predicted. That of white noise is 0.56."""
_SQUARE_SHARE = 0.9
"""A block with more of its samples on plateaus is a square wave."""


def find(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the samples that were cut off above and below, in sound whose peaks can be restored."""
    above, below = _plateaus(samples, rate), _plateaus(-samples, rate)
    if not (above.any() or below.any()):
        return above, below
    size = round(_BLOCK_SECONDS * rate)
    blocks = _blocks(samples, size)
    power = np.square(np.abs(np.fft.rfft(blocks * np.hanning(size).astype(np.float32))))[:, 1:] + np.float32(1e-30)
    flatness = np.exp(np.log(power).mean(1)) / power.mean(1)
    on_plateaus = _blocks(above | below, size).mean(1)
    restorable = (flatness < _STATIC_FLATNESS) & (on_plateaus < _SQUARE_SHARE)
    kept = restorable.repeat(size)[: len(samples)]
    return above & kept, below & kept


def _blocks(x: np.ndarray, size: int) -> np.ndarray:
    return np.pad(x, (0, -len(x) % size)).reshape(-1, size)


def _plateaus(x: np.ndarray, rate: int) -> np.ndarray:
    peak = float(x.max())
    if peak <= 0:
        return np.zeros(len(x), bool)
    found = _exact(x, peak, fewest=1)
    high = x[x > _LOWEST_LEVEL * peak]
    for level in _piles(high):
        is_known = np.abs(x[found] / level - 1).min(initial=1) < 1 - _RIPPLE_LOW
        step = quantiser_step(high[(high > _SHOULDER * level) & (high <= level)], level)
        if is_known or step > _COARSEST_STEP * level:
            continue
        exact = _exact(x, level, _FEWEST_PLATEAUS)
        if exact.any():
            found |= exact
        elif _is_ceiling(x, level, rate):
            found |= _rippled(x, level)
    return found


def _piles(values: np.ndarray) -> list[float]:
    """The levels at which these positive values are much denser than just below."""
    depths = np.log(values.max() / values) / _BIN
    counts = np.bincount(depths.astype(int))
    near, far = round(-np.log(_RIPPLE_LOW) / _BIN), round(-np.log(_SHOULDER) / _BIN)
    totals = np.r_[0, np.cumsum(counts)]
    levels = []
    for index in range(len(counts) - far):
        pile = counts[max(index - 1, 0) : index + 2].sum()
        shoulders = totals[index + far] - totals[index + near]
        is_highest = counts[index] == counts[max(index - near, 0) : index + near].max()
        if is_highest and pile >= 2 * _FEWEST_PLATEAUS and pile / 3 > _PILE_RATIO * shoulders / (far - near):
            levels.append(float(np.median(values[np.abs(depths - index - 0.5) <= 1.5])))
    return levels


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
    peaks = _blocks(x, round(2 * _BLOCK_SECONDS * rate)).max(1)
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
