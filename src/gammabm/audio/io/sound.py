"""A recording as a stream of blocks, and its division into segments that can be processed one at a time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from numbers import Real

import numpy as np
import soxr
from numpy.typing import ArrayLike

from gammabm.errors import InputError

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_CHANNELS = 64
MAX_AMPLITUDE = 1e12
_OFFSET_SECONDS = 5
"""A DC offset is measured over this many seconds at the start of a recording."""
_RESAMPLER_REACH = 512
"""The samples, at the lower rate, that are allowed on each side for the filters of resampling there and back."""


@dataclass(frozen=True)
class Sound:
    """A stream of samples. `blocks` are float32 arrays of shape (channels, samples), and can be read only once."""

    rate: int
    channels: int
    blocks: Iterable[np.ndarray]

    def __post_init__(self) -> None:
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise InputError(f"a sample rate of {self.rate} Hz is outside the limits, {MIN_RATE} to {MAX_RATE}")
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(f"{self.channels} channels are outside the limits, 1 to {MAX_CHANNELS}")

    def whole(self) -> np.ndarray:
        return np.concatenate(list(self.blocks), 1)


@dataclass(frozen=True)
class Segment:
    """A stretch of a sound: `samples[:, keep]`, with the neighbouring samples that processing it needs."""

    samples: np.ndarray
    rate: int
    keep: slice
    start: int
    """The position of the first of `samples` in the sound."""


def from_array(waveform: ArrayLike, rate: float) -> Sound:
    """Wrap an array of shape (samples,) or (channels, samples). Integers are read as PCM and scaled to ±1."""
    if not isinstance(rate, Real) or not float(rate).is_integer():
        raise InputError(f"the sample rate must be a whole number of hertz, not {rate!r}")
    array = np.asarray(waveform.detach().cpu() if hasattr(waveform, "detach") else waveform)
    if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind not in "fiu":
        raise InputError(
            f"a waveform is real, of shape (samples,) or (channels, samples), not {array.dtype} {array.shape}"
        )
    if array.ndim == 2 and array.shape[0] > array.shape[1]:
        raise InputError(f"a waveform has shape (channels, samples), and {array.shape} looks like its transpose")
    if array.dtype.kind != "f":
        if array.dtype.itemsize > 4:
            raise InputError(f"the full scale of {array.dtype} samples is unknown; pass floats, int16 or int32")
        half = 2.0 ** (8 * array.dtype.itemsize - 1)
        is_unsigned = array.dtype.kind == "u"
        array = array.astype(np.float32) / half
        if is_unsigned:
            array -= 1
    samples = checked(np.atleast_2d(array)).astype(np.float32, copy=False)
    return Sound(int(rate), len(samples), [samples])


def checked(samples: np.ndarray) -> np.ndarray:
    if not max(samples.max(), -samples.min()).item() <= MAX_AMPLITUDE:
        raise InputError(f"it has samples that are NaN, infinite or beyond {MAX_AMPLITUDE:g}")
    return samples


def centred(sound: Sound) -> tuple[Sound, np.ndarray]:
    """The sound without its DC offsets, and the offsets, which have shape (channels, 1).

    An offset would dominate the gain of every quiet frame, and give the model a spectral shape that it has never seen.
    It is measured on the first 5 s, and is removed if it is over a tenth of their RMS.
    """
    n_measured = _OFFSET_SECONDS * sound.rate
    blocks = iter(sound.blocks)
    first, count = [], 0
    for block in blocks:
        first.append(block)
        count += block.shape[1]
        if count >= n_measured:
            break
    start = np.concatenate([block[:, :n_measured] for block in first], 1)[:, :n_measured].astype(np.float64)
    mean = start.mean(1, keepdims=True)
    mean_square = (start**2).mean(1, keepdims=True)
    has_offset = (100 * mean**2 > mean_square) & (count > sound.rate / 10)
    offsets = np.where(has_offset, mean, 0).astype(np.float32)
    blocks = chain(first, blocks)
    if has_offset.any():
        blocks = (block - offsets for block in blocks)
    return Sound(sound.rate, sound.channels, blocks), offsets


def resample(samples: np.ndarray, rate: int, new_rate: int, length: int | None = None) -> np.ndarray:
    """Resample (channels, samples) to `new_rate`, and cut or pad to `length`, which by default covers the input."""
    if length is None:
        length = resampled_length(samples.shape[1], rate, new_rate)
    if rate != new_rate:
        padded = np.pad(samples, [(0, 0), (0, 2 + 2 * rate // new_rate)])
        samples = soxr.resample(np.ascontiguousarray(padded.T), rate, new_rate).T
    short = length - samples.shape[1]
    return np.pad(samples, [(0, 0), (0, short)]) if short > 0 else samples[:, :length]


def resampled_blocks(sound: Sound, length: int, new_rate: int, new_length: int) -> Iterator[np.ndarray]:
    """Resample the first `length` samples to `new_length` samples, as `resample` does but a block at a time."""
    blocks = _cut(sound.blocks, length)
    if sound.rate != new_rate:
        stream = soxr.ResampleStream(sound.rate, new_rate, sound.channels)
        end = np.zeros((sound.channels, 2 + 2 * sound.rate // new_rate), np.float32)
        blocks = (
            stream.resample_chunk(np.ascontiguousarray(b.T, np.float32), b is end).T for b in chain(blocks, [end])
        )
    return _cut(blocks, new_length)


def _cut(blocks: Iterable[np.ndarray], length: int) -> Iterator[np.ndarray]:
    for block in blocks:
        kept = block[:, :length]
        if kept.size:
            length -= kept.shape[1]
            yield kept


def resampled_length(length: int, rate: int, new_rate: int) -> int:
    return -(-length * new_rate // rate)


def segments(sound: Sound, frame_rate: int, hop: int, reach: int, size: int) -> Iterator[Segment]:
    """Cut `sound` so that processing each segment gives the result of processing it whole.

    Processing resamples to `frame_rate` and cuts frames every `hop` samples, so segments start where both
    grids meet. `reach` is how far its result looks to each side, and `size` the wanted length with both
    margins, in samples at `frame_rate`.
    """
    period = math.lcm(hop, frame_rate // math.gcd(frame_rate, sound.rate))
    if sound.rate != frame_rate:
        reach += _RESAMPLER_REACH * -(-frame_rate // min(frame_rate, sound.rate))
    n_periods = -(-reach // period)
    n_kept_periods = max(size // period - 2 * n_periods, 4 * n_periods)
    # From here on, lengths are in samples at the sound's own rate.
    margin = n_periods * period * sound.rate // frame_rate
    size = n_kept_periods * period * sound.rate // frame_rate
    waiting, count = [], 0
    start, lead = 0, 0
    for block in sound.blocks:
        waiting.append(block)
        count += block.shape[1]
        while count > lead + size + margin:
            samples = np.concatenate(waiting, 1) if len(waiting) > 1 else waiting[0]
            yield Segment(samples[:, : lead + size + margin], sound.rate, slice(lead, lead + size), start)
            start += lead + size - margin
            waiting = [samples[:, lead + size - margin :]]
            lead = margin
            count = waiting[0].shape[1]
    yield Segment(np.concatenate(waiting, 1), sound.rate, slice(lead, None), start)
