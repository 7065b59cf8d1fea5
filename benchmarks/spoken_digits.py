"""Judges features by how well they recognise the spoken digits of a speaker who was left out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import paths
from gammabm import AudioModel
from gammabm.audio import files
from gammabm.audio.dsp import front_end as front_ends

FRONT_END = {"sample_rate": 8000, "n_fft": 256, "hop_length": 80, "n_mels": 16, "context": 3, "context_step": 2}
_FRONT_END = front_ends.choose("default", FRONT_END, {})

Features = Callable[[np.ndarray], np.ndarray]
"""From the (frames, bins) of a recording's magnitudes to a row for each frame."""


def trained(data: Path, **options: object) -> AudioModel:
    """It learns from read speech alone, so it has met neither these speakers nor these words in isolation."""
    return AudioModel.train(data / "librispeech/train", n_iter=4, **FRONT_END, **options)


def of_rows(function: Callable[[np.ndarray], np.ndarray]) -> Features:
    return lambda magnitudes: function(_FRONT_END.rows(magnitudes[None])[0][0])


def accuracy(data: Path, features: Features) -> str:
    """The classifier's penalty is chosen among the other speakers."""
    recordings = paths(data / "digits")
    x = np.array([_pooled(path, features) for path in recordings])
    labels, speakers = np.array([path.stem.split("_")[:2] for path in recordings]).T
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    search = GridSearchCV(classifier, {"logisticregression__C": [0.001, 0.01, 0.1, 1]}, cv=LeaveOneGroupOut())
    splits = LeaveOneGroupOut().split(x, groups=speakers)
    return f"{np.mean([search.fit(x[a], labels[a], groups=speakers[a]).score(x[b], labels[b]) for a, b in splits]):.1%}"


def _pooled(path: Path, features: Features) -> np.ndarray:
    """The means over four stretches of time, after silence has been trimmed at 30 dB."""
    (magnitudes,) = np.abs(_FRONT_END.stft.forward(files.read(path)[0]))
    levels = np.linalg.norm(magnitudes @ _FRONT_END.filters() + 1e-6, axis=1)
    non_silent = np.flatnonzero(levels > levels.max() / 10**1.5)
    first, stop = non_silent[0], max(non_silent[-1] + 1, non_silent[0] + 4)
    return np.concatenate([segment.mean(0) for segment in np.array_split(features(magnitudes)[first:stop], 4)])
