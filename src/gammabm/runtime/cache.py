"""The folder in which compiled code is kept between runs. This module does not import JAX."""

import os
import stat
from pathlib import Path


def private_folder() -> Path | None:
    """The cache's folder, created if necessary, or None if it cannot be made or cannot be trusted.

    JAX runs the machine code that it finds there, so no other user may be able to change it.
    """
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    try:
        if not home.is_absolute():  # the XDG specification says to ignore a relative path
            home = Path.home() / ".cache"
        if not home.is_absolute():
            return None
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "gammabm").mkdir(mode=0o700, exist_ok=True)
        folder = (home / "gammabm").resolve()
        return folder if _is_private(folder) else None
    except (OSError, RuntimeError):  # a missing or read-only home costs only the time to compile
        return None


def _is_private(folder: Path) -> bool:
    """Whether only this user can write to the folder, or put another folder in its place."""
    if os.name != "posix":  # Windows has no such modes, and its user profiles are private
        return True
    status = folder.stat()
    if status.st_uid != os.geteuid() or _others_can_write(status):
        return False
    return not any(_others_can_rename_in(parent.stat()) for parent in folder.parents)


def _others_can_rename_in(status: os.stat_result) -> bool:
    if status.st_uid not in (0, os.geteuid()):
        return True
    is_sticky = status.st_mode & stat.S_ISVTX  # as in /tmp, where only an entry's owner may rename it
    return _others_can_write(status) and not is_sticky


def _others_can_write(status: os.stat_result) -> bool:
    return bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
