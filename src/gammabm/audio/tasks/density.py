"""The log density of each frame of a recording."""

from collections.abc import Iterator

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks.frames import windows_and_levels
from gammabm.audio.temporal import Temporal
from gammabm.inference import likelihood
from gammabm.models.model import Model


def log_densities(model: Model, temporal: Temporal | None, front_end: FrontEnd, sound: Sound) -> np.ndarray:
    """As (channels, frames). Without a temporal model, it is that of the frame alone under `model`."""
    if temporal:
        model = temporal.model
    earlier = temporal.prediction.start() if temporal else np.empty((0, model.n_columns), np.float32)

    def unnormalised() -> Iterator[np.ndarray]:
        for windows, levels in windows_and_levels(sound, front_end, earlier):
            flat = windows.reshape(-1, windows.shape[-1]).astype(float)
            frames = flat[:, -model.n_columns :]
            rows = temporal.prediction.ratios(flat) if temporal else frames
            found = likelihood.unnormalised_log_density(model, rows) + np.log(rows / frames).sum(1)
            yield found.reshape(levels.shape)

    return np.concatenate(list(unnormalised()), 1) - likelihood.log_z(model).value
