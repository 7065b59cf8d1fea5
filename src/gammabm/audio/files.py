"""The public way to read an audio file."""

import numpy as np

from gammabm.audio.io.decoding import opened
from gammabm.storage.atomic import PathLike


def read(path: PathLike) -> tuple[np.ndarray, int]:
    """The samples, float32 of shape (channels, samples), and their rate."""
    with opened(path) as sound:
        return sound.whole(), sound.rate
