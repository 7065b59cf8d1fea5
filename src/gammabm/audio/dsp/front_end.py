"""The front end, which turns samples into the rows that a model sees, and rows back into magnitudes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from gammabm import options, recipes
from gammabm.audio.dsp.stft import Stft
from gammabm.audio.io import sound as sounds
from gammabm.audio.io.sound import MAX_RATE, MIN_RATE, Segment, Sound
from gammabm.errors import InputError
from gammabm.runtime.blocks import BLOCK_ROWS

FLOOR = 1e-6
"""The least value of a row, and the least magnitude whose logarithm a metric takes."""
_SEGMENT_VALUES = 2**12 * 129
"""The number of values in the rows of one segment: as many as 4,096 frames of 129 bins have."""
_ERB_CORNER_HZ = 229
"""The equivalent rectangular bandwidth (ERB) of hearing is proportional to the frequency plus this."""
_MEL_CORNER_HZ = 700
"""The mel scale is the logarithm of the frequency plus this."""
_LOWEST_MEL_HZ = 100


@dataclass(frozen=True, kw_only=True)
class FrontEnd(options.Options):
    """The options that turn a waveform into rows. Their defaults stand in `gammabm.recipes`."""

    sample_rate: Annotated[int, Meta(ge=MIN_RATE, le=MAX_RATE)]
    n_fft: Annotated[int, Meta(ge=4, le=65_536)]
    hop_length: Annotated[int, Meta(ge=1)]
    window: Literal["blackman", "hann"]
    gain: bool
    top_db: Annotated[float, Meta(gt=0, le=300)]
    n_mels: Annotated[int, Meta(ge=2, le=1024)] | None
    context: Annotated[int, Meta(ge=0, le=32)]
    context_step: Annotated[int, Meta(ge=1, le=32)]
    smoothing: Annotated[int, Meta(ge=1, le=64)] = field(default=1, repr=False)
    pauses: bool | None = field(default=None, repr=False)
    """For restoration: whether the clean sound has pauses, as speech has. Training measures it unless it is given."""

    def __post_init__(self) -> None:
        if not self.n_fft / 64 <= self.hop_length <= self.n_fft / 2:
            raise InputError(f"hop_length={self.hop_length} must be between 1/64 and 1/2 of n_fft={self.n_fft}")
        if self.n_mels and self.n_mels > self.n_bins * 2 // 3:
            raise InputError(
                f"n_mels={self.n_mels} is more than two thirds of the {self.n_bins} bins of n_fft={self.n_fft}"
            )

    @property
    def stft(self) -> Stft:
        return cached_stft(self.n_fft, self.hop_length, self.window)

    def stft_at(self, rate: int, overlap: int = 4) -> Stft:
        """A transform with a Hann window of about the same duration, at another sample rate."""
        size = fast_size(self.n_fft * rate / self.sample_rate)
        return cached_stft(size, size // overlap, "hann")

    @property
    def n_bins(self) -> int:
        return self.n_fft // 2 + 1

    @property
    def n_bands(self) -> int:
        return self.n_mels or self.n_bins

    @property
    def n_stacked(self) -> int:
        """The number of frames in a row."""
        return 2 * self.context + 1

    @property
    def n_columns(self) -> int:
        return self.n_bands * self.n_stacked

    @property
    def reach(self) -> int:
        """The frames on each side that a row depends on."""
        return self.context * self.context_step + self.smoothing // 2

    @property
    def frame_rate(self) -> float:
        return self.sample_rate / self.hop_length

    @property
    def frequencies(self) -> np.ndarray:
        return np.fft.rfftfreq(self.n_fft, 1 / self.sample_rate)

    def segments(self, sound: Sound, reach: int = 0) -> Iterator[Segment]:
        """Cut `sound` into segments. `reach` is how many samples a task looks to each side, beyond one row's span."""
        reach += self.n_fft + self.reach * self.hop_length
        n_rows = _SEGMENT_VALUES // max(self.n_columns, self.n_bins)
        if n_rows >= BLOCK_ROWS:  # a partial block of rows takes as long as a full one
            n_rows -= n_rows % BLOCK_ROWS
        n_frames = n_rows // sound.channels
        size = n_frames * self.hop_length - self.stft.lead
        return sounds.segments(sound, self.sample_rate, self.hop_length, reach, size)

    def kept_frames(self, segment: Segment) -> slice:
        """The frames of `segment` that belong to no other one."""
        start, stop = (
            None if edge is None else edge * self.sample_rate // segment.rate // self.hop_length
            for edge in (segment.keep.start, segment.keep.stop)
        )
        return slice(start, stop)

    def stack(self, magnitudes: np.ndarray) -> np.ndarray:
        """Put the bands of each frame beside those of its neighbouring frames.

        The input has shape (channels, frames, bins), and the result (channels, frames, columns).
        """
        bands = self._bands(magnitudes)
        if not self.context:
            return bands
        n_frames = bands.shape[1]
        offsets = self.context_step * np.arange(-self.context, self.context + 1)
        neighbours = (np.arange(n_frames)[:, None] + offsets).clip(0, n_frames - 1)
        return bands[:, neighbours].reshape(len(bands), n_frames, -1)

    def _bands(self, magnitudes: np.ndarray) -> np.ndarray:
        """With `smoothing`, each band is the RMS over its bins and over that many frames."""
        if self.smoothing == 1:
            return magnitudes @ self.filters() if self.n_mels else magnitudes
        power = np.square(magnitudes) @ self.filters() if self.n_mels else np.square(magnitudes)
        before = self.smoothing // 2
        padded = np.pad(power, [(0, 0), (before, self.smoothing - before - 1), (0, 0)], "edge")
        return np.sqrt(sum(padded[:, lag : lag + power.shape[1]] for lag in range(self.smoothing)) / self.smoothing)

    def split_gain(self, stacked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows for the model, and the gain of each: its RMS, or 1 without `gain`, or 0 for digital silence."""
        level = rms(stacked)
        gains = level if self.gain else (level > 0).astype(np.float32)
        rows = stacked / np.where(gains > 0, gains, 1)[..., None]
        return np.maximum(rows, FLOOR, out=rows), gains

    def rows(self, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.split_gain(self.stack(magnitudes))

    def magnitudes(self, rows: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The inverse of `rows`, from the middle frame of each; mel bands are interpolated."""
        bands = rows[..., self.context * self.n_bands :][..., : self.n_bands] * gains[..., None]
        if not self.n_mels:
            return bands
        _, to_bins = _mel_matrices(self.sample_rate, self.n_fft, self.n_mels)
        return bands @ to_bins

    def importance(self) -> np.ndarray:
        """The perceptual weight of each column, which is how much of the ERB scale it covers. Mel bands are equal."""
        bands = np.ones(self.n_mels) if self.n_mels else _ERB_CORNER_HZ / (_ERB_CORNER_HZ + self.frequencies)
        return np.tile(bands, self.n_stacked).astype(np.float32)

    def filters(self) -> np.ndarray:
        return _mel_matrices(self.sample_rate, self.n_fft, self.n_bands)[0]


def choose(recipe: str, chosen: Mapping[str, Any], rates: Mapping[int, int]) -> FrontEnd:
    """The front end of `recipe` with a user's options. `rates` counts the corpus's files at each sample rate."""
    defaults = recipes.defaults({"recipe": recipe})
    values = FrontEnd.among(defaults) | dict(chosen)
    if values["sample_rate"] is None:
        highest = defaults["highest_rate"]
        values["sample_rate"] = highest if min(rates) >= highest else _common_rate(rates)
    rate = options.convert("sample_rate", values["sample_rate"], FrontEnd.__annotations__["sample_rate"])
    values.setdefault("n_fft", fast_size(defaults["window_seconds"] * rate))
    n_fft = options.convert("n_fft", values["n_fft"], int)
    values.setdefault("hop_length", max(1, n_fft // defaults["hops_in_a_window"]))
    return options.parse(FrontEnd, values)


def of_paper(**changes: Any) -> FrontEnd:
    """The paper's front end (Section IV-A), with any options changed."""
    return choose("paper", changes, {})


def _common_rate(rates: Mapping[int, int]) -> int:
    if len(rates) > 1:
        counts = {rate: "1 file" if count == 1 else f"{count} files" for rate, count in rates.items()}
        listed = ", ".join(f"{rate} Hz ({count})" for rate, count in counts.items())
        raise InputError(f"the recordings have mixed rates: {listed}; choose one with --sample-rate")
    return next(iter(rates))


def rms(frames: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i->...", frames, frames) / frames.shape[-1])


cached_stft = cache(Stft)


@cache
def fast_size(target: float) -> int:
    """The nearest multiple of 4 with no prime factor above 5."""
    sizes = [4 * 2**a * 3**b * 5**c for a in range(14) for b in range(4) for c in range(3)]
    return min(sizes, key=lambda size: abs(size - target))


@cache
def _mel_matrices(sample_rate: int, n_fft: int, n_mels: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrix from bins to mel bands, whose triangles each average their bins, and the one that interpolates back.

    The triangles span from 100 Hz, which leaves out hum and any DC offset, to the last bin. They are evenly spaced on
    the mel scale, but at least one bin apart, so that no band is empty or repeated.
    """
    bins = np.arange(n_fft // 2 + 1)
    spacing = sample_rate / n_fft
    shifted_hertz = np.geomspace(_MEL_CORNER_HZ + _LOWEST_MEL_HZ, _MEL_CORNER_HZ + bins[-1] * spacing, n_mels + 2)
    corners = (shifted_hertz - _MEL_CORNER_HZ) / spacing
    corners = np.maximum(corners, corners[0] + np.arange(n_mels + 2))
    triangles = np.array([np.interp(bins, corners, peak) for peak in np.eye(n_mels + 2)[1:-1]], np.float32).T
    to_bins = np.array([np.interp(bins, corners[1:-1], peak) for peak in np.eye(n_mels)], np.float32)
    return triangles / triangles.sum(0), to_bins
