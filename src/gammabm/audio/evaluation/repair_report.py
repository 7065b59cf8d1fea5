"""The HTML report of `gammabm restore`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd, fast_size
from gammabm.audio.evaluation import pages, plots
from gammabm.audio.io import decoding
from gammabm.audio.io.sound import resample, segments
from gammabm.audio.tasks.repair import Outcome
from gammabm.storage.atomic import write_bytes, write_text

EXCERPT_SECONDS = 15
_PLAYERS = ("Input", "Output", "Removed")


class RepairReport:
    """Pictures and sounds are files beside the page, so that it stays small however many recordings there are."""

    def __init__(self, folder: Path) -> None:
        self.page = folder / "report.html"
        self._entries: list[dict[str, Any]] = []

    def paths(self, n_recordings: int) -> list[Path]:
        """Every file that a report on so many recordings may write."""
        return [self.page, *(self.page.parent / name for index in range(n_recordings) for name in _media(index))]

    def add(self, source: Path, target: Path, outcome: Outcome) -> None:
        before, after, start, channel, rate = _most_changed(source, target)
        size = fast_size(0.032 * rate)
        view, (picture, *sounds) = (
            FrontEnd(sample_rate=rate, n_fft=size, hop_length=size // 4),
            _media(len(self._entries)),
        )
        panels = dict(zip(_PLAYERS, np.abs(view.stft.forward(np.stack([before, after]))), strict=False))
        write_bytes(self.page.parent / picture, plots.encoded(plots.spectrograms(panels, view), "jpg"))
        clips = before, after, before - after
        peak = max(1.0, float(np.abs(clips).max()))
        for name, samples in zip(sounds, clips, strict=True):
            write_bytes(self.page.parent / name, pages.playable(samples, rate, peak))
        excerpt = f"Channel {channel + 1}, from {start:.0f} s to {start + len(after) / rate:.1f} s."
        players = dict(zip(_PLAYERS, sounds, strict=True))
        self._entries.append(
            {"name": source, "outcome": outcome, "excerpt": excerpt, "picture": picture, "players": players}
        )

    def write(self, failures: list[str]) -> None:
        values = {"entries": self._entries, "failures": failures, "seconds": EXCERPT_SECONDS}
        write_text(self.page, pages.render(__package__, "repair.html", **values))


def _media(index: int) -> list[str]:
    return [
        f"report-media/{index + 1}-{name}" for name in ("spectrograms.jpg", "input.wav", "output.wav", "removed.wav")
    ]


def _most_changed(source: Path, target: Path) -> tuple[np.ndarray, np.ndarray, float, int, int]:
    """The excerpt of one channel that changed most, before and after, with its start, its channel and its rate."""

    def excerpts(path: Path) -> Iterator[tuple[np.ndarray, int]]:
        with decoding.opened(path) as sound:
            for segment in segments(sound, sound.rate, 1, 0, EXCERPT_SECONDS * sound.rate):
                yield segment.samples, sound.rate

    candidates = (
        (old, new, index * EXCERPT_SECONDS, channel, rate)
        for index, (before, (after, rate)) in enumerate(zip(excerpts(source), excerpts(target), strict=False))
        for channel, (old, new) in enumerate(zip(resample(*before, rate, after.shape[1]), after, strict=True))
    )
    return max(candidates, key=lambda candidate: float(np.square(candidate[0] - candidate[1]).sum()))
