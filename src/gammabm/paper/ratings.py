"""From listeners' rating files to mean opinion scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np
from scipy.special import stdtrit

from gammabm.errors import InputError

T = TypeVar("T")


class Key(msgspec.Struct):
    """Which system made each clip. Listeners must not see it."""

    test: str
    systems: dict[str, str]


class _Sheet(msgspec.Struct):
    test: str
    listener: str
    ratings: dict[str, Annotated[int, msgspec.Meta(ge=1, le=5)]]


@dataclass(frozen=True)
class Ratings:
    key: Key
    sheets: list[dict[str, int]]

    @classmethod
    def read(cls, key_path: Path, paths: Iterable[Path]) -> "Ratings":
        """A listener who saved twice counts once."""
        key = _decode(key_path, Key, "the key of a listening test")
        sheets: dict[str, dict[str, int]] = {}
        for path in paths:
            if path.samefile(key_path):
                continue
            sheet = _decode(path, _Sheet, "a rating file")
            if sheet.test != key.test:
                raise InputError(f"{path}: these ratings are from another test than {key_path}")
            if sheet.ratings.keys() != key.systems.keys():
                raise InputError(f"{path}: it does not rate every clip of the test")
            if sheets.setdefault(sheet.listener, sheet.ratings) != sheet.ratings:
                raise InputError(f"{path}: another file has different ratings by the same listener")
        if not sheets:
            raise InputError("no rating file was given")
        return cls(key, list(sheets.values()))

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
        means = self.by_listener(system)
        if len(means) < 2:
            return float(means[0]), np.nan
        return float(means.mean()), float(stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means)))


def _decode(path: Path, form: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=form)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise InputError(f"{path}: not {what} ({error})") from None
