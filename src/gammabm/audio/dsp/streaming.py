"""The one loop that centres, cuts, resamples and transforms a recording, in constant memory and on all cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Segment, Sound, centred, resample
from gammabm.errors import InputError
from gammabm.runtime.threads import in_threads

T = TypeVar("T")


@dataclass(frozen=True)
class Chunk:
    """A segment of a recording, as the front end sees it. The first axis of every array is the channel."""

    segment: Segment
    band: np.ndarray
    """The segment's samples at the front end's rate."""
    spectrum: np.ndarray
    frames: slice
    """The frames of `spectrum` that belong to no other chunk."""
    offsets: np.ndarray
    """The DC offsets that were taken out of the segment."""

    def upper_band(self, front_end: FrontEnd) -> np.ndarray:
        """What resampling to the front end's rate loses, at the recording's own rate."""
        samples = self.segment.samples
        return samples - resample(self.band, front_end.sample_rate, self.segment.rate, samples.shape[1])


def analyse(
    sound: Sound, front_end: FrontEnd, function: Callable[[Chunk], T], reach: int = 0
) -> tuple[Iterator[T], np.ndarray]:
    """The results of `function` for each chunk, lazily and in order, and the DC offsets that were taken out.

    Chunks overlap enough for a function that looks `reach` samples to each side of a frame.
    """
    sound, offsets = centred(sound)

    def process(segment: Segment) -> T:
        band = resample(segment.samples, segment.rate, front_end.sample_rate)
        spectrum = front_end.stft.forward(band)
        return function(Chunk(segment, band, spectrum, front_end.kept_frames(segment), offsets))

    return in_threads(process, front_end.segments(sound, reach)), offsets


def map_spectra(
    sound: Sound,
    front_end: FrontEnd,
    function: Callable[[Chunk], tuple[np.ndarray, np.ndarray | None]],
    rate: int | None = None,
    reach: int = 0,
) -> Sound:
    """The sound with each chunk changed by `function`, at `rate` or by default at its own.

    `function` returns the new spectrum, and the new upper band or None to keep the old one. A DC offset is kept too.
    """
    rate = rate or sound.rate

    def synthesise(chunk: Chunk) -> np.ndarray:
        segment = chunk.segment
        spectrum, upper = function(chunk)
        out = front_end.stft.inverse(spectrum, chunk.band.shape[1])
        if upper is not None:
            out = upper + resample(out, front_end.sample_rate, rate, upper.shape[1])
        elif not rate == sound.rate == front_end.sample_rate:  # only the difference goes through the resampler
            base = resample(segment.samples, sound.rate, rate)
            out = base + resample(out - chunk.band, front_end.sample_rate, rate, base.shape[1])
        start = segment.keep.start * rate // sound.rate
        stop = None if segment.keep.stop is None else segment.keep.stop * rate // sound.rate
        return finite(out[:, start:stop] + chunk.offsets)

    blocks, _ = analyse(sound, front_end, synthesise, reach)
    return Sound(rate, sound.channels, blocks)


def finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise InputError("the model's output is not finite: the input is far outside what it was trained on")
    return samples
