"""Process-wide set-up, which a command may do and a library may not."""

import atexit
import gc
import hashlib
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gammabm.cli.console import note
from gammabm.runtime import cache
from gammabm.storage import atomic

if TYPE_CHECKING:
    from gammabm.audio.model import AudioModel


class _Notes(logging.Handler):
    """Prints each note once, although a command may read a file several times."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message not in self._said:
            self._said.add(message)
            note(message)


def _terminate(number: int, _: object) -> None:
    """End at once. An exception would be lost if the signal came while a library was calling back into Python."""
    atomic.discard_unfinished()
    with suppress(OSError, RuntimeError):
        sys.stdout.flush()
    os._exit(128 + number)


def start() -> None:
    """Show the library's notes, and keep compiled code between runs. JAX reads these variables on import."""
    # Importing JAX makes many objects that live to the end, and looking for garbage among them takes long.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, _terminate)
    log = logging.getLogger("gammabm")
    log.handlers = [_Notes()]
    log.propagate = False
    log.setLevel(logging.INFO)
    folder = cache.private_folder()
    if folder:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def load_model(path: Path | None, packaged: str = "speech") -> "AudioModel":
    from gammabm.audio.model import AudioModel

    return AudioModel.packaged(packaged) if path is None else AudioModel.load(path)


def model_digest(model: "AudioModel") -> str:
    """A hash of all the models of the bundle."""
    return hashlib.sha256(model.bundle.to_file().to_bytes()).hexdigest()


def upper_band_notes(rates: set[int], model_rate: int, name: str = "the model") -> list[str]:
    """What to say if recordings at these rates hold a band that the model does not."""
    if all(rate <= model_rate for rate in rates):
        return []
    return [f"the band above {model_rate / 2:g} Hz is outside {name} and passed through untouched"]
