"""The HTML report of `gammabm restore`."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from gammabm.reports import clips, pages, plots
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
    """Pictures and sounds are files beside the page, so that it stays small however many recordings there are.

    They wait in a nameless file until `write`, so that a run which is interrupted leaves an earlier report whole.
    """

    def __init__(self, folder: Path) -> None:
        self.page = folder / "report.html"
        self._entries: list[dict[str, Any]] = []
        self._waiting: IO[bytes] | None = None
        self._sizes: dict[str, int] = {}

    def paths(self, n_recordings: int) -> list[Path]:
        """Every file that a report on so many recordings may write or remove."""
        names = [name for index in range(n_recordings) for name in clips.names(index)]
        names += clips.shown_by(self._earlier_page())
        return [self.page, *(self.page.parent / name for name in dict.fromkeys(names))]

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
        """Write the report, and remove the clips that only an earlier page showed."""
        folder = self.page.parent
        if self._waiting:
            with self._waiting as waiting:
                waiting.seek(0)
                for name, size in self._sizes.items():
                    write_bytes(folder / name, waiting.read(size))
        for name in clips.shown_by(self._earlier_page()):
            if name not in self._sizes:
                (folder / name).unlink(missing_ok=True)
        write_text(self.page, self._rendered(failures))

    def _hold(self, name: str, content: bytes) -> None:
        if self._waiting is None:
            self.page.parent.mkdir(parents=True, exist_ok=True)
            self._waiting = tempfile.TemporaryFile(dir=self.page.parent)  # noqa: SIM115 (`write` closes it)
        self._sizes[name] = self._waiting.write(content)

    def _rendered(self, failures: list[str]) -> str:
        values = {"entries": self._entries, "failures": failures, "seconds": EXCERPT_SECONDS}
        page = pages.render(__package__, "repair.html", **values)
        return page.encode(errors="replace").decode()  # a file's name need not be UTF-8

    def _earlier_page(self) -> str:
        return self.page.read_text("utf-8", errors="replace") if self.page.is_file() else ""
