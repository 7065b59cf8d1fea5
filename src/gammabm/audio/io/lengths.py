"""The length that a file declares, which is how a file that was cut short is told from a whole one."""

import re
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from gammabm.errors import InputError

MAX_HOURS = 100
_CODEC_DELAY = 0.25
"""The seconds by which a whole file of a lossy codec may fall short of its declared length."""

# Formats whose length FFmpeg reads from the file, and does not guess from the bit rate.
_EXACT = ("wav", "flac", "aiff", "au", "wv", "tta", "ape")
_APPROXIMATE = ("mov", "ogg")


@dataclass(frozen=True)
class Declared:
    n_samples: int
    slack: float = 0
    """The seconds by which a whole file may fall short of `n_samples`."""
    trims: bool = True
    """Whether the length is exact enough for a little audio beyond it to be the codec's padding."""


def declared_length(file: Path, container: InputContainer) -> Declared | None:
    stream = container.streams.audio[0]
    name = container.format.name.split(",")[0]
    rate, codec = stream.codec_context.rate, stream.codec_context.name
    seconds = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
    if name == "nistsphere":  # FFmpeg ignores this field
        field = re.search(rb"sample_count -i (\d{1,18})", _head(file))
        found = Declared(int(field[1])) if field else None
    elif name in ("caf", "avi") and codec.startswith("pcm"):  # the duration is that of the bytes that are there
        found = Declared(stream.frames, _CODEC_DELAY if name == "avi" else 0, trims=False)
    elif name == "caf":
        found = Declared(round(seconds * rate), 0 if codec == "alac" else _CODEC_DELAY, trims=False)
    elif name == "matroska":
        found = Declared(round(_matroska_seconds(container) * rate), _CODEC_DELAY, trims=False)
    elif name == "mp3":
        # Only a gapless header gives a start time and a length. If the file is larger than that header says, FFmpeg
        # guesses a length from the size, and the file cannot have been cut.
        cut = stream.start_time and seconds * (stream.codec_context.bit_rate or 0) / 8 > file.stat().st_size
        found = Declared(round(seconds * rate), _CODEC_DELAY) if cut else None
    elif name == "w64":  # FFmpeg counts the padding of the data, which is less than 8 bytes
        found = Declared(round(seconds * rate), 7.5 / rate)
    elif name in _EXACT:
        found = Declared(round(seconds * rate))
    elif name in _APPROXIMATE:
        found = Declared(round(seconds * rate), _CODEC_DELAY)
    else:
        found = None
    if found and found.n_samples > 3600 * MAX_HOURS * rate:
        raise InputError(f"it declares {found.n_samples / rate / 3600:,.0f} hours, past the limit of {MAX_HOURS}")
    return found if found and found.n_samples else None


def riff_is_too_large(file: Path) -> bool:
    """Whether a WAV file is smaller than its header says. FFmpeg then takes the length from the size of the file."""
    head = _head(file)
    size = {b"RIFF": head[4:8], b"riff": head[16:24], b"RF64": head[20:28]}.get(head[:4], b"")
    declared = int.from_bytes(size, "little")
    # A program that writes to a pipe declares about the largest signed or unsigned size instead.
    placeholder = any(abs(declared - 2**bits) < 2**17 for bits in (31, 32, 63, 64))
    return declared > file.stat().st_size and not placeholder


def _matroska_seconds(container: InputContainer) -> float:
    """The container's own duration is that of its longest stream, which may be a video."""
    if len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    tag = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", container.streams.audio[0].metadata.get("DURATION", ""))
    return 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3]) if tag else 0


def _head(file: Path) -> bytes:
    with file.open("rb") as handle:
        return handle.read(1024)
