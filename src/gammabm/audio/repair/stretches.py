"""Stretches of time in each channel of a recording, and how to keep a change to them."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gammabm.audio.io.sound import Sound, resampled_blocks

_FADE_SECONDS = 0.02
"""A change fades in after the start of a stretch, and out before its end, so that no click is heard."""
_WHOLE = np.array([[-np.inf, np.inf]])
_ENDLESS = 2**62


@dataclass(frozen=True)
class Stretches:
    channels: Sequence[np.ndarray]
    """For each channel, the starts and ends in seconds, as (stretches, 2). The recording's own ends are infinite."""

    @classmethod
    def everywhere(cls, n_channels: int) -> Self:
        return cls([_WHOLE] * n_channels)

    @property
    def present(self) -> np.ndarray:
        """Whether each channel has a stretch."""
        return np.array([len(edges) > 0 for edges in self.channels])

    @property
    def is_everywhere(self) -> bool:
        return all(np.array_equal(edges, _WHOLE) for edges in self.channels)

    def only_in(self, chosen: Iterable[bool]) -> Self:
        """Without the stretches of the channels that are not chosen."""
        return type(self)([edges if kept else edges[:0] for edges, kept in zip(self.channels, chosen, strict=True)])

    def others(self) -> Self:
        """The stretches between these."""
        gaps = (np.r_[-np.inf, edges.ravel(), np.inf].reshape(-1, 2) for edges in self.channels)
        return type(self)([edges[edges[:, 0] < edges[:, 1]] for edges in gaps])

    def weights(self, first: float, count: int, rate: float) -> np.ndarray:
        """For (channels, count) points from `first` seconds on: 1 within a stretch, 0 outside, and the fades."""
        weights = np.zeros((len(self.channels), count), np.float32)
        for row, edges in zip(weights, self.channels, strict=True):
            relative = (edges - first) * rate
            for start, stop in relative[(relative[:, 1] > 0) & (relative[:, 0] < count)]:
                inside = np.arange(int(max(start, 0)), math.ceil(min(stop, count)))
                depth = np.minimum(inside - start, stop - inside)
                row[inside] = (depth / (_FADE_SECONDS * rate)).clip(0, 1)
        return weights

    def confine(self, change: Callable[[Sound], Sound], sound: Sound) -> Sound:
        """The changed sound within the stretches, and the original outside them, at the changed sound's rate."""
        if self.is_everywhere:
            return change(sound)
        ahead, behind = _twice(sound)
        changed = change(ahead)
        original = resampled_blocks(behind, _ENDLESS, changed.rate, _ENDLESS)

        def blocks() -> Iterator[np.ndarray]:
            position = 0
            waiting = np.empty((sound.channels, 0), np.float32)
            for new in changed.blocks:
                count = new.shape[1]
                while waiting.shape[1] < count:
                    waiting = np.concatenate([waiting, next(original)], 1)
                old, waiting = waiting[:, :count], waiting[:, count:]
                yield old + self.weights(position / changed.rate, count, changed.rate) * (new - old)
                position += count

        return Sound(changed.rate, sound.channels, blocks())


def _twice(sound: Sound) -> tuple[Sound, Sound]:
    """Two readers of one sound. Unlike `itertools.tee`, it holds only the blocks that one of them has yet to read."""
    source = iter(sound.blocks)

    def reader(own: deque[np.ndarray], other: deque[np.ndarray]) -> Iterator[np.ndarray]:
        while True:
            if own:
                yield own.popleft()
                continue
            block = next(source, None)
            if block is None:
                return
            other.append(block)
            yield block

    first, second = deque[np.ndarray](), deque[np.ndarray]()
    return replace(sound, blocks=reader(first, second)), replace(sound, blocks=reader(second, first))
