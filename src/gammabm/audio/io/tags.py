"""Reads the tags and the channel layout of a file, and names whatever else it holds beside its sound."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

BEXT_PREFIX = "bext_"
"""FFmpeg reads four fields of Broadcast WAV as ordinary tags, which hide them. They are also kept under this prefix."""
_BEXT_TEXTS = {
    "description": slice(0, 256),
    "originator": slice(256, 288),
    "origination_date": slice(320, 330),
    "origination_time": slice(330, 338),
}
_BEXT_LOUDNESS = slice(412, 422)

_TECHNICAL = re.compile(
    "encoder|major_brand|minor_version|compatible_brands|handler_name|vendor_id|itunsmpb"
    "|(duration|bps|number_of_frames|number_of_bytes|_statistics_.*)(-eng)?",
    re.IGNORECASE,
)
"""The tags that describe how one file was encoded, and would be untrue of another."""
_ORDINARY_CHUNKS = {"fmt", "data", "fact", "ds64", "list", "bext", "id3", "junk", "pad", "fllr", "peak"}
"""The chunks of a WAV file that are read, or that hold only padding or figures which follow from the samples."""
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
"""Python escapes the bytes of a text that are not UTF-8. This table reads them as Latin-1."""


def tags_of(file: Path, container: InputContainer) -> dict[str, str]:
    """The tags of the file and of its first audio stream."""
    found = dict(container.metadata)
    for key, value in container.streams.audio[0].metadata.items():
        if (key, value) == ("language", "und") or _TECHNICAL.fullmatch(key):
            continue
        differs = found.get(key, value) != value
        found[f"track_{key}" if differs else key] = value
    bext = dict(_chunks(file)).get("bext", b"")
    for field, place in _BEXT_TEXTS.items():
        text = bext[place].partition(b"\0")[0]
        found[BEXT_PREFIX + field] = found.get(BEXT_PREFIX + field) or text.decode(errors="surrogateescape")
    return {
        key.translate(_LATIN_1): value.translate(_LATIN_1)
        for key, value in found.items()
        if value and not _TECHNICAL.fullmatch(key)
    }


def layout_of(container: InputContainer) -> str | None:
    name = container.streams.audio[0].codec_context.layout.name
    return None if re.fullmatch(r"mono|stereo|\d+ channels", name) else name


def has_video(container: InputContainer) -> bool:
    return not all(map(_is_picture, container.streams.video))


def extras_of(file: Path, container: InputContainer) -> list[str]:
    """The parts of a file that only a copy of it keeps."""
    found = [
        "the cover picture" if _is_picture(stream) else f"the {stream.type} stream"
        for stream in container.streams
        if stream.type != "audio"
    ]
    if container.chapters():
        found.append("the chapters or markers")
    for name, start in _chunks(file):
        if name.lower() not in _ORDINARY_CHUNKS:
            found.append(f"the {name} chunk")
        if name == "bext" and any(start[_BEXT_LOUDNESS]):
            found.append("the loudness figures of the bext chunk")
    return list(dict.fromkeys(found))


def _is_picture(stream: av.stream.Stream) -> bool:
    return av.stream.Disposition.attached_pic in stream.disposition


def _chunks(file: Path) -> Iterator[tuple[str, bytes]]:
    """The name and the first bytes of each chunk of a WAV file. Any other file has none."""
    with file.open("rb") as handle:
        head = handle.read(12)
        if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:] == b"WAVE":
            yield from _following_chunks(handle)


def _following_chunks(handle: BinaryIO) -> Iterator[tuple[str, bytes]]:
    long_size = None
    while True:
        head = handle.read(8)
        if len(head) < 8 or not re.fullmatch(rb"\w[\w ]{3}", head[:4]):
            return
        name = head[:4].decode().strip()
        size = int.from_bytes(head[4:], "little")
        if name == "data":
            size = long_size or size
            if not size:  # the samples then reach to the end of the file
                return
        start = handle.read(min(size, _BEXT_LOUDNESS.stop))
        if name == "ds64":
            long_size = min(int.from_bytes(start[8:16], "little"), os.fstat(handle.fileno()).st_size)
        yield name, start
        handle.seek(size + size % 2 - len(start), os.SEEK_CUR)
