"""From listeners' rating files to mean opinion scores."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from gammabm.audio import files
from gammabm.audio.evaluation.intervals import mean_and_margin
from gammabm.errors import InputError
from gammabm.paper.fingerprints import Fingerprint, fingerprint, same

T = TypeVar("T")


class Key(msgspec.Struct, omit_defaults=True):
    """Which system made each clip. Listeners must not see it."""

    test: str
    systems: dict[Annotated[str, msgspec.Meta(pattern=r"^[\w-]+$")], str]
    fingerprints: dict[str, Fingerprint] = {}
    earlier: list["Key"] = []
    """The tests that this one replaced, so that their ratings can still be scored."""

    @classmethod
    def read(cls, path: Path) -> "Key":
        """A key without fingerprints gets them from the site beside it, if that is still there."""
        key = _decode(path, cls, "the key of a listening test")
        clips = {clip: clip_path(path.parent / "site", clip) for clip in key.systems}
        if not key.fingerprints and all(clip.is_file() for clip in clips.values()):
            key.fingerprints = {name: fingerprint(files.read(clip)[0]) for name, clip in clips.items()}
        return key


def clip_path(site: Path, clip: str) -> Path:
    return site / "audio" / f"{clip}.wav"


class _Sheet(msgspec.Struct):
    test: str
    listener: str
    ratings: dict[str, Annotated[int, msgspec.Meta(ge=1, le=5)]]
    revision: int = 0
    """Counts the listener's changes, so that a file saved after a correction replaces the one before."""


@dataclass(frozen=True)
class Ratings:
    key: Key
    sheets: list[dict[str, int]]
    replaced: bool = False
    """Whether the test that was rated has since been replaced by another."""

    @classmethod
    def read(cls, key_path: Path, paths: Iterable[Path]) -> "Ratings":
        """A listener who saved twice counts once, with the later ratings."""
        current = Key.read(key_path)
        keys = {key.test: key for key in (*current.earlier, current)}
        found = {path: _decode(path, _Sheet, "a rating file") for path in paths if not path.samefile(key_path)}
        if not found:
            raise InputError("no rating file was given")
        first = next(iter(found))
        latest: dict[str, _Sheet] = {}
        for path, sheet in sorted(found.items(), key=lambda item: -item[1].revision):
            if sheet.test not in keys:
                raise InputError(f"{path}: these ratings are from another test than {key_path}")
            if sheet.ratings.keys() != keys[sheet.test].systems.keys():
                raise InputError(f"{path}: it does not rate every clip of the test")
            if sheet.test != found[first].test and found[first].test in keys:
                raise InputError(f"{path}: these ratings are from another test than {first}; score the two separately")
            kept = latest.setdefault(sheet.listener, sheet)
            if kept.revision == sheet.revision and kept.ratings != sheet.ratings:
                raise InputError(f"{path}: another file has different ratings by the same listener")
        key = keys[found[first].test]
        return cls(key, [sheet.ratings for sheet in latest.values()], key is not current)

    @property
    def systems(self) -> list[str]:
        return list(dict.fromkeys(self.key.systems.values()))

    def by_listener(self, system: str) -> np.ndarray:
        clips = [clip for clip, maker in self.key.systems.items() if maker == system]
        return np.array([[sheet[clip] for clip in clips] for sheet in self.sheets]).mean(1)

    def mos(self, system: str) -> tuple[float, float]:
        """The mean, and the half-width of its 95% interval (NaN for one listener).

        One listener's ratings are not independent, so the interval is Student's over the listeners' means.
        """
        return mean_and_margin(self.by_listener(system))

    def check_systems(self, known: Collection[str]) -> None:
        unknown = [system for system in self.systems if system not in known]
        if unknown:
            raise InputError(
                f"the ratings are of {', '.join(map(repr, unknown))}, but the systems of Table V are "
                f"{', '.join(known)}; `gammabm listen score` scores any systems"
            )

    def check_audio(self, clips: Mapping[str, Sequence[np.ndarray]]) -> None:
        """Refuse unless each rated clip is among its system's `clips`. Without fingerprints, they are only counted."""
        for system in self.systems:
            ours = [fingerprint(samples) for samples in clips.get(system, [])]
            rated = [self.key.fingerprints.get(clip) for clip, maker in self.key.systems.items() if maker == system]
            matched = (any(same(one, own) for own in ours) for one in rated if one)
            if len(rated) > len(ours) or not all(matched):
                raise InputError(
                    f"the ratings of {system!r} are of other audio than this run makes; give the data and options of "
                    "the run that was rated, or score them with `gammabm listen score`"
                )


def _decode(path: Path, form: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=form)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{path}: not {what} ({error})") from None
