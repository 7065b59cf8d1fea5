"""Reading audio files, through FFmpeg."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from gammabm.audio.io.sound import Sound, checked
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path

MAX_HOURS = 100
_MOST_PADDING = 4096
"""Codecs pad their last packet. Anything longer past the declared end is audio that the header did not count."""

# WAV is otherwise read in packets so small that Python's share of the work is most of it.
_READING = {"protocol_whitelist": "file", "max_size": str(2**17)}

# Tags are often not UTF-8, and before version 19 PyAV refuses those unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

# Formats whose length FFmpeg reads from the file instead of guessing it from the bit rate, each with the
# seconds of codec delay by which a whole file may fall short of it.
_DECLARES_LENGTH = {"wav": 0, "w64": 0, "flac": 0, "aiff": 0, "mov": 0.25, "ogg": 0.25}


@contextmanager
def opened(path: PathLike) -> Iterator[Sound]:
    """The first audio stream of a file. Faults found while its blocks are read name the file too."""
    file = as_path(path)
    with _blaming(path):
        if not file.is_file():
            raise InputError("no such file")
        if not file.stat().st_size:
            raise InputError("the file is empty")
        container = av.open(str(file.resolve()), options=_READING, **_ANY_TAGS)
    with container:
        with _blaming(path):
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise InputError("the file holds no audio")
            codec = container.streams.audio[0].codec_context
            sound = Sound(codec.rate, codec.channels, _blocks(path, container, _declared_length(file, container)))
        yield sound


def _blocks(path: PathLike, container: InputContainer, declared: tuple[int, float] | None) -> Iterator[np.ndarray]:
    stream = container.streams.audio[0]
    rate, channels, count = stream.codec_context.rate, stream.codec_context.channels, 0
    to_float, held = av.AudioResampler("flt", frame_size=2**15), np.empty((0, channels), np.float32)
    with _blaming(path):
        for frame in chain(container.decode(stream), [None]):
            if frame is not None and (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                raise InputError("its sample rate or channel count changes part-way")
            for converted in to_float.resample(frame):
                block = checked(converted.to_ndarray().reshape(-1, channels))
                count += len(block)
                ready, held = np.split(np.concatenate([held, block]), [-_MOST_PADDING])
                if len(ready):
                    yield ready.T
        if declared and count < declared[0] - declared[1] * rate:
            raise InputError(f"the file is cut short: it declares {declared[0]:,} samples and holds {count:,}")
        if container.format.name in ("wav", "w64") and _riff_is_cut_short(Path(path)):
            raise InputError("the file is cut short of the size that its header declares")
        if not count:
            raise InputError("the file holds no samples")
        excess = count - declared[0] if declared else 0
        yield (held[:-excess] if 0 < excess < len(held) else held).T


def _declared_length(file: Path, container: InputContainer) -> tuple[int, float] | None:
    """In samples, with the seconds by which the file may fall short of it."""
    stream, name = container.streams.audio[0], container.format.name.split(",")[0]
    if name == "nistsphere":  # FFmpeg ignores this field
        field = re.search(rb"sample_count -i (\d{1,18})", _head(file))
        return (int(field[1]), 0) if field else None
    # Only an MP3 with a gapless header has a start time, and only that header gives a length.
    slack = 0.25 if name == "mp3" and stream.start_time else _DECLARES_LENGTH.get(name)
    if slack is None or not stream.duration or stream.time_base is None:
        return None
    seconds = stream.duration * stream.time_base
    if seconds > 3600 * MAX_HOURS:
        raise InputError(f"it declares {float(seconds) / 3600:,.0f} hours, past the limit of {MAX_HOURS}")
    return round(seconds * stream.codec_context.rate), slack


def _riff_is_cut_short(file: Path) -> bool:
    """FFmpeg takes the length of plain PCM from the size of the file, which hides a cut."""
    head = _head(file)
    size = {b"RIFF": head[4:8], b"riff": head[16:24]}.get(head[:4], b"")
    declared = int.from_bytes(size, "little")
    # A program that writes to a pipe declares about the largest signed or unsigned size instead.
    placeholder = any(abs(declared - 2**bits) < 2**17 for bits in (31, 32, 63, 64))
    return declared > file.stat().st_size and not placeholder


def _head(file: Path) -> bytes:
    with file.open("rb") as handle:
        return handle.read(1024)


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not an audio file, or a damaged one ({error.strerror})") from None
