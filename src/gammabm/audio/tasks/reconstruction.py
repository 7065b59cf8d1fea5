"""Changes a recording's magnitudes, and keeps its phase."""

from collections.abc import Callable

import numpy as np

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.streaming import Chunk, map_spectra
from gammabm.audio.io.sound import Sound

SpectralTransform = Callable[[np.ndarray], np.ndarray]
"""A function from magnitudes of shape (channels, frames, bins) to new ones."""


def resynthesise(
    sound: Sound,
    front_end: FrontEnd,
    transform: SpectralTransform,
    watch: Callable[[np.ndarray, np.ndarray], object] | None = None,
) -> Sound:
    """Apply `transform` to the magnitudes. The result has the length, rate and channels of `sound`.

    `watch` sees the magnitudes of every frame once, before and after the transform, in no set order.
    """

    def replace_magnitudes(chunk: Chunk) -> tuple[np.ndarray, None]:
        magnitudes = np.abs(chunk.spectrum)
        changed = transform(magnitudes)
        if watch:
            watch(magnitudes[:, chunk.frames], changed[:, chunk.frames])
        return chunk.spectrum * (changed / np.maximum(magnitudes, np.float32(1e-25))), None

    return map_spectra(sound, front_end, replace_magnitudes)


def through_rows(front_end: FrontEnd, function: Callable[[np.ndarray], np.ndarray]) -> SpectralTransform:
    """The spectral transform that applies `function` to the model's rows."""

    def transform(magnitudes: np.ndarray) -> np.ndarray:
        rows, gains = front_end.rows(magnitudes)
        changed = function(rows.reshape(-1, rows.shape[-1]))
        return front_end.magnitudes(changed.reshape(rows.shape), gains)

    return transform
