"""Sound drawn from a model."""

import secrets
from typing import Annotated

import numpy as np
from msgspec import Meta

from gammabm import options
from gammabm.audio.dsp import phase
from gammabm.audio.dsp.front_end import FLOOR, FrontEnd
from gammabm.audio.temporal import Temporal
from gammabm.errors import InputError
from gammabm.inference import sampling
from gammabm.models.model import Model
from gammabm.models.transforms.prediction import Prediction
from gammabm.runtime.blocks import BLOCK_ROWS
from gammabm.runtime.compilation import jit

MAX_SECONDS = 600
_SWEEPS_A_SECOND = 1000
"""The number of Gibbs sweeps for each second of sound, which sets how fast the sound changes."""
_RMS = 0.05
"""The level of the sound if the model has none of its own."""

_following = jit(Prediction.continued)


def synthesise(
    model: Model, temporal: Temporal | None, front_end: FrontEnd, seconds: float, seed: int | None
) -> np.ndarray:
    """Draw each frame given those before it, or without a temporal model, from one Gibbs chain that drifts slowly.

    A model of spectral shapes does not describe the gain, so all of its frames get the same one.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"seconds={seconds!r} must be above 0 and at most {MAX_SECONDS}")
    if seed is None:
        seed = secrets.randbits(32)
    seed = options.convert("random_state", seed, Annotated[int, Meta(ge=0)])
    length = max(1, round(seconds * front_end.sample_rate))
    stft = front_end.stft
    n_frames = stft.n_frames(length)
    if temporal:
        rows = _continued(temporal, front_end, n_frames, seed)[None]
    else:
        rows = sampling.walk(model, n_frames, seed, max(1, round(_SWEEPS_A_SECOND / front_end.frame_rate)))[None]
    gain = _RMS * np.linalg.norm(stft.analysis_window) if front_end.gain else 1
    magnitudes = np.abs(front_end.magnitudes(rows, np.full(rows.shape[:2], gain, np.float32)))
    return stft.inverse(phase.recover(magnitudes, stft), length)[0]


def _continued(temporal: Temporal, front_end: FrontEnd, n_frames: int, seed: int) -> np.ndarray:
    prediction = temporal.prediction
    n_blocks = -(-n_frames // BLOCK_ROWS)
    ratios = np.maximum(sampling.many(temporal.model, n_blocks * BLOCK_ROWS, seed), FLOOR)
    blocks = [prediction.start()]
    for own in np.split(ratios, n_blocks):
        blocks.append(np.asarray(_following(prediction, blocks[-1][len(blocks[-1]) - prediction.past :], own)))
    rows, _ = front_end.split_gain(np.concatenate(blocks[1:])[:n_frames])
    return rows
