"""Finds the short and the steady events in one channel of a recording."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gammabm.audio.dsp.runs import runs
from gammabm.audio.tasks.surprise import steadiness


class Stretch(NamedTuple):
    first: int
    stop: int
    score: float


@dataclass(frozen=True)
class Channel:
    surprise: np.ndarray
    """Of each frame."""
    deviations: np.ndarray
    """The mean `Prototypes.deviations` of each block of frames."""
    block_frames: int

    @property
    def sizes(self) -> np.ndarray:
        """The frames in each block. The last may have fewer."""
        return np.diff(np.r_[: len(self.surprise) : self.block_frames, len(self.surprise)])


def short_events(channel: Channel, limit: float, gap: int) -> list[Stretch]:
    """The runs of frames whose surprise is above the limit. Those that are at most `gap` frames apart are one."""
    joined = _joined(*runs(channel.surprise > limit), gap)
    return [Stretch(first, stop, float(channel.surprise[first:stop].max() / limit)) for first, stop in joined]


def steady_score(channel: Channel, limit: float, width: int) -> float:
    """The highest measure of a steady change in any window of `width` blocks, over the limit."""
    return float(steadiness(_window_means(channel.deviations, channel.sizes, width)).max() / limit)


def steady_events(channel: Channel, limit: float, width: int, short: list[Stretch]) -> list[Stretch]:
    """The stretches in which windows of `width` blocks are above the limit, without the help of the `short` events."""
    size, sizes = channel.block_frames, channel.sizes
    deviations = channel.deviations.copy()
    typical = np.eye(1, deviations.shape[1])
    for event in short:
        deviations[event.first // size : -(-event.stop // size)] = typical
    means = _window_means(deviations, sizes, width)
    scores = steadiness(means) / limit
    firsts, stops = runs(scores > 1)

    found = []
    for first, stop in _joined(firsts, stops + width - 1, 0):
        worst = first + scores[first : stop - width + 1].argmax()
        # A window reaches beyond the change. Each block's share in the worst window's measure shows where that lies.
        shares = deviations[first:stop] @ np.r_[1, means[worst, 1:]]
        begin, end = _richest(sizes[first:stop] * (shares - (1 + limit) / 2))
        last_frame = min((first + end) * size, len(channel.surprise))
        found.append(Stretch((first + begin) * size, last_frame, float(scores[worst])))
    return found


def _window_means(deviations: np.ndarray, sizes: np.ndarray, width: int) -> np.ndarray:
    totals = np.pad(np.cumsum(deviations * sizes[:, None], 0), [(1, 0), (0, 0)])
    counts = np.r_[0, np.cumsum(sizes)]
    return (totals[width:] - totals[:-width]) / (counts[width:] - counts[:-width])[:, None]


def _richest(values: np.ndarray) -> tuple[int, int]:
    """The first index and the end of the run of values with the largest sum."""
    totals = np.r_[0, np.cumsum(values)]
    end = 1 + int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax())
    return int(totals[:end].argmin()), end


def _joined(firsts: np.ndarray, stops: np.ndarray, gap: int) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, stop in zip(firsts.tolist(), stops.tolist(), strict=True):
        if joined and first - joined[-1][1] <= gap:
            first, _ = joined.pop()
        joined.append((first, stop))
    return joined
