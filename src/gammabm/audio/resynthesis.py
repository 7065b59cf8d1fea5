"""Changes a recording's magnitudes, and keeps its phase and whatever lies above the front end's band."""

from collections.abc import Callable, Iterator

import numpy as np

from gammabm.audio.front_end import FrontEnd
from gammabm.audio.sound import Sound, resample
from gammabm.errors import InputError

Change = Callable[[np.ndarray], np.ndarray]
"""From magnitudes of shape (channels, frames, bins) to new ones."""


def resynthesise(sound: Sound, front_end: FrontEnd, change: Change) -> Sound:
    """Lazily, a segment at a time; the result has the length, rate and channels of `sound`."""

    def blocks() -> Iterator[np.ndarray]:
        for segment in front_end.segments(sound):
            band = resample(segment.samples, sound.rate, front_end.sample_rate)
            spectrum = front_end.stft.forward(band)
            magnitudes = np.abs(spectrum)
            changed = change(magnitudes)
            spectrum *= np.divide(changed, magnitudes, out=np.zeros_like(changed), where=magnitudes > 1e-30)
            out = front_end.stft.inverse(spectrum, band.shape[1])
            if sound.rate != front_end.sample_rate:  # only the difference goes through the resampler
                length = segment.samples.shape[1]
                out = segment.samples + resample(out - band, front_end.sample_rate, sound.rate, length)
            yield finite(out[:, segment.keep])

    return Sound(sound.rate, sound.channels, blocks())


def through_rows(front_end: FrontEnd, function: Callable[[np.ndarray], np.ndarray]) -> Change:
    """The change that applies `function` to the model's rows."""

    def change(magnitudes: np.ndarray) -> np.ndarray:
        rows, gains = front_end.rows(magnitudes)
        return front_end.magnitudes(function(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape), gains)

    return change


def finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise InputError("the model's output is not finite: the input is far outside what it was trained on")
    return samples
