"""The denoiser as a model that can be trained, stored and applied."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np
from jax.tree_util import register_dataclass

from gammabm.audio.repair.denoiser import network
from gammabm.runtime.compilation import jit, to_device
from gammabm.storage import serialiser
from gammabm.storage.entries import Entry

DENOISER = "denoiser"
"""The name of the denoiser among the models of a run or of a file."""

_CAPACITY = 1024
"""The network is compiled for this many frames, which is as many as a chunk of a recording gives it."""

_estimate = jit(network.estimate_leading)


class _Options(msgspec.Struct):
    noise_steps: int


@register_dataclass
@dataclass(frozen=True)
class Denoiser:
    """Tells noise from the sound that it was trained on."""

    params: dict[str, Any]
    n_steps: int = field(metadata={"static": True})
    """The number of updates that it is trained for."""

    @classmethod
    def untrained(cls, seed: int, n_steps: int) -> Self:
        return cls(to_device(network.initialise(seed)), n_steps)

    def estimate(self, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The clean share and the noise power of each of (channels, frames, bins), for frames half a window apart."""
        n_frames = magnitudes.shape[1]
        padding = -n_frames % _CAPACITY
        shares, powers = [], []
        for channel in magnitudes:
            peak = channel.max() + np.float32(1e-30)
            padded = np.pad(channel / peak, [(0, padding), (0, 0)])[None]
            share, log_power = _estimate(self.params, padded, n_frames)
            shares.append(np.asarray(share)[0, :n_frames])
            powers.append(np.exp(np.asarray(log_power)[0, :n_frames]) * peak**2)
        return np.array(shares), np.array(powers)

    def to_entry(self) -> Entry:
        return Entry({"options": {"noise_steps": self.n_steps}}, serialiser.to_tensors(self))

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        n_steps = msgspec.convert(entry.header.get("options"), _Options).noise_steps
        return serialiser.from_tensors(cls(network.initialise(0), n_steps), entry.tensors)
