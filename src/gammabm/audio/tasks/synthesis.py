"""Sound drawn from a model."""

import secrets
from typing import Annotated

import numpy as np
from msgspec import Meta

from gammabm import options
from gammabm.audio.dsp import phase
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.errors import InputError
from gammabm.inference import sampling
from gammabm.models.model import Model

MAX_SECONDS = 600
_SWEEPS_A_SECOND = 1000
"""The number of Gibbs sweeps for each second of sound, which sets how fast the sound changes."""
_RMS = 0.05
"""The level of the sound if the model has none of its own."""


def synthesise(model: Model, front_end: FrontEnd, seconds: float, seed: int | None) -> np.ndarray:
    """Draw the frames from one Gibbs chain, which drifts slowly.

    A model of spectral shapes does not describe the gain, so all of its frames get the same one.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds={seconds!r} must be above 0 and at most {MAX_SECONDS}")
    if seed is None:
        seed = secrets.randbits(32)
    seed = options.convert("random_state", seed, Annotated[int, Meta(ge=0)])
    length = max(1, round(seconds * front_end.sample_rate))
    stft = front_end.stft
    sweeps = max(1, round(_SWEEPS_A_SECOND / front_end.frame_rate))
    rows = sampling.walk(model, stft.n_frames(length), seed, sweeps)[None]
    gain = _RMS * np.linalg.norm(stft.analysis_window) if front_end.gain else 1
    magnitudes = np.abs(front_end.magnitudes(rows, np.full(rows.shape[:2], gain, np.float32)))
    return stft.inverse(phase.recover(magnitudes, stft), length)[0]
