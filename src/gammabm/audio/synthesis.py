"""Sound drawn from a model."""

import numpy as np

from gammabm.audio import phase
from gammabm.audio.front_end import FrontEnd
from gammabm.errors import InputError
from gammabm.inference import sampling
from gammabm.models.model import Model

MAX_SECONDS = 600
_SWEEPS_A_SECOND = 1000
_LEVEL = 0.05


def synthesise(model: Model, front_end: FrontEnd, seconds: float, seed: int) -> np.ndarray:
    """Frames follow one Gibbs chain, which drifts slowly. A model of shapes has no level, so all get the same."""
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds={seconds!r} must be above 0 and at most {MAX_SECONDS}")
    length, stft = max(1, round(seconds * front_end.sample_rate)), front_end.stft
    sweeps = max(1, round(_SWEEPS_A_SECOND / front_end.frame_rate))
    rows = sampling.walk(model, stft.n_frames(length), seed, sweeps)[None]
    gain = _LEVEL * np.linalg.norm(stft.analysis_window) if front_end.gain else 1
    magnitudes = np.abs(front_end.magnitudes(rows, np.full(rows.shape[:2], gain, np.float32)))
    return stft.inverse(phase.recover(magnitudes, stft), length)[0]
