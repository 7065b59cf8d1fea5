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


@dataclass(frozen=True)
class Sound:
    """`blocks` are float32, (channels, samples), and can be read once."""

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


def from_array(waveform: ArrayLike, rate: float) -> Sound:
    """From (samples,) or (channels, samples). Integers are read as PCM and scaled to ±1."""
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
        array = array.astype(np.float32) / half - (array.dtype.kind == "u")
    samples = checked(np.atleast_2d(array)).astype(np.float32, copy=False)
    return Sound(int(rate), len(samples), [samples])


def checked(samples: np.ndarray) -> np.ndarray:
    if not max(samples.max(), -samples.min()).item() <= MAX_AMPLITUDE:
        raise InputError(f"it has samples that are NaN, infinite or beyond {MAX_AMPLITUDE:g}")
    return samples


def centred(sound: Sound) -> tuple[Sound, np.ndarray]:
    """The sound without its DC offsets, and those, of shape (channels, 1).

    An offset would take over the gain of every quiet frame, and leave the model a shape it has never seen.
    It is measured on the first 5 s, and counts if it is over a tenth of their RMS.
    """
    blocks, first, count = iter(sound.blocks), [], 0
    while count < 5 * sound.rate and (block := next(blocks, None)) is not None:
        first.append(block)
        count += block.shape[1]
    start = np.concatenate([block[:, : 5 * sound.rate] for block in first], 1)[:, : 5 * sound.rate].astype(np.float64)
    mean = start.mean(1, keepdims=True)
    counts = (100 * mean**2 > (start**2).mean(1, keepdims=True)) & (count > sound.rate / 10)
    offsets, blocks = np.where(counts, mean, 0).astype(np.float32), chain(first, blocks)
    return Sound(sound.rate, sound.channels, (b - offsets for b in blocks) if counts.any() else blocks), offsets


def resample(samples: np.ndarray, rate: int, new_rate: int, length: int | None = None) -> np.ndarray:
    """(channels, samples) at `new_rate`, cut or padded to `length`; by default, to cover the whole input."""
    if length is None:
        length = resampled_length(samples.shape[1], rate, new_rate)
    if rate != new_rate:
        padded = np.pad(samples, [(0, 0), (0, 2 + 2 * rate // new_rate)])
        samples = soxr.resample(np.ascontiguousarray(padded.T), rate, new_rate).T
    short = length - samples.shape[1]
    return np.pad(samples, [(0, 0), (0, short)]) if short > 0 else samples[:, :length]


def resampled_blocks(sound: Sound, length: int, new_rate: int, new_length: int) -> Iterator[np.ndarray]:
    """`resample` of the first `length` samples, to `new_length`, a block at a time."""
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
        if (block := block[:, :length]).size:
            length -= block.shape[1]
            yield block


def resampled_length(length: int, rate: int, new_rate: int) -> int:
    return -(-length * new_rate // rate)


def segments(sound: Sound, frame_rate: int, hop: int, reach: int, size: int) -> Iterator[Segment]:
    """Cut `sound` so that processing each segment gives the result of processing it whole.

    Processing resamples to `frame_rate` and cuts frames every `hop` samples, so segments start where both
    grids meet. `reach` is how far its result looks to each side, and `size` the wanted length with both
    margins, in samples at `frame_rate`.
    """
    period = math.lcm(hop, frame_rate // math.gcd(frame_rate, sound.rate))
    if sound.rate != frame_rate:  # the filters of resampling there and back
        reach += 512 * -(-frame_rate // min(frame_rate, sound.rate))
    n_periods = -(-reach // period)
    margin, size = (
        n * period * sound.rate // frame_rate for n in (n_periods, max(size // period - 2 * n_periods, 4 * n_periods))
    )
    waiting, count, lead = [], 0, 0
    for block in sound.blocks:
        waiting.append(block)
        count += block.shape[1]
        while count > lead + size + margin:
            samples = np.concatenate(waiting, 1) if len(waiting) > 1 else waiting[0]
            yield Segment(samples[:, : lead + size + margin], sound.rate, slice(lead, lead + size))
            waiting, lead = [samples[:, lead + size - margin :]], margin
            count = waiting[0].shape[1]
    yield Segment(np.concatenate(waiting, 1), sound.rate, slice(lead, None))
