"""The part of a repaired recording that a report shows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gammabm.audio.dsp.front_end import cached_stft, fast_size
from gammabm.audio.io import decoding
from gammabm.audio.io.sound import resample, segments
from gammabm.reports.plots import Grid
from gammabm.reports.repair import EXCERPT_SECONDS, Excerpt

_WINDOW_SECONDS = 0.032


def most_changed(source: Path, target: Path) -> Excerpt:
    """The stretch of one channel in which the repair changed most."""
    before, after, start, channel, rate = max(_candidates(source, target), key=lambda c: np.square(c[0] - c[1]).sum())
    size = fast_size(_WINDOW_SECONDS * rate)
    magnitudes = np.abs(cached_stft(size, size // 4, "blackman").forward(np.stack([before, after])))
    return Excerpt(before, after, magnitudes, Grid(rate / (size // 4), rate / 2), rate, start, channel)


def _candidates(source: Path, target: Path) -> Iterator[tuple[np.ndarray, np.ndarray, float, int, int]]:
    """For each stretch of each channel: the samples before and after, its start, its channel and its rate."""
    pairs = zip(_stretches(source), _stretches(target), strict=False)
    for index, ((before, old_rate), (after, rate)) in enumerate(pairs):
        before = resample(before, old_rate, rate, after.shape[1])
        for channel, (old, new) in enumerate(zip(before, after, strict=True)):
            yield old, new, index * EXCERPT_SECONDS, channel, rate


def _stretches(path: Path) -> Iterator[tuple[np.ndarray, int]]:
    with decoding.opened(path) as sound:
        for segment in segments(sound, sound.rate, 1, 0, EXCERPT_SECONDS * sound.rate):
            yield segment.samples, sound.rate
