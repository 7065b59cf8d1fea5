"""The clips that a reproduction leaves under listening/, for a listening test (Table V)."""

import hashlib
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gammabm.audio.io import writing
from gammabm.audio.io.sound import Sound
from gammabm.errors import InputError
from gammabm.paper.lab import RATE
from gammabm.storage.atomic import write_bytes, write_text

N_FILES = 10
"""Each system gets a clip of at most this many test recordings."""


def write(folder: Path, clips: Mapping[str, Sequence[np.ndarray]], unlisted: Sequence[str] = ()) -> None:
    """Replace the clips of an earlier run, and touch no other file.

    A hidden list gives the name and checksum of each clip written. `unlisted` names the systems of an earlier run
    that kept no such list; their clips are known by their names alone.
    """
    root = folder / "listening"
    listing = folder / ".listening.json"
    new = {_name(system, n): _wav(samples) for system, sounds in clips.items() for n, samples in enumerate(sounds)}
    if listing.exists():
        listed = _read_list(listing)
    else:
        named = (_name(system, n) for system in unlisted for n in range(N_FILES))
        listed = {_entry(name, (root / name).read_bytes()) for name in named if (root / name).is_file()}
    wanted = {_entry(name, content) for name, content in new.items()}
    present = {path.relative_to(root).as_posix(): path for path in root.glob("*/[0-9][0-9].wav") if path.is_file()}
    ours = {name for name, path in present.items() if _entry(name, path.read_bytes()) in listed | wanted}
    for name in sorted(new.keys() - ours):
        if (root / name).exists():
            raise InputError(f"{root / name}: a clip belongs here, and this file is not one; move it and run again")
    # Both the old and the new clips are listed while they are replaced, in case the run is interrupted.
    write_text(listing, json.dumps(sorted(listed | wanted)))
    for name, content in new.items():
        write_bytes(root / name, content)
    for name in ours - new.keys():
        present[name].unlink()
        if not any(present[name].parent.iterdir()):
            present[name].parent.rmdir()
    write_text(listing, json.dumps(sorted(wanted)))


def _name(system: str, number: int) -> str:
    return f"{system}/{number:02}.wav"


def _entry(name: str, content: bytes) -> str:
    return f"{name} {hashlib.sha256(content).hexdigest()}"


def _read_list(path: Path) -> set[str]:
    try:
        return set(json.loads(path.read_bytes()))
    except (ValueError, TypeError):  # with a damaged list, no file is known to be ours
        return set()


def _wav(samples: np.ndarray) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.wav")
        writing.write(path, Sound(RATE, len(samples), [samples]))
        return path.read_bytes()
