"""Training rows, in memory or on disk, and the order in which they are visited."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from typing import Protocol

import numpy as np


class Rows(Protocol):
    """A table of float32 rows that is read in runs of `run_length` neighbours."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def run_length(self) -> int: ...

    def read(self, start: int, stop: int) -> np.ndarray: ...

    def take(self, runs: np.ndarray) -> np.ndarray:
        """The rows of these runs, in order. A last, short run is filled up from the first rows."""


class Examples(Protocol):
    """An endless sequence of rows. A slice depends only on its position, which makes resuming exact."""

    @property
    def n_columns(self) -> int: ...

    def slice(self, start: int, count: int) -> np.ndarray: ...


@dataclass(frozen=True)
class ArrayRows:
    array: np.ndarray
    run_length: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.array[start:stop]

    def take(self, runs: np.ndarray) -> np.ndarray:
        return self.array.take(runs, 0)


@dataclass(frozen=True)
class FileRows:
    """Rows stored back to back in an open file.

    They are read, not mapped, so that they never count as the memory of the process. Whoever writes the
    file shuffles neighbouring rows, so that a run does not hold near-copies.
    """

    file: FileIO
    shape: tuple[int, int]
    run_length: int = 8

    def read(self, start: int, stop: int) -> np.ndarray:
        self.file.seek(4 * start * self.shape[1])
        return np.frombuffer(self.file.read(4 * (stop - start) * self.shape[1]), np.float32).reshape(-1, self.shape[1])

    def take(self, runs: np.ndarray) -> np.ndarray:
        taken = np.empty((len(runs), self.run_length, self.shape[1]), np.float32)
        for run, out in zip(runs.tolist(), taken, strict=True):
            self.file.seek(run * out.nbytes)
            found = self.file.readinto(out.data) // out[0].nbytes
            if found < self.run_length:
                out[found:] = np.resize(self.read(0, self.run_length), out[found:].shape)
        return taken.reshape(-1, self.shape[1])


def in_order(rows: Rows) -> Iterator[np.ndarray]:
    size = max(1, 2**18 // rows.shape[1])
    return (rows.read(start, start + size) for start in range(0, rows.shape[0], size))


class Shuffled:
    """An endless sequence: every row once in a random order, then again in another, and so on.

    Batches are cut from this sequence across the ends of epochs, so no row is ever left over.
    """

    def __init__(self, rows: Rows, seed: int) -> None:
        self.rows = rows
        self.seed = seed
        self.n_columns = rows.shape[1]
        self._n_runs = -(-rows.shape[0] // rows.run_length)
        self._epochs_at_once = max(1, 2**16 // self._n_runs)
        self._order = (-1, np.empty(0, int))

    def slice(self, start: int, count: int) -> np.ndarray:
        length = self.rows.run_length
        positions = np.arange(start // length, -(-(start + count) // length))
        rounds, places = np.divmod(positions, self._n_runs * self._epochs_at_once)
        runs = np.concatenate([self._round(int(r))[places[rounds == r]] for r in np.unique(rounds)])
        taken = self.rows.take(runs)[start % length :][:count]
        return taken if length == 1 else np.random.default_rng([self.seed, 1, start]).permutation(taken)

    def _round(self, index: int) -> np.ndarray:
        if self._order[0] != index:
            epochs = np.tile(np.arange(self._n_runs), (self._epochs_at_once, 1))
            self._order = index, np.random.default_rng([self.seed, 0, index]).permuted(epochs, axis=1).ravel()
        return self._order[1]
