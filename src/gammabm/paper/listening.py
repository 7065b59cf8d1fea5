"""Makes a blind five-point listening test as a static page (Table V)."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from gammabm.audio import files
from gammabm.audio.evaluation import pages
from gammabm.audio.io import inputs
from gammabm.audio.io.sound import resample
from gammabm.errors import InputError
from gammabm.paper.ratings import Key
from gammabm.storage.atomic import write_bytes, write_text

LEVEL_DB = -26


def shared_recordings(systems: Mapping[str, Path]) -> dict[str, dict[str, Path]]:
    """For each recording, by its name without the extension, the version of every system."""
    found: dict[str, dict[str, Path]] = {}
    for system, folder in systems.items():
        if not folder.is_dir():
            raise InputError(f"{folder}: not a folder")
        for source in inputs.find(folder):
            versions = found.setdefault(str(source.relative.with_suffix("")), {})
            if versions.setdefault(system, source.path) != source.path:
                raise InputError(f"{versions[system]} and {source.path} have the same name")
    for name, versions in found.items():
        if missing := [str(folder) for system, folder in systems.items() if system not in versions]:
            raise InputError(f"{missing[0]}: has no recording {name!r}; every system needs the same recordings")
    return found


def make(recordings: Mapping[str, Mapping[str, Path]], site: Path, key_path: Path) -> None:
    """Versions of a recording get random names and one rate, length and level, so that only the sound differs."""
    clips: dict[str, bytes] = {}
    systems: dict[str, str] = {}
    for versions in recordings.values():
        read = [files.read(path) for path in versions.values()]
        rate = max(own for _, own in read)
        mono = [resample(samples.mean(0, keepdims=True), own, rate)[0] for samples, own in read]
        sounds = np.array([samples[: min(map(len, mono))] for samples in mono])
        sounds *= 10 ** (LEVEL_DB / 20) / np.sqrt((sounds**2).mean(1, keepdims=True)).clip(1e-9)
        for system, samples in zip(versions, sounds, strict=True):
            name = secrets.token_hex(8)
            clips[name], systems[name] = pages.playable(samples, rate, max(1, np.abs(sounds).max())), system
    key = Key(secrets.token_hex(8), systems)
    write_bytes(key_path, msgspec.json.format(msgspec.json.encode(key)))
    for name in sorted(clips):  # so that the times of the files tell nothing either
        write_bytes(site / "audio" / f"{name}.wav", clips[name])
    write_text(site / "index.html", pages.render("gammabm.paper", "listening.html", test=key.test, clips=sorted(clips)))
