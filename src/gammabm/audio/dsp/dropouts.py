"""Finds drop-outs, which are short runs of zeros that interrupt sound."""

import numpy as np

from gammabm.audio.dsp.runs import between_plateaus, inner_runs, quantiser_step

_SHORTEST, _LONGEST = 0.001, 0.12
"""In seconds. A longer run of zeros is taken for a pause, and could not be filled anyway."""
_SIDE = 0.005
"""The seconds before and after a run of zeros over which the level of the sound is measured."""
_FAINT_STEPS = 3
"""Sound whose level is at most this many steps of its quantiser rounds to zero by itself."""
_AUDIBLE, _LOUD = 0.02, 0.25
"""Shares of the channel's RMS. Runs in sound below the first are left. Those above the second are evidence of loss."""
_LOUD_SHARE = 0.1
"""Packets are lost at any level, so over this share of the audible runs is loud. A gate closes only on weak sound."""
_GATED_SHARE = 0.2
"""Behind a noise gate, more than this share of the runs are long."""
_GATE_SPREAD = 10
"""The levels at which one noise gate closes vary by up to this factor."""


def candidates(x: np.ndarray, rate: int) -> np.ndarray:
    """The runs of zeros in a few seconds of one channel. Each row has a start, a stop, and the level beside the run."""
    starts, stops = inner_runs(x == 0, max(8, round(_SHORTEST * rate)))
    if not len(starts):
        return np.empty((0, 3))
    energy = np.r_[0, np.cumsum(np.square(x, dtype=float))]
    side = round(_SIDE * rate)
    before = energy[starts] - energy[(starts - side).clip(0)]
    after = energy[(stops + side).clip(max=len(x))] - energy[stops]
    level = np.sqrt(np.minimum(before, after) / side)
    rms = np.sqrt(energy[-1] / np.count_nonzero(x))
    is_faint = level <= _FAINT_STEPS * quantiser_step(x[np.abs(x) < rms], rms / 5)
    return np.c_[starts, stops, level][~is_faint & ~between_plateaus(x, starts, stops, 0)]


def among(found: np.ndarray, rms: float, rate: int) -> np.ndarray:
    """The start and stop of each drop-out among the `candidates` of a whole channel, whose sound has this RMS."""
    starts, stops, level = found.T
    is_short = stops - starts <= _LONGEST * rate
    # A noise gate closes at one level for long and short pauses alike, and makes many long ones.
    is_gated = np.count_nonzero(~is_short) > _GATED_SHARE * len(found) and level[~is_short].max() < rms / 2
    gate = min(_GATE_SPREAD * np.median(level[~is_short]), rms) if is_gated else 0
    is_lost = is_short & (level > max(_AUDIBLE * rms, gate))
    n_loud = np.count_nonzero(is_lost & (level > _LOUD * rms))
    if n_loud <= _LOUD_SHARE * np.count_nonzero(is_short & (level > _AUDIBLE * rms)):
        is_lost[:] = False
    return found[is_lost, :2].astype(int)
