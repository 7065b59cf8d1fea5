"""Writes that either finish or leave the old file whole."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gammabm.errors import InputError

PathLike = str | os.PathLike[str]


_must_be_new: set[Path] = set()
_unfinished: set[Path] = set()


def discard_unfinished() -> None:
    """Remove the files that are being written, for a process that is about to end at once."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)


def keep_existing(paths: Iterable[Path]) -> None:
    """Make the next write of each path fail if another process has made that file in the meantime."""
    _must_be_new.update(path.resolve() for path in paths)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not a value of type {type(path).__name__}")
    return Path(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a hidden file beside `path` to write, and move it into place if no error is raised."""
    target = as_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".gammabm-{secrets.token_hex(8)}.partial")
    _unfinished.add(partial)
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if target in _must_be_new:
            _must_be_new.remove(target)
            target.touch(exist_ok=False)
        partial.replace(target)
    except OSError as error:
        if isinstance(error, FileExistsError):
            raise InputError(f"{path}: another process wrote this file first; use --force to replace it") from None
        if error.filename is None or str(partial) in str(error.filename):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


def write_bytes(path: PathLike, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))
