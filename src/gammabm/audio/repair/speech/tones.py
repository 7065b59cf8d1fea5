"""Finds beeps and dialled digits, which are too short for the detector to tell from the speech around them."""

import numpy as np

_LOWEST_HZ = 400
"""Below this, one or two harmonics of a voice often hold nearly all its power."""
_HALF_WIDTH = 2
"""The main lobe of a Hann window reaches this many bins to each side of a tone."""
_PURITY = 0.9
"""One or two tones hold more than this share of a frame's power."""
_MOST_CHANGE = 0.002
"""The magnitudes of the next frame differ by less than this share of the power. Those of a voice waver more."""
_ABOVE_USUAL = 10
"""The tone has this many times the median power of its bin. A whistle that goes on behind the speech is noise."""


def tonal_frames(magnitudes: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Whether each of (frames, bins) is one or two steady tones and little else."""
    power = np.square(magnitudes, dtype=float)
    total = power.sum(1)
    change = np.square(np.diff(magnitudes, axis=0, append=0), dtype=float).sum(1)
    steady = np.flatnonzero(change < _MOST_CHANGE * total)
    is_tonal = np.zeros(len(power), bool)
    if not len(steady):
        return is_tonal
    stands_out = (frequencies > _LOWEST_HZ) & (power[steady] > _ABOVE_USUAL * np.median(power, 0))
    candidates = power[steady] * stands_out
    rest = candidates
    for _ in range(2):
        distance = np.abs(np.arange(power.shape[1]) - rest.argmax(1)[:, None])
        rest = rest * (distance > _HALF_WIDTH)
    is_tonal[steady] = (candidates - rest).sum(1) > _PURITY * total[steady]
    return is_tonal
