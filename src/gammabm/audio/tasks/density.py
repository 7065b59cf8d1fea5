"""The log density of each frame of a recording."""

import warnings
from collections.abc import Iterator

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks.frames import windows_and_levels
from gammabm.audio.temporal import Temporal, frames_before
from gammabm.inference import likelihood
from gammabm.models.model import Model


def log_densities(model: Model, temporal: Temporal | None, front_end: FrontEnd, sound: Sound) -> np.ndarray:
    """As (channels, frames). Without a temporal model, it is that of the frame alone under `model`."""
    if temporal:
        model = temporal.model
    earlier = frames_before(temporal, model.n_columns)

    def unnormalised() -> Iterator[np.ndarray]:
        for windows, levels in windows_and_levels(sound, front_end, earlier):
            flat = windows.reshape(-1, windows.shape[-1]).astype(float)
            frames = flat[:, -model.n_columns :]
            rows = temporal.prediction.ratios(flat) if temporal else frames
            found = likelihood.unnormalised_log_density(model, rows) + np.log(rows / frames).sum(1)
            yield found.reshape(levels.shape)

    found = np.concatenate(list(unnormalised()), 1)
    log_z = likelihood.log_z(model)
    if log_z.doubt:
        warnings.warn(f"log Z is not to be trusted, and log densities may all be too high: {log_z.doubt}", stacklevel=3)
    return found - log_z.value
