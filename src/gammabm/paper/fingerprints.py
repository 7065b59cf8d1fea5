"""Tells whether two clips are the same sound, whatever their level and despite rounding to 16 bits."""

import numpy as np

Fingerprint = list[float]
_N_PROJECTIONS = 12
"""The length of a fingerprint. Stored keys depend on it."""
_TOLERANCE = 0.002
"""A difference of -54 dB. Rounding a listening test's clips to 16 bits makes one of about -75 dB."""


def fingerprint(samples: np.ndarray) -> Fingerprint:
    """Projections of the unit-norm mono mix on random signs, which preserve the distance between two clips.

    Keys store these, so the signs come from the one NumPy generator whose stream is frozen.
    """
    mono = np.atleast_2d(samples).mean(0, dtype=np.float64)
    mono /= max(float(np.linalg.norm(mono)), 1e-30)
    projections = []
    for seed in range(_N_PROJECTIONS):
        signs = np.random.RandomState(seed).randint(2, size=len(mono), dtype=np.int32) * 2 - 1
        projections.append(round(float(mono @ signs), 5))
    return projections


def same(first: Fingerprint, second: Fingerprint) -> bool:
    return len(first) == len(second) and bool(np.mean(np.subtract(first, second) ** 2) < _TOLERANCE**2)
