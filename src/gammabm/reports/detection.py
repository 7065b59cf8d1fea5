"""The HTML report of `gammabm detect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gammabm.reports import clips, pages, plots
from gammabm.reports.media import MediaPage

EXCERPT_SECONDS = 12
_MOST_POINTS, _MOST_EVENTS = 2000, 50
_UNUSUAL_DB = 3
_MOST_BANDS = 3


@dataclass(frozen=True)
class Finding:
    """What is shown of a flagged recording: all its surprise, and one channel around its most unusual event."""

    timeline: np.ndarray
    frame_rate: float
    events: Sequence[tuple[float, float, float]]
    """The start, the end and the score of each."""
    samples: np.ndarray
    rate: int
    start: float
    channel: int
    levels_db: np.ndarray
    """(frames, bands), of the excerpt."""
    excess_db: np.ndarray
    """For each band, by how much the event is louder than the model expects."""
    hertz: np.ndarray
    """The middle of each band."""


class DetectionReport(MediaPage):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._rows: list[tuple[str, float, int]] = []
        self._flagged: list[dict[str, Any]] = []

    def add(self, name: Path, score: float, finding: Finding | None) -> None:
        """A recording that is not flagged has no `finding`."""
        self._rows.append((str(name), score, len(finding.events) if finding else 0))
        if not finding:
            return
        picture, sound, *_ = clips.names(len(self._flagged))
        self._hold(picture, plots.encoded(_figure(finding), "jpg", dpi=130))
        self._hold(sound, pages.playable(finding.samples, finding.rate, float(np.abs(finding.samples).max()) or 1))
        worst = sorted(finding.events, key=lambda event: -event[2])[:_MOST_EVENTS]
        end = finding.start + len(finding.samples) / finding.rate
        entry = {
            "name": name,
            "score": score,
            "events": [[f"{start:.1f}", f"{stop:.1f}", f"{own:.2f}"] for start, stop, own in sorted(worst)],
            "n_hidden": len(finding.events) - len(worst),
            "bands": _unusual_bands(finding),
            "excerpt": f"Channel {finding.channel + 1}, from {finding.start:.1f} s to {end:.1f} s.",
            "picture": picture,
            "sound": sound,
        }
        self._flagged.append(entry)

    def write(self, failures: list[str]) -> None:
        ranked = sorted(self._rows, key=lambda row: -row[1])
        rows = [
            [name, f"{score:.2f}", "unusual" if n_events else "normal", n_events] for name, score, n_events in ranked
        ]
        flagged = sorted(self._flagged, key=lambda entry: -entry["score"])
        self._write(pages.render(__package__, "detection.html", rows=rows, flagged=flagged, failures=failures))


def _unusual_bands(finding: Finding) -> list[str]:
    """The bands in which the difference from the model has its largest peaks."""
    size = np.abs(finding.excess_db)
    is_peak = (size >= np.r_[0, size[:-1]]) & (size > np.r_[size[1:], 0]) & (size >= _UNUSUAL_DB)
    peaks = sorted(np.flatnonzero(is_peak), key=lambda band: -size[band])[:_MOST_BANDS]
    return [f"{finding.hertz[band]:,.0f} Hz ({finding.excess_db[band]:+.0f} dB)" for band in peaks]


def _figure(finding: Finding) -> Figure:
    """Three panels above each other, which can be read on a phone."""
    figure = Figure((5, 6.2), layout="constrained")
    over_time, spectrogram, bands = figure.subplots(3)
    step = -(-finding.timeline.shape[1] // _MOST_POINTS)
    starts = np.arange(0, finding.timeline.shape[1], step)
    over_time.semilogy(starts / finding.frame_rate, np.fmax.reduceat(finding.timeline, starts, 1).T, linewidth=0.8)
    spans = [(start, end - start) for start, end, _ in finding.events]
    over_time.broken_barh(spans, (0, 1), transform=over_time.get_xaxis_transform(), color="red", alpha=0.2)
    over_time.set(title="Surprise, with the events in red", xlabel="seconds", xmargin=0)

    seconds = finding.start + np.arange(len(finding.levels_db)) / finding.frame_rate
    top = finding.levels_db.max()
    spectrogram.pcolormesh(seconds, finding.hertz, finding.levels_db.T, vmin=top - 60, vmax=top)
    spectrogram.set(title="Spectrogram of the excerpt", xlabel="seconds", ylabel="Hz", yscale="log")

    is_unusual = np.abs(finding.excess_db) >= _UNUSUAL_DB
    bands.vlines(finding.hertz, 0, finding.excess_db, np.where(is_unusual, "red", "grey").tolist())
    bands.set(title="The worst event, over what the model expects", xlabel="Hz", xscale="log", ylabel="dB")
    return figure
