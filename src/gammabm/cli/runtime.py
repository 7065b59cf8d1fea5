"""Process-wide set-up, which a command may do and a library may not."""

import atexit
import gc
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from gammabm.cli.console import note

if TYPE_CHECKING:
    from gammabm.audio.model import AudioModel


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def start() -> None:
    """Show the library's notes, and keep compiled code between runs. JAX reads these variables on import."""
    # Importing JAX makes many objects that live to the end, and looking for garbage among them takes long.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("gammabm")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gammabm"  # noqa: PTH111
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home only costs the time to compile
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def load_model(path: Path | None, packaged: str = "speech") -> "AudioModel":
    from gammabm.audio.model import AudioModel

    return AudioModel.packaged(packaged) if path is None else AudioModel.load(path)
