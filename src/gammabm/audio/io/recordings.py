"""Recordings that may be files or waveforms in memory."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gammabm.audio.io import decoding, inputs
from gammabm.audio.io.sound import Sound, from_array
from gammabm.errors import InputError

Recording = Path | Sound
"""A file, or a `Sound` whose blocks are in a list, so that it can be read many times."""
Waveform = ArrayLike | tuple[ArrayLike, int]
Recordings = inputs.Inputs | Waveform | Iterable[Waveform]


def find(given: Any, sr: int | None = None) -> list[Recording]:
    """The files that `given` names, and then its waveforms. `sr` is the rate of those that come without one."""
    is_single = _is_waveform(given) or _is_name(given) or not isinstance(given, Iterable)
    items = [given] if is_single else list(given)
    waveforms = [item for item in items if _is_waveform(item)]
    names = [item for item in items if not _is_waveform(item)]
    if sr is None and not all(map(has_rate, waveforms)):
        raise InputError("a waveform needs its sample rate: pass sr=..., or a pair of the waveform and its rate")
    pairs = [item if has_rate(item) else (item, sr) for item in waveforms]
    sounds = [from_array(*pair) for pair in pairs]
    sources = inputs.find(names) if names or not sounds else []
    return [*(source.path for source in sources), *sounds]


def opened(recording: Recording) -> AbstractContextManager[Sound]:
    return nullcontext(recording) if isinstance(recording, Sound) else decoding.opened(recording)


def has_rate(item: Any) -> bool:
    """Whether `item` is a pair of a waveform and its rate."""
    return (
        isinstance(item, tuple)
        and len(item) == 2
        and not any(map(_is_compound, item))
        and np.ndim(item[0]) > 0
        and np.ndim(item[1]) == 0
    )


def _is_name(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _is_compound(item: Any) -> bool:
    return _is_name(item) or has_rate(item)


def _is_waveform(item: Any) -> bool:
    if hasattr(item, "ndim"):  # an array or a table's column may also hold file names
        return getattr(getattr(item, "dtype", None), "kind", "f") not in "OUST"
    return has_rate(item) or (isinstance(item, list | tuple) and bool(item) and isinstance(item[0], Number))
