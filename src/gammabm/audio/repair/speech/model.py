"""The speech detector as a model that can be stored and applied."""

from dataclasses import dataclass
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.tree_util import register_dataclass

from gammabm.audio.repair.speech import network
from gammabm.runtime.compilation import jit
from gammabm.storage import serialiser
from gammabm.storage.entries import Entry

DETECTOR = "detector"
"""The name of the speech detector among the models of a file."""

_CAPACITY, _FEW_FRAMES = 2048, 512
"""The network is compiled once, for as many frames as a chunk has. It skips most of them if only a few are real."""


@register_dataclass
@dataclass(frozen=True)
class SpeechDetector:
    params: dict[str, Any]

    def log_odds(self, power: np.ndarray) -> np.ndarray:
        """The log odds of speech in each of (channels, frames), from the `network.band_power` of those frames."""
        n_frames = power.shape[1]
        padding = -n_frames % _CAPACITY
        found = []
        for channel in power:
            padded = np.pad(channel / (channel.max() + np.float32(1e-30)), [(0, padding), (0, 0)])
            logits = _logits(self.params, padded[None], np.array([n_frames], np.int32))
            found.append(np.asarray(logits)[0, :n_frames])
        return np.array(found)

    def to_entry(self) -> Entry:
        return Entry({}, serialiser.to_tensors(self))

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        return serialiser.from_tensors(cls(network.initialise(0)), entry.tensors)


@jit
def _logits(params: dict[str, Any], power: Array, n_frames: Array) -> Array:
    def of_leading(length: int) -> Array:
        found = network.logits(params, power[:, :length], n_frames)
        return jnp.pad(found, [(0, 0), (0, power.shape[1] - length)])

    return lax.cond(n_frames.max() <= _FEW_FRAMES, lambda: of_leading(_FEW_FRAMES), lambda: of_leading(power.shape[1]))
