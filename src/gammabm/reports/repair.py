"""The HTML report of `gammabm restore`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.reports import pages, plots
from gammabm.storage.atomic import write_bytes, write_text

EXCERPT_SECONDS = 15
_PLAYERS = ("Input", "Output", "Removed")


@dataclass(frozen=True)
class Excerpt:
    """A stretch of one channel, before and after its repair."""

    before: np.ndarray
    after: np.ndarray
    magnitudes: np.ndarray
    """Of both, as (2, frames, bins)."""
    grid: plots.Grid
    rate: int
    start: float
    channel: int


class RepairReport:
    """Pictures and sounds are files beside the page, so that it stays small however many recordings there are."""

    def __init__(self, folder: Path) -> None:
        self.page = folder / "report.html"
        self._entries: list[dict[str, Any]] = []

    def paths(self, n_recordings: int) -> list[Path]:
        """Every file that a report on so many recordings may write."""
        return [self.page, *(self.page.parent / name for index in range(n_recordings) for name in _media(index))]

    def add(self, name: Path, outcome: Any, excerpt: Excerpt) -> None:
        """`outcome` has the `diagnosis`, and as a string it says what was done."""
        picture, *sounds = _media(len(self._entries))
        figure = plots.spectrograms(dict(zip(_PLAYERS, excerpt.magnitudes, strict=False)), excerpt.grid)
        write_bytes(self.page.parent / picture, plots.encoded(figure, "jpg"))
        clips = excerpt.before, excerpt.after, excerpt.before - excerpt.after
        peak = max(1.0, float(np.abs(clips).max()))
        for sound, samples in zip(sounds, clips, strict=True):
            write_bytes(self.page.parent / sound, pages.playable(samples, excerpt.rate, peak))
        end = excerpt.start + len(excerpt.after) / excerpt.rate
        entry = {
            "name": name,
            "outcome": outcome,
            "excerpt": f"Channel {excerpt.channel + 1}, from {excerpt.start:.0f} s to {end:.1f} s.",
            "picture": picture,
            "players": dict(zip(_PLAYERS, sounds, strict=True)),
        }
        self._entries.append(entry)

    def write(self, failures: list[str]) -> None:
        values = {"entries": self._entries, "failures": failures, "seconds": EXCERPT_SECONDS}
        write_text(self.page, pages.render(__package__, "repair.html", **values))


def _media(index: int) -> list[str]:
    names = "spectrograms.jpg", "input.wav", "output.wav", "removed.wav"
    return [f"report-media/{index + 1}-{name}" for name in names]
