"""How unusual a recording is under a model of normal sound."""

from dataclasses import dataclass

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks.frames import rows_and_levels, silence_threshold
from gammabm.errors import InputError
from gammabm.inference import likelihood
from gammabm.models.model import Model
from gammabm.training.rows import Rows, Shuffled

_TYPICAL_ROWS = 4096
"""The number of training rows on which the typical free energy is measured."""


@dataclass(frozen=True)
class Novelty:
    """The free energy of each frame's log spectrum, in standard deviations from its mean in training.

    If the front end takes out each frame's gain, the model sees only spectral shapes, and is no density of magnitudes.
    """

    timeline: np.ndarray
    """It has shape (channels, frames), and is NaN in silence. A model that is not a density gives a single NaN."""
    frame_rate: float

    @property
    def score(self) -> float:
        return distance(self.timeline) if np.isfinite(self.timeline).any() else np.nan

    @property
    def mean(self) -> float:
        """It is above 0 if the frames are less probable than those of training, and below 0 if they are more so."""
        return float(np.nanmean(self.timeline)) if np.isfinite(self.timeline).any() else np.nan


def novelty(model: Model, front_end: FrontEnd, typical_energy: tuple[float, float], sound: Sound) -> Novelty:
    mean, std = typical_energy
    energies, levels = [], []
    for rows, level in rows_and_levels(sound, front_end):
        energies.append(_energies(model, front_end, rows.reshape(-1, rows.shape[-1])).reshape(level.shape))
        levels.append(level)
    level = np.concatenate(levels, 1)
    non_silent = level > silence_threshold(level, front_end)
    if not non_silent.any():
        raise InputError("it holds only silence, so there is nothing to score")
    deviations = (np.concatenate(energies, 1) - mean) / std
    return Novelty(np.where(non_silent, deviations, np.nan), front_end.frame_rate)


def distance(deviations: np.ndarray) -> float:
    """The Wasserstein distance between a Gaussian fitted to `deviations` and the standard one, which fits training.

    Steady noise is made of ordinary frames, and gives itself away only by how little they vary.
    """
    return float(np.hypot(np.nanmean(deviations), np.nanstd(deviations) - 1))


def typical_energy(model: Model, front_end: FrontEnd, rows: Rows) -> tuple[float, float]:
    """The mean and standard deviation of the free energy of training rows."""
    energies = _energies(model, front_end, Shuffled(rows, 0).slice(0, _TYPICAL_ROWS))
    return float(energies.mean()), max(float(energies.std()), 1e-6)


def _energies(model: Model, front_end: FrontEnd, rows: np.ndarray) -> np.ndarray:
    """The free energy of the rows' logarithms. That of the rows themselves mostly tells how small their values are."""
    rows = _without_top(model, front_end, rows)
    return -likelihood.unnormalised_log_density(model, rows) - np.log(rows).sum(1, dtype=np.float64)


def _without_top(model: Model, front_end: FrontEnd, rows: np.ndarray) -> np.ndarray:
    """The rows with their highest bins replaced by a scaled copy of those below.

    Every resampler rolls off there in its own way, so those bins would make a score depend on the sample rate.
    """
    count = 1 if front_end.n_mels else -(-front_end.n_bins // 8)
    columns = np.arange(front_end.n_columns).reshape(-1, front_end.n_bands)
    top, below = columns[:, -count:].ravel(), columns[:, -2 * count : -count].ravel()
    mean = model.mean_row()
    replaced = rows.copy()
    replaced[:, top] = rows[:, below] * (mean[top] / mean[below])
    return replaced
