"""Damages a clean recording, so that a repair can be shown."""

import numpy as np

from gammabm.audio.io.sound import Sound


def damaged(samples: np.ndarray, rate: int) -> Sound:
    """Add hiss and mains hum, clip at 40% of the peak, and drop 20 ms in every second."""
    seconds = np.arange(samples.shape[1]) / rate
    rms = samples.std()
    hiss = np.random.default_rng(0).normal(0, 0.2 * rms, samples.shape)
    hum = sum(0.1 * rms * np.sin(2 * np.pi * hertz * seconds) for hertz in (50, 150, 250))
    limit = 0.4 * np.abs(samples).max()
    clipped = (samples + hiss + hum).clip(-limit, limit)
    kept = (seconds + 0.3) % 1 > 0.02
    flawed = clipped * kept
    return Sound(rate, len(samples), [flawed.astype(np.float32)])
