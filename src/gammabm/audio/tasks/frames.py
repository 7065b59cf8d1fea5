"""The rows that a model sees of a recording, and which of them are silence."""

from collections.abc import Iterable, Iterator

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd, rms
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.sound import Sound
from gammabm.models.transforms.prediction import windows_of

_SUSTAINED_SECONDS = 0.2
_HUM_BINS = 3
"""The lowest bins hold hum and drift, which must not count as sound."""


def rows_and_levels(sound: Sound, front_end: FrontEnd) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each segment, yield its rows, of shape (channels, frames, columns), and the RMS of each frame."""
    first_bin = min(_HUM_BINS, front_end.n_bins - 1)

    def extract(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        magnitudes = np.abs(chunk.spectrum)
        rows, _ = front_end.rows(magnitudes)
        return rows[:, chunk.frames], rms(magnitudes[:, chunk.frames, first_bin:])

    results, _ = analyse(sound, front_end, extract)
    return results


def windows_and_levels(
    sound: Sound, front_end: FrontEnd, earlier: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The same, with each row after those before it. `earlier` is the (past, columns) before the first row."""
    for rows, levels in rows_and_levels(sound, front_end):
        windows = windows_of(rows, earlier)
        yield windows, levels
        if windows.shape[1]:
            earlier = windows[:, -1].reshape(len(rows), -1, rows.shape[2])[:, 1:]


def inner_blocks(
    segments: Iterable[tuple[np.ndarray, np.ndarray]], edge: int, size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows and levels in blocks of `size` frames, without the `edge` frames at each end. The last may be shorter."""
    waiting = None
    for segment in segments:
        if waiting is None:
            rows, levels = (part[:, edge:] for part in segment)
        else:
            rows, levels = (np.concatenate(parts, 1) for parts in zip(waiting, segment, strict=True))
        while rows.shape[1] >= size + edge:
            yield rows[:, :size], levels[:, :size]
            rows, levels = rows[:, size:], levels[:, size:]
        waiting = rows, levels
    if waiting is not None and waiting[0].shape[1] > edge:
        yield waiting[0][:, :-edge], waiting[1][:, :-edge]


def silence_threshold(levels: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """For RMS values of shape (channels, frames), the RMS in each channel at or below which a frame is silence.

    It is `top_db` below the highest RMS that is held for half of a 0.2 s stretch, which a click is too short for.
    """
    width = min(levels.shape[1], max(1, round(_SUSTAINED_SECONDS * front_end.frame_rate)))
    stretches = levels[:, : levels.shape[1] // width * width].reshape(len(levels), -1, width)
    return np.median(stretches, 2).max(1, keepdims=True) * 10 ** (-front_end.top_db / 20)
