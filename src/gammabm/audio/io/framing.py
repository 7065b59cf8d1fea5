"""Checks the framing of Ogg and Matroska files, whose damaged parts FFmpeg skips without an error."""

import mmap
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gammabm.errors import InputError

_PAGE_MARK = b"OggS"
_PAGE_HEADER = 27
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"


def ogg_links(file: Path) -> list[int]:
    """The offsets at which further streams are chained to the first. Raise `InputError` if a page is damaged."""
    links = []
    with _mapped(file) as content:
        position = content.find(_PAGE_MARK)
        previous_flags = _FIRST_PAGE
        while 0 <= position <= len(content) - _PAGE_HEADER:
            body = position + _PAGE_HEADER + content[position + _PAGE_HEADER - 1]
            end = body + sum(content[position + _PAGE_HEADER : body])
            is_page = content[position : position + 4] == _PAGE_MARK
            if is_page and end > len(content):  # a capture of a live stream may stop anywhere
                break
            if not is_page or not _passes_checksum(content[position:end]):
                raise InputError(f"the file is damaged: its Ogg page at byte {position:,} fails its checksum")
            flags = content[position + 5]
            if flags & _FIRST_PAGE and not previous_flags & _FIRST_PAGE:
                links.append(position)
            previous_flags = flags
            may_end = flags & _LAST_PAGE or content[end : end + 3] == b"TAG"  # and then anything may follow
            position = content.find(_PAGE_MARK, end) if may_end else end
    return links


def matroska_is_broken(file: Path) -> bool:
    """Whether the chain of elements breaks off before the end of the file. The last element may be cut short."""
    with _mapped(file) as content:
        position, end = 0, len(content)
        while position < end:
            # The leading zeros of an element's name, and of its size, tell how many bytes each takes.
            name_width = 9 - content[position].bit_length()
            if name_width > 4:
                return True
            name = content[position : position + name_width]
            position += name_width
            if position >= end:
                break
            size_width = 9 - content[position].bit_length()
            if size_width > 8:
                return True
            size = int.from_bytes(content[position : position + size_width]) - (1 << 7 * size_width)
            position += size_width
            is_known = size < (1 << 7 * size_width) - 1
            if name == _SEGMENT and is_known and size:
                end = min(end, position + size)
            if name not in (_SEGMENT, _CLUSTER):
                position += size
    return False


def _passes_checksum(page: bytes) -> bool:
    """Ogg's CRC is zlib's with the bits of every byte mirrored, and without the inversions at both ends."""
    blanked = page[:22] + bytes(4) + page[26:]
    mirrored = zlib.crc32(blanked.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4).translate(_MIRRORED) == page[22:26]


@contextmanager
def _mapped(file: Path) -> Iterator[mmap.mmap]:
    with file.open("rb") as handle, mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content
