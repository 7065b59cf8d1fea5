"""Process-wide set-up, which a command may do and a library may not."""

import atexit
import gc
import glob
import logging
import os
import re
import signal
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gammabm.cli.console import note
from gammabm.storage import atomic

if TYPE_CHECKING:
    from gammabm.audio.model import AudioModel


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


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
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gammabm"  # noqa: PTH111
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return  # a read-only home only costs the time to compile
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    show = warnings.showwarning

    def mend_cache(message: Warning | str, *details: Any, **more: Any) -> None:
        """JAX warns of a damaged entry of its cache at every run, and never replaces one that exists."""
        if not (entry := re.match(r"Error reading persistent compilation cache entry for '([^']+)'", str(message))):
            show(message, *details, **more)
            return
        for path in cache.glob(f"{glob.escape(entry[1])}-*"):
            path.unlink(missing_ok=True)

    warnings.showwarning = mend_cache


def load_model(path: Path | None, packaged: str = "speech") -> "AudioModel":
    from gammabm.audio.model import AudioModel

    return AudioModel.packaged(packaged) if path is None else AudioModel.load(path)


def upper_band_notes(rates: set[int], model_rate: int, name: str = "the model") -> list[str]:
    """What to say if recordings at these rates hold a band that the model does not."""
    said = f"the band above {model_rate / 2:g} Hz is outside {name} and passed through untouched"
    return [said] * any(rate > model_rate for rate in rates)
