"""The hidden files in which outputs are written, and the removal of those that a killed process left behind."""

import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NAME_DIGITS = 16


def name_beside(target: Path) -> Path:
    return target.with_name(f".gammabm-{secrets.token_hex(_NAME_DIGITS // 2)}.partial")


def within(folder: Path) -> Iterator[Path]:
    return folder.glob(f".gammabm-{'[0-9a-f]' * _NAME_DIGITS}.partial")


if sys.platform == "win32":
    _ABANDONED_SECONDS = 24 * 3600
    """Windows cannot rename a file that is held open, so age takes the place of a lock. No writer pauses for a day."""

    @contextmanager
    def held(partial: Path, mode: int) -> Iterator[None]:
        partial.touch(mode, exist_ok=False)
        yield

    def discard_if_abandoned(partial: Path) -> None:
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()

else:
    import fcntl

    @contextmanager
    def held(partial: Path, mode: int) -> Iterator[None]:
        """Create the file, and hold a lock on it, which ends with this process however that ends."""
        while True:
            descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
            try:
                with suppress(OSError):  # where a file system has no locks, no file can be taken for abandoned
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                if partial.exists():  # another process may have discarded it just before it was locked
                    yield
                    return
            finally:
                os.close(descriptor)

    def discard_if_abandoned(partial: Path) -> None:
        with suppress(OSError), partial.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial.unlink()
