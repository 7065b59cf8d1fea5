"""Writes that either finish or leave the old file whole."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gammabm.errors import InputError
from gammabm.storage import partials

PathLike = str | os.PathLike[str]


_must_be_new: set[Path] = set()
_unfinished: set[Path] = set()
_swept: set[Path] = set()
_approvers: dict[Path, tuple[Path, Callable[[Path, Path], bool]]] = {}


def discard_unfinished() -> None:
    """Remove the files that are being written, for a process that is about to end at once."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)


def discard_abandoned(folder: Path) -> None:
    """Remove the partial files that killed processes left in `folder`, but none that is still being written."""
    _swept.add(folder)
    for partial in partials.within(folder):
        if partial not in _unfinished:
            partials.discard_if_abandoned(partial)


@contextmanager
def approving(paths: Iterable[Path], approve: Callable[[Path, Path], bool]) -> Iterator[None]:
    """Show `approve` a path, and the finished file that is about to take its place. False discards that file."""
    targets = {path.resolve(): (path, approve) for path in paths}
    _approvers.update(targets)
    try:
        yield
    finally:
        for target in targets:
            _approvers.pop(target, None)


def keep_existing(paths: Iterable[Path]) -> None:
    """Make the next write of each path fail if another process has made that file in the meantime."""
    _must_be_new.update(path.resolve() for path in paths)


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a path is needed, not a value of type {type(path).__name__}")
    return Path(path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a hidden file beside `path` to write, and move it into place if no error is raised.

    A file that is replaced passes on its permissions, and until then only the owner can read the hidden one.
    """
    target = as_path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.parent not in _swept:
        discard_abandoned(target.parent)
    partial = partials.name_beside(target)
    _unfinished.add(partial)
    try:
        old = target.stat() if target.exists() else None
        with partials.held(partial, 0o600 if old else 0o666):
            yield partial
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            if not _is_approved(target, partial):
                return
            if old:
                _copy_permissions(old, partial)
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


def _is_approved(target: Path, partial: Path) -> bool:
    if target not in _approvers:
        return True
    path, approve = _approvers[target]
    return approve(path, partial)


def _copy_permissions(old: os.stat_result, partial: Path) -> None:
    mode = stat.S_IMODE(old.st_mode)
    if partial.stat().st_gid != old.st_gid:
        try:
            os.chown(partial, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # the rights of one group must not pass to another
    if stat.S_IMODE(partial.stat().st_mode) != mode:  # a file system without modes may refuse to set one
        partial.chmod(mode)
