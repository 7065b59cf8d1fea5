"""From recordings to training rows on disk."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import FileIO
from typing import cast

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd, rms
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.models.compute import in_threads
from gammabm.training.rows import FileRows, Shuffled

OnError = Callable[[InputError], None]

SAMPLE_ROWS = 2048
_SUSTAINED_SECONDS = 0.2


@dataclass
class Corpus:
    rows: FileRows
    n_frames: int
    """Before silence was removed."""
    paths: list[Recording]


def survey(recordings: Iterable[Recording], on_error: OnError) -> tuple[list[Recording], dict[int, int]]:
    """The recordings that open, and how many of them have each sample rate."""
    readable, rates = [], Counter[int]()
    for recording in recordings:
        try:
            with opened(recording) as sound:
                rates[sound.rate] += 1
            readable.append(recording)
        except InputError as error:
            on_error(error)
    if not readable:
        raise InputError("none of the inputs is a readable recording")
    return readable, dict(sorted(rates.items()))


def threshold(levels: np.ndarray, front_end: FrontEnd) -> np.ndarray:
    """For RMS values of shape (channels, frames): that of each channel at or below which a frame is silence.

    It is `top_db` below the highest RMS held for half of a 0.2 s stretch, which a click is too short for.
    """
    width = min(levels.shape[1], max(1, round(_SUSTAINED_SECONDS * front_end.frame_rate)))
    stretches = levels[:, : levels.shape[1] // width * width].reshape(len(levels), -1, width)
    return np.median(stretches, 2).max(1, keepdims=True) * 10 ** (-front_end.top_db / 20)


def frames(sound: Sound, front_end: FrontEnd) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A segment at a time: the rows, (channels, frames, columns), and the RMS of each frame."""

    def extract(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        magnitudes, keep = np.abs(chunk.spectrum), chunk.frames
        # The lowest bins hold hum and drift, which must not count as sound.
        return front_end.rows(magnitudes)[0][:, keep], rms(magnitudes[:, keep, min(3, front_end.n_bins - 1) :])

    return analyse(sound, front_end, extract)[0]


@contextmanager
def prepared(
    paths: Sequence[Recording],
    front_end: FrontEnd,
    on_error: OnError,
    on_file: Callable[[int], object] = int,
    unit_rms: bool = False,
) -> Iterator[Corpus]:
    """Decode on all cores into a temporary file of rows without silence. Each channel counts on its own.

    With `unit_rms`, the rows of each channel of each file are scaled to an RMS of 1.
    """
    with _scratch() as store:
        n_rows, n_frames, used = 0, 0, []
        for index, result in enumerate(in_threads(lambda path: _spool(path, front_end, unit_rms), paths)):
            if isinstance(result, InputError):
                on_error(result)
            else:
                for rows in result[0]:
                    _write_all(store, rows)
                    n_rows += len(rows)
                n_frames += result[1]
                used.append(paths[index])
            on_file(index + 1)
        if not n_rows:
            raise InputError("the recordings hold only silence" if used else "no recording could be read")
        yield Corpus(FileRows(store, (n_rows, front_end.n_columns)), n_frames, used)


def sample(recordings: Sequence[Recording], front_end: FrontEnd, on_error: OnError, unit_rms: bool) -> np.ndarray:
    """A fixed random choice of the rows that training would take from these recordings."""
    with prepared(recordings, front_end, on_error, unit_rms=unit_rms) as data:
        return Shuffled(data.rows, 0).slice(0, min(data.rows.shape[0], SAMPLE_ROWS))


def _spool(path: Recording, front_end: FrontEnd, unit_rms: bool) -> tuple[Iterator[np.ndarray], int] | InputError:
    """The non-silent rows of a file, and its frame count. Silence is known only at the end, so rows wait."""
    waiting = tempfile.SpooledTemporaryFile(2**24)  # noqa: SIM115 (closed by `non_silent`)
    levels, power = [], np.zeros(1)
    try:
        with opened(path) as sound:
            for rows, level in frames(sound, front_end):
                waiting.write(np.ascontiguousarray(rows).data)
                levels.append(level)
                power = power + (np.square(rms(rows), dtype=float).sum(1) if unit_rms else 0)
    except InputError as error:
        waiting.close()
        return error
    silence = threshold(np.concatenate(levels, 1), front_end)
    scale = np.sqrt(power / sum(level.shape[1] for level in levels)).astype(np.float32)[:, None]

    def non_silent() -> Iterator[np.ndarray]:
        with waiting:
            waiting.seek(0)
            for level in levels:
                rows = np.frombuffer(waiting.read(4 * level.size * front_end.n_columns), np.float32)
                rows = rows.reshape(len(level), -1) / scale if unit_rms else rows
                order = np.random.default_rng(0).permutation(np.flatnonzero(level > silence))
                yield rows.reshape(-1, front_end.n_columns)[order]

    return non_silent(), sum(level.size for level in levels)


def _scratch() -> FileIO:
    return cast(FileIO, tempfile.TemporaryFile(buffering=0))


def _write_all(store: FileIO, rows: np.ndarray) -> None:
    rest = rows.reshape(-1).view(np.uint8)
    try:
        while len(rest):
            rest = rest[store.write(rest.data) :]
    except OSError as error:
        reason = f"{error.strerror} for the training frames; set TMPDIR to a folder with more room"
        raise OSError(error.errno, reason, tempfile.gettempdir()) from None
