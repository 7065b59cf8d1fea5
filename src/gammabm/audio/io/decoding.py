"""Reading audio files, through FFmpeg."""

from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from gammabm.audio.io import framing, lengths, notes, timeline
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
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}

_CHECKSUMMED = ("flac", "wavpack", "tta", "ape")
_BAD_CHECKSUM = "the file is damaged or cut short: a block of its audio fails its checksum"
_FIRST_PAGE_SECONDS = 2
"""The time stamps of an Ogg stream may be right only after its first page."""
_MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_STAMPED = ("matroska", "ogg", "mov", "mpegts", "mpeg", "flv", "asf", "nut")
"""The containers that store time stamps. In the others FFmpeg counts packets, even those that hold no sound."""
_BLOCK_SAMPLES = 2**15


@contextmanager
def opened(path: PathLike, say: Callable[[str], object] | None = None) -> Iterator[Sound]:
    """Open the first audio stream of a file. Errors name the file, also those raised while its blocks are read.

    Holes in its timeline are read as silence. `say` is given a note on them, which by default is logged.
    """
    with container_of(path) as container:
        with blaming(path):
            codec = container.streams.audio[0].codec_context
            declared = lengths.declared_length(Path(path), container)
            blocks = _blocks(path, container, declared, say or partial(notes.say, path))
            sound = Sound(codec.rate, codec.channels, blocks)
        yield sound


@contextmanager
def container_of(path: PathLike) -> Iterator[InputContainer]:
    """Open a file that holds audio."""
    file = as_path(path)
    with ExitStack() as stack:
        with blaming(path):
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
        yield container


def _blocks(
    path: PathLike, container: InputContainer, declared: lengths.Declared | None, say: Callable[[str], object]
) -> Iterator[np.ndarray]:
    """The samples without the codec's padding. Raise `InputError` if there are fewer than the file declares."""
    codec = container.streams.audio[0].codec_context
    rate = codec.rate
    reader = _Reader(Path(path), container)
    held = np.empty((0, codec.channels), np.float32)  # the latest samples, which may turn out to be padding
    count = 0
    with blaming(path):
        for block in reader.blocks():
            count += len(block)
            ready, held = np.split(np.concatenate([held, block]), [-_MOST_PADDING])
            if len(ready):
                yield ready.T
        end = count if reader.name == "flac" else count + reader.skipped
        if declared and end < declared.n_samples - declared.slack * rate:
            cause = "cut short"
            if codec.name in _CHECKSUMMED:
                cause += ", or a block fails its checksum"
            raise InputError(f"the file is {cause}: it declares {declared.n_samples:,} samples and holds {count:,}")
        if not count:
            raise InputError("the file holds no samples")
        reader.check_ends()
        if reader.holes.count:
            say(str(reader.holes))
        excess = count - declared.n_samples if declared and declared.trims else 0
        if 0 < excess < len(held):
            held = held[:-excess]
        yield held.T


class _Reader:
    """Decodes a stream along its timeline."""

    def __init__(self, file: Path, container: InputContainer) -> None:
        self.file = file
        self.container = container
        self.name = container.format.name.split(",")[0]
        self.holes = timeline.Holes()
        self.skipped = 0
        """The samples by which the stream starts late or its clock runs ahead. Its declared length includes them."""

    def blocks(self) -> Iterator[np.ndarray]:
        """Arrays of shape (samples, channels), with silence in the holes."""
        codec = self.container.streams.audio[0].codec_context
        rate, channels = codec.rate, codec.channels
        to_float = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
        position = 0
        for missing, frame in self._frames_and_holes():
            if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                raise InputError("its sample rate or channel count changes part-way")
            if missing:
                self.holes.add(position / rate, missing)
                yield from _arrays(to_float.resample(None), channels)
                to_float = av.AudioResampler("flt", frame_size=_BLOCK_SAMPLES)
                n_silent = round(missing * rate)
                for start in range(0, n_silent, _BLOCK_SAMPLES):
                    yield np.zeros((min(_BLOCK_SAMPLES, n_silent - start), channels), np.float32)
                position += n_silent
            late = round((frame.time or 0) * rate) - position
            if self.name == "flac" and position and late > self.skipped:  # FFmpeg drops a block with a wrong checksum
                raise InputError(_BAD_CHECKSUM)
            if self.name == "matroska" or (self.name in ("ogg", "flac") and position < _FIRST_PAGE_SECONDS * rate):
                self.skipped = max(0, late)
            position += frame.samples
            yield from _arrays(to_float.resample(frame), channels)
        yield from _arrays(to_float.resample(None), channels)

    def check_ends(self) -> None:
        """Damage at either end of a Matroska file leaves no hole, and looks like a late start or an early end."""
        if self.name != "matroska":
            return
        starts_late = self.skipped > timeline.SHORTEST_HOLE * self.container.streams.audio[0].codec_context.rate
        if (starts_late or not self.holes.count) and framing.matroska_is_broken(self.file):
            raise InputError("the file is damaged, and its time stamps do not tell how much sound is missing")

    def _frames_and_holes(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Each frame, after the seconds that are missing before it. Each link of an Ogg chain has its own clock."""
        placed = _frames(self.file, self.container)
        if self.name not in _STAMPED:
            yield from ((0, frame) for _, frame in placed)
            return
        links = framing.ogg_links(self.file) if self.name == "ogg" else []
        is_ogg_flac = self.name == "ogg" and self.container.streams.audio[0].codec_context.name == "flac"
        for link, group in groupby(placed, lambda item: bisect(links, item[0])):
            unsettled = _FIRST_PAGE_SECONDS if link or is_ogg_flac else 0
            yield from timeline.with_holes((frame for _, frame in group), unsettled)


def _arrays(frames: list[av.AudioFrame], channels: int) -> list[np.ndarray]:
    return [checked(frame.to_ndarray().reshape(-1, channels)) for frame in frames]


def _frames(file: Path, container: InputContainer) -> Iterator[tuple[int, av.AudioFrame]]:
    """Each frame, after the offset in the file from which it was read."""
    stream = container.streams.audio[0]
    codec = stream.codec_context
    checksummed = codec.name in _CHECKSUMMED
    if checksummed:
        codec.options = {"err_detect": "crccheck+explode"}
    junk = None
    ended_early = False
    offset = 0
    for packet in container.demux(stream):
        offset = packet.pos or offset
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
        for frame in frames:
            yield offset, frame
    if container.format.name in ("wav", "w64") and ended_early and lengths.riff_is_too_large(file):
        raise InputError("the file is cut short of the size that its header declares")


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an `InputError` that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PermissionError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not an audio file, or a damaged one ({error.strerror})") from None
