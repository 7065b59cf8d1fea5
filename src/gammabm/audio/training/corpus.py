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
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.tasks.frames import silence_threshold, windows_and_levels
from gammabm.errors import InputError, OnError
from gammabm.runtime.threads import in_threads
from gammabm.training.rows import FileRows, Shuffled

SAMPLE_ROWS = 2048


@dataclass
class Corpus:
    rows: FileRows
    n_frames: int
    """The number of frames before silence was removed."""
    paths: list[Recording]


def survey(recordings: Iterable[Recording], on_error: OnError) -> tuple[list[Recording], dict[int, int]]:
    """The recordings that open, and how many of them have each sample rate."""
    readable = []
    rates = Counter[int]()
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


@contextmanager
def prepared(
    paths: Sequence[Recording],
    front_end: FrontEnd,
    on_error: OnError,
    on_file: Callable[[int], object] = int,
    unit_rms: bool = False,
    past: int = 0,
) -> Iterator[Corpus]:
    """Decode on all cores into a temporary file of rows without silence. Each channel counts on its own.

    With `unit_rms`, the rows of each channel of each file are scaled to an RMS of 1. With `past`, each row starts
    with that many earlier frames.
    """
    with _scratch() as store:
        n_rows, n_frames = 0, 0
        used = []
        for index, result in enumerate(in_threads(lambda path: _spool(path, front_end, unit_rms, past), paths)):
            if isinstance(result, InputError):
                on_error(result)
            else:
                blocks, frames_in_file = result
                for rows in blocks:
                    _write_all(store, rows)
                    n_rows += len(rows)
                n_frames += frames_in_file
                used.append(paths[index])
            on_file(index + 1)
        if not n_rows:
            raise InputError("the recordings hold only silence" if used else "no recording could be read")
        yield Corpus(FileRows(store, (n_rows, (past + 1) * front_end.n_columns)), n_frames, used)


def sample(recordings: Sequence[Recording], front_end: FrontEnd, on_error: OnError, unit_rms: bool) -> np.ndarray:
    """A fixed random choice of the rows that training would take from these recordings."""
    with prepared(recordings, front_end, on_error, unit_rms=unit_rms) as data:
        return Shuffled(data.rows, 0).slice(0, min(data.rows.shape[0], SAMPLE_ROWS))


def _spool(
    path: Recording, front_end: FrontEnd, unit_rms: bool, past: int
) -> tuple[Iterator[np.ndarray], int] | InputError:
    """The non-silent rows of a file, and its frame count.

    The threshold of silence is known only at the end of the file, so the rows wait in a temporary file until then.
    """
    waiting = tempfile.SpooledTemporaryFile(2**24)  # noqa: SIM115 (closed by `non_silent`)
    n_columns = (past + 1) * front_end.n_columns
    earlier = np.ones((past, front_end.n_columns), np.float32)
    levels = []
    power = np.zeros(1)
    try:
        with opened(path) as sound:
            for rows, level in windows_and_levels(sound, front_end, earlier):
                waiting.write(np.ascontiguousarray(rows).data)
                levels.append(level)
                if unit_rms:
                    power = power + np.square(rms(rows), dtype=float).sum(1)
    except InputError as error:
        waiting.close()
        return error
    silence = silence_threshold(np.concatenate(levels, 1), front_end)
    levels[0][:, :past] = 0  # these frames have no past
    scale = np.sqrt(power / sum(level.shape[1] for level in levels)).astype(np.float32)[:, None]

    def non_silent() -> Iterator[np.ndarray]:
        with waiting:
            waiting.seek(0)
            for level in levels:
                rows = np.frombuffer(waiting.read(4 * level.size * n_columns), np.float32)
                if unit_rms:
                    rows = rows.reshape(len(level), -1) / scale
                order = np.random.default_rng(0).permutation(np.flatnonzero(level > silence))
                yield rows.reshape(-1, n_columns)[order]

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
