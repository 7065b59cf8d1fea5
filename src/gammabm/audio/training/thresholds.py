"""Sets the thresholds of `detect` on sound that a model did not fit, by cross-validation."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import detection
from gammabm.audio.tasks.detection import Limits, Spread, Thresholds
from gammabm.audio.tasks.frames import inner_blocks, rows_and_levels
from gammabm.audio.tasks.surprise import Prototypes, steadiness
from gammabm.errors import InputError
from gammabm.runtime.threads import in_threads
from gammabm.training import loop, plans
from gammabm.training.callbacks import OnProgress
from gammabm.training.rows import ArrayRows

log = logging.getLogger("gammabm")

_PIECE_SECONDS = 10
"""Sound is judged in pieces of this length, or of that of the training recordings if they are shorter."""
_N_FOLDS, _N_RUNS = 4, 12
"""The pieces are cut into runs of neighbours, which are dealt out to the folds in turn. Neighbours are alike, so they
must be held out together, but a fold of one long run could hold all the sound of one state of the machine."""
_FEWEST_PIECES, _MOST_PIECES = 2 * _N_FOLDS, 240
_MOST_ODD_SHARE, _ODD_DISTANCE = 0.05, 6
"""Up to this share of the pieces are left out if they lie so many standard deviations above the others. One knock on
the microphone would otherwise raise a threshold above every fault."""
_TASK = "Setting the threshold"


class Piece(NamedTuple):
    rows: np.ndarray
    recording: Recording
    start: float
    """In seconds. The channels of a recording have pieces with the same start."""


class Pieces(NamedTuple):
    each: list[Piece]
    folds: np.ndarray

    @classmethod
    def of(cls, recordings: Sequence[Recording], front_end: FrontEnd) -> "Pieces":
        """Pieces from all over the recordings. Raise `InputError` if there are too few to set a threshold on."""
        chosen = recordings[:: -(-len(recordings) // _MOST_PIECES)]
        most = _MOST_PIECES // len(chosen)
        found = list(in_threads(lambda seed: _moments(chosen[seed], front_end, most, seed), range(len(chosen))))
        moments = [moment for own in found for moment in own]
        if len(moments) < _FEWEST_PIECES:
            raise InputError(
                f"a threshold needs at least {_FEWEST_PIECES} recordings of over {detection.LEAST_SECONDS:g} s, or "
                f"{_FEWEST_PIECES * _PIECE_SECONDS} s of sound; give two minutes or more"
            )
        sizes = [sum(map(len, own)) for own in found if own]
        if len(sizes) < _FEWEST_PIECES:  # too few to hold out whole recordings
            sizes = [len(moment) for moment in moments]
        runs = np.arange(len(sizes)) * min(_N_RUNS, len(sizes)) // len(sizes)
        return cls([piece for moment in moments for piece in moment], (runs % _N_FOLDS).repeat(sizes))

    def rows_without(self, fold: int | None) -> np.ndarray:
        return np.concatenate([piece.rows for piece, own in zip(*self, strict=True) if own != fold])


def fit(monitor: SpectralModel, pieces: Pieces, false_alarms: float, on_progress: OnProgress) -> Thresholds:
    """Each fold is scored by a model like the monitor that is trained on the others."""
    means, peaks = np.empty((2, len(pieces.each)))
    for fold in range(_N_FOLDS):
        on_progress(_TASK, fold, _N_FOLDS)
        kept = pieces.rows_without(fold)
        plan = plans.from_scratch(ArrayRows(kept), monitor.model.architecture, monitor.model.config)
        other = replace(monitor, model=loop.run(loop.begin(plan)).model())
        prototypes = Prototypes.fit(other, kept)
        for index in np.flatnonzero(pieces.folds == fold):
            deviations = prototypes.deviations(other, pieces.each[index].rows)
            means[index] = steadiness(deviations.mean(0))
            peaks[index] = deviations[:, 0].max()
    on_progress(_TASK, _N_FOLDS, _N_FOLDS)

    is_odd = _is_odd(means) | _is_odd(peaks)
    for index in np.flatnonzero(is_odd):
        _, recording, start = pieces.each[index]
        name = recording if isinstance(recording, Path) else "a waveform"
        log.warning(f"{name}: the sound after {start:.0f} s is unlike all the rest, so the threshold ignores it")
    piece_frames = int(np.median([len(piece.rows) for piece in pieces.each]))
    limits = Limits(false_alarms, piece_frames, Spread.of(means[~is_odd]), Spread.of(peaks[~is_odd]))
    return Thresholds(Prototypes.fit(monitor, pieces.rows_without(None)), limits)


def _is_odd(values: np.ndarray) -> np.ndarray:
    logs = np.log(values)
    others = np.sort(logs)[: -int(np.ceil(_MOST_ODD_SHARE * len(logs)))]
    return logs > others.mean() + _ODD_DISTANCE * others.std(ddof=1)


def _moments(recording: Recording, front_end: FrontEnd, most: int, seed: int) -> list[list[Piece]]:
    """For a random choice of up to `most` moments, in their order, the piece of each channel that has sound."""
    edge = detection.edge_frames(front_end)
    size = round(_PIECE_SECONDS * front_end.frame_rate) - 2 * edge
    least = max(detection.LEAST_SECONDS * front_end.frame_rate - 2 * edge, 1)
    rng = np.random.default_rng(seed)
    moments: list[list[Piece]] = []
    n_seen = 0
    with opened(recording) as sound:
        for index, (rows, levels) in enumerate(inner_blocks(rows_and_levels(sound, front_end), edge, size)):
            hears_silence = ndimage.maximum_filter1d(levels <= detection.SILENT_LEVEL, 2 * edge + 1)
            sounding = [own[~silent] for own, silent in zip(rows, hears_silence, strict=True)]
            start = index * size / front_end.frame_rate
            moment = [Piece(own, recording, start) for own in sounding if len(own) >= (size / 2 if index else least)]
            if not moment:
                continue
            n_seen += 1
            moments.append(moment)
            if n_seen > most:  # reservoir sampling
                moments.pop(min(int(rng.integers(n_seen)), most))
    return moments
