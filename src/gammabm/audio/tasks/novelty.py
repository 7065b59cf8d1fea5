"""How unusual a recording is under a model of normal sound."""

from dataclasses import dataclass

import jax
import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Sound
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks.frames import silence_threshold, windows_and_levels
from gammabm.audio.temporal import Temporal, frames_before
from gammabm.errors import InputError
from gammabm.inference import likelihood
from gammabm.models.model import Model
from gammabm.models.transforms.base import TINY
from gammabm.training.rows import Rows, Shuffled

_TYPICAL_ROWS = 4096
"""The number of training rows on which the typical free energy is measured."""
_USUAL_MEAN = 0.5
"""The mean of the timeline was below this for clean speech from four corpora."""


@dataclass(frozen=True)
class Novelty:
    """If the front end takes out each frame's gain, the model sees only spectral shapes, and not the level."""

    timeline: np.ndarray
    """The first of each frame's `statistics`, in standard deviations from its mean in training. It has shape
    (channels, frames), and is NaN in silence. A model that is not a density gives a single NaN."""
    frame_rate: float
    score: float

    @classmethod
    def unknown(cls, frame_rate: float) -> "Novelty":
        return cls(np.full((1, 1), np.nan), frame_rate, np.nan)

    @property
    def mean(self) -> float:
        """It is above 0 if the frames are less probable than those of training, and below 0 if they are more so."""
        return float(np.nanmean(self.timeline)) if np.isfinite(self.timeline).any() else np.nan


def novelty(density: SpectralModel, temporal: Temporal | None, sound: Sound) -> Novelty:
    front_end = density.front_end
    if not density.typical_energy:  # it is the snapshot in a checkpoint
        return Novelty.unknown(front_end.frame_rate)
    typical = density.typical_energy, density.typical_energy
    if temporal and temporal.typical:
        typical = temporal.typical
    earlier = frames_before(temporal, front_end.n_columns)
    found, levels = [], []
    for windows, level in windows_and_levels(sound, front_end, earlier):
        found.append(statistics(density, temporal, windows.reshape(-1, windows.shape[-1])).reshape(2, *level.shape))
        levels.append(level)
    level = np.concatenate(levels, 1)
    non_silent = level > silence_threshold(level, front_end)
    if not non_silent.any():
        raise InputError("it holds only silence, so there is nothing to score")
    timeline, scored = (
        np.where(non_silent, (values - mean) / std, np.nan)
        for values, (mean, std) in zip(np.concatenate(found, 2), typical, strict=True)
    )
    score = _temporal_distance(scored, timeline) if temporal else distance(scored)
    return Novelty(timeline, front_end.frame_rate, score)


def statistics(density: SpectralModel, temporal: Temporal | None, windows: np.ndarray) -> np.ndarray:
    """For the last frame of each window, what the timeline shows and what the score is taken from, as (2, windows).

    With a temporal model, they are the sum and the difference of its free energy and that of the frame alone. By itself
    it would overlook a steady tone or a constant filter, which its prediction cancels.
    """
    alone = energies(density.model, density.front_end, windows[:, -density.front_end.n_columns :])
    if not temporal:
        return np.array([alone, alone])
    given_past = _temporal_energies(temporal, density.front_end, windows)
    return np.array([given_past + alone, given_past - alone])


def distance(deviations: np.ndarray) -> float:
    """The Wasserstein distance between a Gaussian fitted to `deviations` and the standard one, which fits training.

    Steady noise is made of ordinary frames, and gives itself away only by how little they vary.
    """
    return float(np.hypot(np.nanmean(deviations), np.nanstd(deviations) - 1))


def _temporal_distance(ratios: np.ndarray, timeline: np.ndarray) -> float:
    """As `distance`, except that being well predicted by the past is unusual only if the frames are also improbable.

    Very clean speech is predicted better than that of training, so added damage would otherwise lower its score.
    """
    unpredicted = max(np.nanmean(ratios), 0)
    improbable = max(np.nanmean(timeline) - _USUAL_MEAN, 0)
    return float(np.linalg.norm([unpredicted, np.nanstd(ratios) - 1, improbable]))


def typical_energy(model: Model, front_end: FrontEnd, rows: Rows) -> tuple[float, float]:
    """The mean and standard deviation of the free energy of training rows."""
    return mean_and_std(energies(model, front_end, Shuffled(rows, 0).slice(0, _TYPICAL_ROWS)))


def mean_and_std(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), max(float(values.std()), 1e-6)


def energies(model: Model, front_end: FrontEnd, rows: np.ndarray) -> np.ndarray:
    """The free energy of the rows' logarithms. That of the rows themselves mostly tells how small their values are."""
    return _of_logarithms(model, without_top(model.mean_row(), front_end, rows))


def _temporal_energies(temporal: Temporal, front_end: FrontEnd, windows: np.ndarray) -> np.ndarray:
    """The same for the last frame of each window, given the others. Its highest bins are taken to be as expected."""
    prediction, whitening = temporal.prediction, jax.device_get(temporal.model.network.transform)
    frames = without_top(np.exp(prediction.mean), front_end, windows.reshape(-1, front_end.n_columns))
    y = whitening.warp.forward(prediction.ratios(frames.reshape(windows.shape).astype(float)))
    top, precision = _n_top(front_end), whitening.warped_precision()
    regression = -np.linalg.solve(precision[-top:, -top:], precision[-top:, :-top])  # of the top bins on the others
    y[:, -top:] = y[:, :-top] @ regression.T
    return _of_logarithms(temporal.model, whitening.warp.inverse(y))


def _of_logarithms(model: Model, rows: np.ndarray) -> np.ndarray:
    positive = np.maximum(rows, TINY)
    return -likelihood.unnormalised_log_density(model, positive) - np.log(positive).sum(1, dtype=np.float64)


def _n_top(front_end: FrontEnd) -> int:
    return 1 if front_end.n_mels else -(-front_end.n_bins // 8)


def without_top(mean: np.ndarray, front_end: FrontEnd, rows: np.ndarray) -> np.ndarray:
    """The rows with their highest bins replaced by a scaled copy of those below.

    Every resampler rolls off there in its own way, so those bins would make a score depend on the sample rate.
    """
    count = _n_top(front_end)
    columns = np.arange(front_end.n_columns).reshape(-1, front_end.n_bands)
    top, below = columns[:, -count:].ravel(), columns[:, -2 * count : -count].ravel()
    replaced = rows.copy()
    replaced[:, top] = rows[:, below] * (mean[top] / mean[below])
    return replaced
