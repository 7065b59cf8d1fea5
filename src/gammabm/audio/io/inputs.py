"""Turns files, folders and @lists into the files they stand for."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gammabm.errors import InputError
from gammabm.storage.atomic import as_path

_SUFFIXES = """
    wav wave w64 rf64 bwf flac ogg oga opus mp3 mp2 m4a m4b aac aif aiff aifc au snd caf sph nist wv wma mka amr ape tta
    ac3 mp4 m4v mov mkv webm avi wmv flv 3gp mpg mpeg mts m2ts mxf ogv
"""
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
"""The suffixes of audio files, and those of video files, whose sound track is read."""

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Source:
    path: Path
    relative: Path
    """Where its output belongs in an output folder."""


def find(inputs: Inputs, suffixes: frozenset[str] = AUDIO_SUFFIXES) -> list[Source]:
    """List each file once, in a fixed order. Folders are searched for `suffixes`; named files are taken as given."""
    names = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    if not names:
        raise InputError("no input was given")
    found: dict[Path, Source] = {}
    for name in names:
        as_path(name)
        for source in _expand(os.fspath(name), suffixes):
            found.setdefault(source.path.parent.resolve() / source.path.name, source)
    return list(found.values())


def list_file(name: str) -> Path | None:
    """The list that an input of the form @list.txt names."""
    return Path(name[1:]) if name.startswith("@") and not Path(name).exists() else None


def _expand(name: str, suffixes: frozenset[str]) -> list[Source]:
    listing = list_file(name)
    if listing is None:
        return _search(Path(name), suffixes)
    try:
        lines = [line.strip() for line in listing.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"{listing}: cannot be read as a UTF-8 list of paths ({error})") from None
    if not lines or any("\0" in line for line in lines):
        raise InputError(f"{listing}: not a UTF-8 list with one path a line")
    paths = [source.path for line in lines for source in _search(Path(line), suffixes)]
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths])  # noqa: PTH100 (keeps links)
    return [Source(path, Path(os.path.relpath(path, root))) for path in paths]


def _search(path: Path, suffixes: frozenset[str]) -> list[Source]:
    if not path.is_dir():
        return [Source(path, Path(path.name))]
    files = [file for file in _walk(path, set()) if file.suffix.lower() in suffixes]
    if not files:
        wanted = "audio" if suffixes is AUDIO_SUFFIXES else " or ".join(suffixes)
        raise InputError(f"{path}: this folder holds no {wanted} files")
    return [Source(file, file.relative_to(path)) for file in files]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Follow links, but enter no folder twice. Links come last, so that a folder is found under its real name."""
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda entry: (entry.is_symlink(), entry.name)):
        if entry.name.startswith("."):
            continue
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in visited:
            yield from _walk(entry, visited)
