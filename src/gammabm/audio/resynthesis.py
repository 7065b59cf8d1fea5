"""Changes a recording's magnitudes, and keeps its phase and whatever lies above the front end's band."""

from collections.abc import Callable

import numpy as np

from gammabm.audio.front_end import FrontEnd
from gammabm.audio.sound import Segment, Sound, centred, resample
from gammabm.errors import InputError
from gammabm.models.blocks import in_threads

Change = Callable[[np.ndarray], np.ndarray]
"""From magnitudes of shape (channels, frames, bins) to new ones."""


def resynthesise(
    sound: Sound, front_end: FrontEnd, change: Change, watch: Callable[[np.ndarray, np.ndarray], object] | None = None
) -> Sound:
    """Lazily, a segment on each core; the result has the length, rate and channels of `sound`.

    `watch` sees the magnitudes of every frame once, before and after the change, in no set order.
    """

    sound, offsets = centred(sound)

    def process(segment: Segment) -> np.ndarray:
        band = resample(segment.samples, sound.rate, front_end.sample_rate)
        spectrum = front_end.stft.forward(band)
        magnitudes = np.abs(spectrum)
        changed = change(magnitudes)
        if watch:
            watch(*(part[:, front_end.kept_frames(segment)] for part in (magnitudes, changed)))
        spectrum *= changed / np.maximum(magnitudes, np.float32(1e-25))
        out = front_end.stft.inverse(spectrum, band.shape[1])
        if sound.rate != front_end.sample_rate:  # only the difference goes through the resampler
            out = segment.samples + resample(out - band, front_end.sample_rate, sound.rate, segment.samples.shape[1])
        return finite(out[:, segment.keep] + offsets)

    return Sound(sound.rate, sound.channels, in_threads(process, front_end.segments(sound)))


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
