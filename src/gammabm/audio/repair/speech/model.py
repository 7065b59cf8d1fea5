"""The speech detector as a model that can be stored and applied."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jax.tree_util import register_dataclass

from gammabm.audio.repair.speech import network
from gammabm.runtime.compilation import jit
from gammabm.storage import serialiser
from gammabm.storage.entries import Entry

DETECTOR = "detector"
"""The name of the speech detector among the models of a file."""

_FEWEST_FRAMES = 512
"""The network is compiled for this many frames, and for each fourfold of that."""

_logits = jit(network.logits)


@register_dataclass
@dataclass(frozen=True)
class SpeechDetector:
    params: dict[str, Any]

    def log_odds(self, power: np.ndarray) -> np.ndarray:
        """The log odds of speech in each of (channels, frames), from the `network.band_power` of those frames."""
        n_frames = power.shape[1]
        capacity = _FEWEST_FRAMES
        while capacity < n_frames:
            capacity *= 4
        found = []
        for channel in power:
            padded = np.pad(channel / (channel.max() + np.float32(1e-30)), [(0, capacity - n_frames), (0, 0)])
            logits = _logits(self.params, padded[None], np.array([n_frames], np.int32))
            found.append(np.asarray(logits)[0, :n_frames])
        return np.array(found)

    def to_entry(self) -> Entry:
        return Entry({}, serialiser.to_tensors(self))

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        return serialiser.from_tensors(cls(network.initialise(0)), entry.tensors)
