"""Estimates clipped and lost samples, by finding a signal with a sparse spectrogram that agrees with the others.

It alternates between shrinking the spectrogram and putting back what is known, while the noise power that the
shrinkage assumes falls. Each bin is shrunk by the power of three neighbouring frames, which favours steady partials
(social sparsity). A short and a long window err differently, so their results are averaged.
"""

from dataclasses import dataclass

import numpy as np

from gammabm.audio.dsp.front_end import cached_stft, fast_size
from gammabm.audio.dsp.runs import mask_of, runs

CONTEXT = 0.25
"""The seconds on each side of damage that its estimate depends on."""


@dataclass(frozen=True)
class _Method:
    windows: tuple[float, ...]
    """The lengths, in seconds, of the windows whose results are averaged."""
    first_noise: float
    last_noise: float
    """The assumed noise in the first and last iteration, as a share of the signal's RMS."""
    momentum: float
    wiener: bool
    """Whether the shrinkage is a Wiener gain against noise that grows with the frame, or else a threshold."""
    n_iterations: int


_CLIPPING = _Method(windows=(0.048, 0.16), first_noise=2, last_noise=0.01, momentum=0.92, wiener=True, n_iterations=60)
_DROPOUTS = _Method(
    windows=(0.032, 0.064), first_noise=2, last_noise=0.005, momentum=0.85, wiener=False, n_iterations=70
)
_OVERSHOOT = 1.1
"""The correction of clipped samples is multiplied by this, because shrinkage leaves restored peaks too low."""
_GAP_WINDOW = 0.016
"""The length, in seconds, of the window with which the power in and around a gap is measured."""
_GAP_OVERLAP = 0.1
"""A frame belongs to a gap if more than this share of its window's area lies over lost samples."""
_GAP_POWER = 0.6
"""The share of the power on both sides that is restored in a gap. Too much is heard more than too little."""


def repair(samples: np.ndarray, rate: int, above: np.ndarray, below: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """One channel with new values where the masks are set. Clipped samples stay beyond their clipping level."""
    clipped = above | below
    damaged = clipped | lost
    if not damaged.any():
        return samples
    # Only the surroundings of the damage are worked on, joined end to end.
    starts, stops = runs(damaged)
    near = mask_of(starts - round(CONTEXT * rate), stops + round(CONTEXT * rate), len(samples))
    rms = np.sqrt(np.mean(np.square(samples[near], dtype=float))).astype(np.float32)
    x = samples[near] / rms
    gaps = lost[near]
    low = np.where((below | lost)[near], -np.inf, x)
    high = np.where((above | lost)[near], np.inf, x)
    if clipped.any():
        x = x + _OVERSHOOT * (_solve(x, low, high, rate, _CLIPPING) - x)
    if gaps.any():
        solved = _solve(np.where(gaps, 0, x), np.where(gaps, low, x), np.where(gaps, high, x), rate, _DROPOUTS)
        x = np.where(gaps, _with_power_of_sides(solved, gaps, rate), x)
    out = samples.copy()
    out[damaged] = rms * x[damaged[near]]
    return np.where(above, np.maximum(out, samples), np.where(below, np.minimum(out, samples), out))


def _solve(start: np.ndarray, low: np.ndarray, high: np.ndarray, rate: int, method: _Method) -> np.ndarray:
    def solve(seconds: float) -> np.ndarray:
        size = fast_size(seconds * rate)
        stft = cached_stft(size, size // 4, "hann")
        # The assumed noise has the same density at every sample rate.
        unit = float((stft.analysis_window**2).sum()) * rate / 16_000
        x = ahead = start[None]
        for share in np.geomspace(method.first_noise, method.last_noise, method.n_iterations).tolist():
            spectrum = stft.forward(ahead)
            own = np.square(np.abs(spectrum))
            power = own + np.float32(1e-20)
            noise = 3 * unit * share**2
            power[:, 1:] += own[:, :-1]
            power[:, :-1] += own[:, 1:]
            if method.wiener:
                frames = power.mean(-1, keepdims=True)
                spectrum *= power / (power + noise * np.sqrt(frames / frames.mean()))
            else:
                spectrum *= np.maximum(1 - noise / power, 0)
            following = stft.inverse(spectrum, len(start)).clip(low, high)
            ahead = following + method.momentum * (following - x)
            x = following
        return x[0]

    return np.mean([solve(seconds) for seconds in method.windows], 0)


def _with_power_of_sides(x: np.ndarray, gaps: np.ndarray, rate: int) -> np.ndarray:
    """What cannot be predicted fades out in a gap, so each bin is raised towards its power on the two sides."""
    size = fast_size(_GAP_WINDOW * rate)
    stft = cached_stft(size, size // 4, "hann")
    spectrum, overlap = stft.forward(np.stack([x, gaps], dtype=np.float32))
    hit = np.abs(overlap[:, 0]) > _GAP_OVERLAP * stft.analysis_window.sum()
    frames = np.arange(len(spectrum))
    if hit.all():
        return x
    logs = np.log(np.abs(spectrum) + 1e-9)
    wanted = np.array([np.interp(frames[hit], frames[~hit], column) for column in logs[~hit].T]).T
    spectrum[hit] *= np.maximum(np.sqrt(_GAP_POWER) * np.exp(wanted - logs[hit]), 1)
    return stft.inverse(spectrum[None], len(x))[0]
