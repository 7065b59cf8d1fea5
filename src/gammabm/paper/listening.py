"""Makes a blind five-point listening test as a static page (Table V)."""

import logging
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from gammabm.audio import files
from gammabm.audio.io import inputs
from gammabm.audio.io.sound import resample
from gammabm.errors import InputError
from gammabm.paper.fingerprints import Fingerprint, fingerprint, same
from gammabm.paper.ratings import Key, clip_path
from gammabm.reports import pages
from gammabm.storage.atomic import write_bytes, write_text

LEVEL_DB = -26
"""Every clip is brought to this RMS level, in decibels relative to full scale."""
MAX_CUT_SECONDS, MAX_CUT_SHARE = 0.25, 0.1
"""Codecs and vocoders pad a little. A version is cut to match the others only within both of these limits."""


@dataclass(frozen=True)
class _Clip:
    system: str
    wav: bytes
    fingerprint: Fingerprint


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
        missing = [str(folder) for system, folder in systems.items() if system not in versions]
        if missing:
            raise InputError(f"{missing[0]}: has no recording {name!r}; every system needs the same recordings")
    return found


def make(recordings: Mapping[str, Mapping[str, Path]], site: Path, key_path: Path) -> None:
    """Write the site and its key. Ratings of a test that was there before can still be scored with the new key.

    The same sounds make the same test again, so that its old and new ratings can be pooled.
    """
    clips = [clip for versions in recordings.values() for clip in _levelled(versions)]
    old = _key_at(key_path)
    earlier = [msgspec.structs.replace(old, earlier=[]), *old.earlier] if old else []
    for candidate in earlier:
        names = _names_in(candidate, clips)
        if names:
            test = candidate.test
            break
    else:
        test = secrets.token_hex(8)
        names = [secrets.token_hex(8) for _ in clips]
    named = dict(zip(names, clips, strict=True))
    key = Key(
        test,
        {name: clip.system for name, clip in named.items()},
        {name: clip.fingerprint for name, clip in named.items()},
        [other for other in earlier if other.test != test],
    )
    write_bytes(key_path, msgspec.json.format(msgspec.json.encode(key)))
    for name in sorted(named):  # so that the times of the files tell nothing either
        write_bytes(clip_path(site, name), named[name].wav)
    write_text(site / "index.html", pages.render("gammabm.paper", "listening.html", test=test, clips=sorted(named)))
    earlier_names = {name for other in key.earlier for name in other.systems}
    for name in earlier_names - named.keys():
        clip_path(site, name).unlink(missing_ok=True)


def _levelled(versions: Mapping[str, Path]) -> list[_Clip]:
    """The versions of a recording at one rate, length and level, so that only the sound differs."""
    read = {path: files.read(path) for path in versions.values()}
    seconds = {path: samples.shape[1] / own for path, (samples, own) in read.items()}
    shortest, longest = min(seconds, key=seconds.__getitem__), max(seconds, key=seconds.__getitem__)
    if seconds[longest] - seconds[shortest] > min(MAX_CUT_SECONDS, MAX_CUT_SHARE * seconds[longest]):
        raise InputError(
            f"{longest} lasts {seconds[longest]:.2f} s and {shortest} lasts {seconds[shortest]:.2f} s; "
            "the versions of a recording must have the same length"
        )
    rate = max(own for _, own in read.values())
    mono = []
    for path in versions.values():
        samples, own = read[path]
        mono.append(resample(samples.mean(0, keepdims=True), own, rate)[0])
    length = min(map(len, mono))
    sounds = np.array([samples[:length] for samples in mono])
    rms = np.sqrt((sounds**2).mean(1, keepdims=True)).clip(1e-9)
    sounds *= 10 ** (LEVEL_DB / 20) / rms
    peak = max(1, np.abs(sounds).max())
    return [
        _Clip(system, pages.playable(samples, rate, peak), fingerprint(samples))
        for system, samples in zip(versions, sounds, strict=True)
    ]


def _key_at(path: Path) -> Key | None:
    """The key at `path`, if any. A file that cannot be read as a key is copied aside, since it may be a damaged one."""
    if not path.exists():
        return None
    try:
        return Key.read(path)
    except InputError as error:
        copy = path.with_stem(f"{path.stem}-{secrets.token_hex(4)}")
        write_bytes(copy, path.read_bytes())
        logging.getLogger("gammabm").warning(f"{error}; the old key is kept as {copy}")
        return None


def _names_in(key: Key, clips: list[_Clip]) -> list[str] | None:
    """The names that these clips have in `key`, if it is a test of them and of nothing else."""
    unused = dict(key.systems)
    names = []
    for clip in clips:
        own = (name for name, system in unused.items() if system == clip.system)
        name = next((name for name in own if same(key.fingerprints.get(name, []), clip.fingerprint)), None)
        if name is None:
            return None
        names.append(name)
        del unused[name]
    return None if unused else names
