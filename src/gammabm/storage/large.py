"""Arrays that stay on disk, so that the codes of a long recording need no more memory than those of a short one."""

import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from safetensors import safe_open

from gammabm.storage.atomic import PathLike

_BLOCK_BYTES = 2**22


class Spool:
    """An array of shape (channels, time, ...) that grows along time in temporary files, and can then be read once."""

    def __init__(self, first: np.ndarray) -> None:
        self.dtype = first.dtype
        self.shape = (len(first), 0, *first.shape[2:])
        self.ndim = first.ndim
        self._files = [tempfile.SpooledTemporaryFile(_BLOCK_BYTES) for _ in first]  # noqa: SIM115 (closed by `pieces`)

    def append(self, block: np.ndarray) -> None:
        for file, channel in zip(self._files, block, strict=True):
            file.write(channel.tobytes())
        self.shape = (self.shape[0], self.shape[1] + block.shape[1], *self.shape[2:])

    def pieces(self) -> Iterator[Any]:
        for file in self._files:
            with file:
                file.seek(0)
                yield from iter(partial(file.read, _BLOCK_BYTES), b"")


@dataclass(frozen=True)
class StoredArray:
    """An array of shape (channels, time, ...) in a safetensors file. Indexing it with two slices reads that part."""

    path: PathLike
    name: str
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        bounded = tuple(slice(*part.indices(size)[:2]) for part, size in zip(index, self.shape, strict=False))
        with safe_open(self.path, "numpy") as file:  # closing it gives the mapped pages back
            return file.get_slice(self.name)[bounded]

    def pieces(self) -> Iterator[Any]:
        size = max(1, _BLOCK_BYTES // (self.dtype.itemsize * math.prod(self.shape[2:])))
        for channel in range(self.shape[0]):
            for start in range(0, self.shape[1], size):
                yield np.ascontiguousarray(self[channel : channel + 1, start : start + size]).data


def n_bytes(array: Any) -> int:
    return array.dtype.itemsize * math.prod(array.shape)


def pieces(array: Any) -> Iterator[Any]:
    """The bytes of an array of any of these kinds, or of NumPy's, in order and a few megabytes at a time."""
    if isinstance(array, Spool | StoredArray):
        return array.pieces()
    return iter([np.ascontiguousarray(array).data])
