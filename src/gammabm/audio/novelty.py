"""How unusual a recording is under a model of normal sound."""

from dataclasses import dataclass

import numpy as np

from gammabm.audio import corpus
from gammabm.audio.front_end import FrontEnd
from gammabm.audio.sound import Sound
from gammabm.errors import InputError
from gammabm.inference import likelihood
from gammabm.models.model import Model


@dataclass(frozen=True)
class Novelty:
    """Free energies are those of the model's rows, in standard deviations from their mean in training.

    With a gain for each frame, the rows are shapes: this is no density of magnitudes. Sound that is too
    simple, such as a muffled copy, is *more* probable than speech, so both directions count as unusual.
    """

    timeline: np.ndarray
    """(channels, frames), and NaN in silence."""
    frame_rate: float

    @property
    def score(self) -> float:
        """The root mean square of the timeline: about 1 for sound like the training data."""
        return float(np.sqrt(np.nanmean(self.timeline**2)))

    @property
    def mean(self) -> float:
        """Above 0 if frames are less probable than those of training, below if more."""
        return float(np.nanmean(self.timeline))


def novelty(model: Model, front_end: FrontEnd, sound: Sound) -> Novelty:
    assert model.typical_energy, "callers require a generative model"
    centre, spread = model.typical_energy
    energies, levels = [], []
    for rows, level in corpus.frames(sound, front_end):
        energies.append(
            -likelihood.unnormalised_log_density(model, rows.reshape(-1, rows.shape[-1])).reshape(level.shape)
        )
        levels.append(level)
    level = np.concatenate(levels, 1)
    sounding = level > corpus.threshold(level, front_end)
    if not sounding.any():
        raise InputError("it holds only silence, so there is nothing to score")
    return Novelty(np.where(sounding, (np.concatenate(energies, 1) - centre) / spread, np.nan), front_end.frame_rate)
