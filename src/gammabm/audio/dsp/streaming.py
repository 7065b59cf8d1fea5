"""The one loop that centres, cuts, resamples and transforms a recording, in constant memory and on all cores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Segment, Sound, centred, resample
from gammabm.errors import InputError
from gammabm.models.compute import in_threads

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

    @classmethod
    def of(cls, segment: Segment, front_end: FrontEnd) -> "Chunk":
        band = resample(segment.samples, segment.rate, front_end.sample_rate)
        return cls(segment, band, front_end.stft.forward(band), front_end.kept_frames(segment))


def analyse(sound: Sound, front_end: FrontEnd, function: Callable[[Chunk], T]) -> tuple[Iterator[T], np.ndarray]:
    """The results of `function` for each chunk, lazily and in order, and the DC offsets that were taken out."""
    sound, offsets = centred(sound)
    return in_threads(lambda segment: function(Chunk.of(segment, front_end)), front_end.segments(sound)), offsets


def map_spectra(
    sound: Sound, front_end: FrontEnd, function: Callable[[Chunk], np.ndarray], rate: int | None = None
) -> Sound:
    """The sound with the spectrum of each chunk replaced by that from `function`, at `rate` or at its own.

    Whatever lies above the front end's band passes through, and so does a DC offset.
    """
    rate = rate or sound.rate

    def synthesise(chunk: Chunk) -> np.ndarray:
        segment, out = chunk.segment, front_end.stft.inverse(function(chunk), chunk.band.shape[1])
        if not rate == sound.rate == front_end.sample_rate:  # only the difference goes through the resampler
            base = resample(segment.samples, sound.rate, rate)
            out = base + resample(out - chunk.band, front_end.sample_rate, rate, base.shape[1])
        start, stop = (edge and edge * rate // sound.rate for edge in (segment.keep.start, segment.keep.stop))
        return out[:, start:stop]

    blocks, offsets = analyse(sound, front_end, synthesise)
    return Sound(rate, sound.channels, (finite(block + offsets) for block in blocks))


def finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise InputError("the model's output is not finite: the input is far outside what it was trained on")
    return samples
