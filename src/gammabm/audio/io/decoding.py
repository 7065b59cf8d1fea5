"""Reading audio files, through FFmpeg."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from gammabm.audio.io import lengths
from gammabm.audio.io.sound import Sound, checked
from gammabm.errors import InputError
from gammabm.storage.atomic import PathLike, as_path

_MOST_PADDING = 4096
"""Codecs pad their last packet. Anything longer past the declared end is audio that the header did not count."""
_PACKET_BYTES = 2**17
"""The size of a packet. By default WAV is read in packets so small that most of the time is spent in Python."""

# FFmpeg is handed the open file and may open nothing itself, so a playlist cannot make it read other files.
_READING = {"protocol_whitelist": "none", "max_size": str(_PACKET_BYTES)}

# Tags are often not UTF-8, and before version 19 PyAV refuses those unless told otherwise.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

_CHECKSUMMED = ("flac", "wavpack", "tta", "ape")
_BAD_CHECKSUM = "the file is damaged or cut short: a block of its audio fails its checksum"
_FIRST_PAGE_SECONDS = 2
"""The time stamps of an Ogg stream may be right only after its first page."""
_MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")


@contextmanager
def opened(path: PathLike) -> Iterator[Sound]:
    """Open the first audio stream of a file. Errors name the file, also those raised while its blocks are read."""
    file = as_path(path)
    with ExitStack() as stack:
        with _blaming(path):
            if not file.is_file():
                raise InputError("no such file")
            if not file.stat().st_size:
                raise InputError("the file is empty")
            handle = stack.enter_context(file.open("rb", buffering=0))
            container = stack.enter_context(
                av.open(handle, "r", options=_READING, buffer_size=_PACKET_BYTES, **_ANY_TAGS)
            )
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise InputError("the file holds no audio")
            codec = container.streams.audio[0].codec_context
            declared = lengths.declared_length(file, container)
            sound = Sound(codec.rate, codec.channels, _blocks(path, container, declared))
        yield sound


def _blocks(path: PathLike, container: InputContainer, declared: lengths.Declared | None) -> Iterator[np.ndarray]:
    codec = container.streams.audio[0].codec_context
    rate, channels = codec.rate, codec.channels
    name = container.format.name.split(",")[0]
    to_float = av.AudioResampler("flt", frame_size=2**15)
    held = np.empty((0, channels), np.float32)  # the latest samples, which may turn out to be padding
    decoded, count = 0, 0  # the numbers of samples that went into `to_float` and came out of it
    # A stream may start late, or in Matroska have gaps, and its declared length is then the time of its end.
    skipped = 0
    with _blaming(path):
        for frame in chain(_frames(Path(path), container), [None]):
            if frame is not None:
                if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                    raise InputError("its sample rate or channel count changes part-way")
                late = round((frame.time or 0) * rate) - decoded
                if name == "flac" and decoded and late > skipped:  # FFmpeg drops a block whose checksum is wrong
                    raise InputError(_BAD_CHECKSUM)
                if name == "matroska" or (name in ("ogg", "flac") and decoded < _FIRST_PAGE_SECONDS * rate):
                    skipped = max(0, late)
                decoded += frame.samples
            for converted in to_float.resample(frame):
                block = checked(converted.to_ndarray().reshape(-1, channels))
                count += len(block)
                ready, held = np.split(np.concatenate([held, block]), [-_MOST_PADDING])
                if len(ready):
                    yield ready.T
        end = count if name == "flac" else count + skipped
        if declared and end < declared.n_samples - declared.slack * rate:
            cause = "cut short"
            if codec.name in _CHECKSUMMED:
                cause += ", or a block fails its checksum"
            raise InputError(f"the file is {cause}: it declares {declared.n_samples:,} samples and holds {count:,}")
        if not count:
            raise InputError("the file holds no samples")
        excess = count - declared.n_samples if declared and declared.trims else 0
        if 0 < excess < len(held):
            held = held[:-excess]
        yield held.T


def _frames(file: Path, container: InputContainer) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    codec = stream.codec_context
    checksummed = codec.name in _CHECKSUMMED
    if checksummed:
        codec.options = {"err_detect": "crccheck+explode"}
    junk = None
    ended_early = False
    for packet in container.demux(stream):
        if packet.size:
            ended_early = packet.is_corrupt or packet.size > _PACKET_BYTES - 8 * codec.channels
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            if checksummed:
                raise InputError(_BAD_CHECKSUM) from None
            if container.format.name != "mp3":
                raise
            # An MP3 may have tags between its frames, and anything at all after the last.
            if not bytes(packet).lstrip(b"\0").startswith(_MP3_TAGS):
                junk = error
            continue
        if junk and frames:
            raise junk
        yield from frames
    if container.format.name in ("wav", "w64") and ended_early and lengths.riff_is_too_large(file):
        raise InputError("the file is cut short of the size that its header declares")


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not an audio file, or a damaged one ({error.strerror})") from None
