"""What the report of `detect` shows of a flagged recording."""

from pathlib import Path

import numpy as np

from gammabm.audio.io import decoding
from gammabm.audio.io.sound import from_array
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks.detection import Detection, edge_frames
from gammabm.audio.tasks.frames import rows_and_levels
from gammabm.reports.detection import EXCERPT_SECONDS, Finding


def finding(monitor: SpectralModel, source: Path, found: Detection) -> Finding:
    front_end = monitor.front_end
    worst = max(found.events, key=lambda event: event.score)
    start = max(worst.start - EXCERPT_SECONDS / 4, 0)
    samples, rate = _excerpt(source, worst.channel, start)
    (rows,) = np.concatenate([rows for rows, _ in rows_and_levels(from_array(samples, rate), front_end)], 1)

    edge = edge_frames(front_end)
    first, stop = (round((seconds - start) * front_end.frame_rate) for seconds in (worst.start, worst.end))
    first = min(max(first, edge), len(rows) - edge - 1)
    during = rows[first : max(min(stop, len(rows) - edge), first + 1)]
    bands = np.s_[..., front_end.context * front_end.n_bands : (front_end.context + 1) * front_end.n_bands]
    excess_db = 20 * np.log10(during / monitor.model.reconstruct(during)).mean(0)
    return Finding(
        timeline=found.timeline,
        frame_rate=found.frame_rate,
        events=[(event.start, event.end, event.score) for event in found.events],
        samples=samples,
        rate=rate,
        start=start,
        channel=worst.channel,
        levels_db=20 * np.log10(rows[bands]),
        excess_db=excess_db[bands],
        hertz=front_end.frequencies @ front_end.filters() if front_end.n_mels else front_end.frequencies,
    )


def _excerpt(source: Path, channel: int, start: float) -> tuple[np.ndarray, int]:
    parts = []
    position = 0
    with decoding.opened(source) as sound:
        first, stop = round(start * sound.rate), round((start + EXCERPT_SECONDS) * sound.rate)
        for block in sound.blocks:
            parts.append(block[channel, max(first - position, 0) : stop - position].copy())
            position += block.shape[1]
            if position >= stop:
                break
        return np.concatenate(parts), sound.rate
