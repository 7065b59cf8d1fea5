"""The HTML report of `gammabm restore`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.reports import clips, pages, plots
from gammabm.reports.media import MediaPage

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


class RepairReport(MediaPage):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._entries: list[dict[str, Any]] = []

    def add(
        self,
        name: Path,
        digest: str,
        excerpt: Excerpt,
        said: str,
        measures: Sequence[Sequence[str]],
        notes: Sequence[str],
    ) -> None:
        """`digest` is a hash of the recording, by which it is known even after it has moved.

        `said` tells what was done, `measures` are pairs of a name and a value, and `notes` are about the files.
        """
        picture, *sounds = clips.names(len(self._entries))
        figure = plots.spectrograms(dict(zip(_PLAYERS, excerpt.magnitudes, strict=False)), excerpt.grid)
        self._hold(picture, plots.encoded(figure, "jpg"))
        waveforms = excerpt.before, excerpt.after, excerpt.before - excerpt.after
        peak = max(1.0, float(np.abs(waveforms).max()))
        for sound, samples in zip(sounds, waveforms, strict=True):
            self._hold(sound, pages.playable(samples, excerpt.rate, peak))
        end = excerpt.start + len(excerpt.after) / excerpt.rate
        entry = {
            "name": name,
            "digest": digest,
            "said": said,
            "measures": list(measures),
            "notes": notes,
            "excerpt": f"Channel {excerpt.channel + 1}, from {excerpt.start:.0f} s to {end:.1f} s.",
            "picture": picture,
            "players": dict(zip(_PLAYERS, sounds, strict=True)),
        }
        self._entries.append(entry)

    def would_lose_entries(self) -> bool:
        """Whether the page that is there shows anything but recordings that this report shows too."""
        page = self._earlier_page()
        shown = re.findall(r'<h2(?: data-recording="(\w+)")?>', page)
        is_foreign = bool(page) and "<title>Repair report</title>" not in page
        return is_foreign or not set(shown) <= {entry["digest"] for entry in self._entries}

    def write(self, failures: list[str]) -> None:
        values = {"entries": self._entries, "failures": failures, "seconds": EXCERPT_SECONDS}
        self._write(pages.render(__package__, "repair.html", **values))
