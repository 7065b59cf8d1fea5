"""The classical suppressor of steady noise: the log-spectral amplitude gain with a decision-directed prior ratio."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.runtime.compilation import jit

_MEMORY = 0.98
"""The weight of the previous frame in the decision-directed estimate of the a priori signal-to-noise ratio."""
_LEAST_RATIO, _MOST_RATIO = 0.003, 1e4
"""The lower limit of the a priori signal-to-noise ratio, and the upper limit of the a posteriori one."""
_BLOCK = 256
"""The number of frames in each call of the compiled code."""


def gain(power: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The gain for each of (channels, frames, bins). It is found forwards and backwards in time, so it has no lag."""
    ratios = np.minimum(power / (noise + np.float32(1e-30)), _MOST_RATIO)
    return np.array([np.sqrt(_one_way(channel) * _one_way(channel[::-1])[::-1]) for channel in ratios])


def _one_way(ratios: np.ndarray) -> np.ndarray:
    padded = np.pad(ratios, [(0, -len(ratios) % _BLOCK), (0, 0)])
    gains = []
    previous: Any = np.ones(ratios.shape[1], np.float32)
    for block in padded.reshape(-1, _BLOCK, ratios.shape[1]):
        previous, found = _block(previous, block)
        gains.append(found)
    return np.concatenate(gains)[: len(ratios)]


@jit
def _block(previous: Array, ratios: Array) -> tuple[Array, Array]:
    def frame(previous: Array, ratio: Array) -> tuple[Array, Array]:
        prior = jnp.maximum(_MEMORY * previous + (1 - _MEMORY) * jnp.maximum(ratio - 1, 0), _LEAST_RATIO)
        wiener = prior / (1 + prior)
        v = wiener * ratio + 1e-9
        correction = jnp.sqrt(1 + 0.5615 * jnp.exp(-0.8 * v) / v)  # an approximation of exp(E₁(v) / 2)
        found = jnp.minimum(wiener * correction, 1)
        return found**2 * ratio, found

    return lax.scan(frame, previous, ratios)
