"""Sets the thresholds of `detect` on sound that a model did not fit, by cross-validation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.tasks import detection, novelty
from gammabm.audio.tasks.detection import Scale, Spread, Thresholds
from gammabm.audio.tasks.frames import rows_and_levels
from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.runtime.threads import in_threads
from gammabm.training import loop, plans
from gammabm.training.callbacks import OnProgress
from gammabm.training.rows import ArrayRows

_PIECE_SECONDS = 10
"""Sound is judged in pieces of this length, or of that of the training recordings if they are shorter."""
_N_FOLDS = 4
_FEWEST_PIECES, _MOST_PIECES = 2 * _N_FOLDS, 240
_TASK = "Setting the threshold"

Block = tuple[np.ndarray, np.ndarray]
"""Rows of the shape (channels, frames, columns), and the level of each."""


class Pieces(NamedTuple):
    rows: list[np.ndarray]
    """For each piece, its (frames, columns)."""
    folds: np.ndarray

    @classmethod
    def of(cls, recordings: Sequence[Recording], front_end: FrontEnd) -> "Pieces":
        """Pieces from all over the recordings. Raise `InputError` if there are too few to set a threshold on."""
        chosen = recordings[:: -(-len(recordings) // _MOST_PIECES)]
        each = list(in_threads(lambda recording: _pieces(recording, front_end, _MOST_PIECES // len(chosen)), chosen))
        rows = [piece for own in each for moment in own for piece in moment]
        if sum(map(len, each)) < _FEWEST_PIECES:
            raise InputError(
                f"a threshold needs at least {_FEWEST_PIECES} recordings of over {detection.LEAST_SECONDS:g} s, or "
                f"{_FEWEST_PIECES * _PIECE_SECONDS} s of sound; give two minutes or more"
            )
        # A fold has whole recordings if there are enough, and otherwise neighbouring moments, with all their channels.
        groups = [sum(map(len, own)) for own in each if own]
        if len(groups) < _FEWEST_PIECES:
            groups = [len(moment) for own in each for moment in own]
        folds = np.arange(len(groups)) * _N_FOLDS // len(groups)
        return cls(rows, folds.repeat(groups))


def fit(model: Model, front_end: FrontEnd, pieces: Pieces, false_alarms: float, on_progress: OnProgress) -> Thresholds:
    """Each fold is scored by a model like `model` that is trained on the others."""
    surprises = []
    for fold in range(_N_FOLDS):
        on_progress(_TASK, fold, _N_FOLDS)
        kept = np.concatenate([rows for rows, own in zip(*pieces, strict=True) if own != fold])
        plan = plans.from_scratch(ArrayRows(kept), model.architecture, model.config)
        other = loop.run(loop.begin(plan)).model()
        scale = Scale.of(novelty.energies(other, front_end, plan.sample))
        held = [rows for rows, own in zip(*pieces, strict=True) if own == fold]
        surprises += [scale.surprise(novelty.energies(other, front_end, rows)) for rows in held]
    on_progress(_TASK, _N_FOLDS, _N_FOLDS)
    every_row = np.concatenate(pieces.rows)
    return Thresholds(
        false_alarms,
        Scale.of(novelty.energies(model, front_end, every_row[:: -(-len(every_row) // 4096)])),
        piece_frames=int(np.median([len(rows) for rows in pieces.rows])),
        means=Spread.of(np.array([own.mean() for own in surprises])),
        peaks=Spread.of(np.array([own.max() for own in surprises])),
    )


def _pieces(recording: Recording, front_end: FrontEnd, most: int) -> list[list[np.ndarray]]:
    """For up to `most` evenly spaced moments, the rows of each channel that is not digital silence."""
    edge = detection.edge_frames(front_end)
    size = round(_PIECE_SECONDS * front_end.frame_rate) - 2 * edge
    moments: list[Block] = []
    least = detection.LEAST_SECONDS * front_end.frame_rate - 2 * edge
    stride, count = 1, 0
    with opened(recording) as sound:
        for rows, levels in _inner_blocks(rows_and_levels(sound, front_end), edge, size):
            is_enough = rows.shape[1] >= (size / 2 if count else least)
            if is_enough and count % stride == 0:
                moments.append((rows, levels))
            if len(moments) > most:
                moments, stride = moments[::2], 2 * stride
            count += 1
    sounding = [[own for own, level in zip(*moment, strict=True) if level.any()] for moment in moments]
    return [moment for moment in sounding if moment]


def _inner_blocks(segments: Iterable[Block], edge: int, size: int) -> Iterator[Block]:
    """The rows and levels in blocks of `size` frames, without the `edge` frames at each end."""
    waiting: Block | None = None
    for segment in segments:
        if waiting is None:
            rows, levels = (part[:, edge:] for part in segment)
        else:
            rows, levels = (np.concatenate(parts, 1) for parts in zip(waiting, segment, strict=True))
        while rows.shape[1] >= size + edge:
            yield rows[:, :size].copy(), levels[:, :size]
            rows, levels = rows[:, size:], levels[:, size:]
        waiting = rows, levels
    if waiting is not None and waiting[0].shape[1] > edge:
        yield waiting[0][:, :-edge], waiting[1][:, :-edge]
