"""A small network that estimates the noise in each bin of a noisy spectrogram.

It sees 128 bands in patches of 4. Each of its residual layers mixes a patch with its neighbours in time, at a growing
distance, and then with the other patches of the frame. Its inputs are all ratios, so the level does not matter.
"""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.models.architectures import Params

N_BANDS, _PATCH, _WIDTH = 128, 4, 40
_N_PATCHES = N_BANDS // _PATCH
_DILATIONS = (1, 2, 4, 8, 16, 1)
_LEVEL_FRAMES, _FLOOR_FRAMES = 128, 64
"""The frames on each side over which the mean level and the noise floor are measured."""
REACH = _FLOOR_FRAMES
"""Frames further away than this count only in long averages, so they have little effect on a frame's estimate."""


def initialise(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)

    def matrix(n_in: int, n_out: int, gain: float = 1) -> np.ndarray:
        return rng.normal(0, gain / np.sqrt(n_in), (n_in, n_out))

    bias = np.zeros((_N_PATCHES, 1, 1, _WIDTH))
    params = {"input": matrix(9 * _PATCH, _WIDTH), "input_bias": bias}
    params |= {"output": matrix(_WIDTH, 2 * _PATCH, 0.1), "output_bias": np.zeros(2 * _PATCH)}
    for layer in range(len(_DILATIONS)):
        neighbours = (np.eye(_N_PATCHES, k=1) + np.eye(_N_PATCHES, k=-1)) / 2
        params |= {
            f"{layer}.time": matrix(3 * _WIDTH, _WIDTH, 1.4),
            f"{layer}.bias": bias,
            f"{layer}.frequency": neighbours + matrix(_N_PATCHES, _N_PATCHES, 0.5),
            f"{layer}.residual": matrix(_WIDTH + _WIDTH // 2, _WIDTH, 0.4),
        }
    return {name: array.astype(np.float32) for name, array in params.items()}


def estimate(params: Params, magnitudes: Array, n_frames: Array | int) -> tuple[Array, Array]:
    """The share of each magnitude that is clean sound, and the logarithm of the noise power.

    `magnitudes` is (recordings, frames, bins), with frames half a window apart. Those from `n_frames` on are padding.
    """
    n_recordings, length, n_bins = magnitudes.shape
    to_bands, to_bins = _band_matrices(n_bins)
    real = (jnp.arange(length) < n_frames)[:, None]

    def average(x: Array, reach: int) -> Array:
        near = (jnp.abs(jnp.arange(length)[:, None] - jnp.arange(length)) <= reach) & (real.T | ~real)
        return near / near.sum(1, keepdims=True) @ x

    power = magnitudes**2 @ to_bands
    level = average(power.mean(-1, keepdims=True), _LEVEL_FRAMES) + 1e-20
    logs = jnp.log(power / level + 1e-7)
    floor = -jnp.log(average(1 / (average(power, 2) + 1e-7 * level), _FLOOR_FRAMES) * level)  # a harmonic mean
    features = jnp.stack([(logs + 4) / 4, (logs - floor) / 3, (logs - average(logs, _LEVEL_FRAMES)) / 3], -1)
    # With patches first, both kinds of mixing are plain matrix products.
    patches = features.reshape(n_recordings, length, _N_PATCHES, -1).transpose(2, 0, 1, 3)
    h = _with_neighbours(patches, 1, axis=0) @ params["input"] + params["input_bias"]
    for layer, dilation in enumerate(_DILATIONS):
        local = jax.nn.relu(
            _with_neighbours(h * real, dilation, axis=2) @ params[f"{layer}.time"] + params[f"{layer}.bias"]
        )
        across = jax.nn.relu(jnp.tensordot(params[f"{layer}.frequency"], local[..., : _WIDTH // 2], 1))
        h += jnp.concatenate([local, across], -1) @ params[f"{layer}.residual"]
    out = (h @ params["output"] + params["output_bias"]).reshape(_N_PATCHES, n_recordings, length, _PATCH, 2)
    logit, excess = out.transpose(4, 1, 2, 0, 3).reshape(2, n_recordings, length, N_BANDS)
    return jax.nn.sigmoid(logit @ to_bins), ((logs + floor) / 2 + 2 * excess) @ to_bins + jnp.log(level)


def interpolation(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `knots` to their linear interpolation at `x`: (knots, x)."""
    return np.array([np.interp(x, knots, peak) for peak in np.eye(len(knots))], np.float32)


@cache
def _band_matrices(n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower half of the bands are single bins, which resolve harmonics. The others widen with frequency."""
    half = N_BANDS // 2
    to_bins = interpolation(np.arange(n_bins), np.r_[np.arange(half), np.geomspace(half, n_bins - 1, half)])
    return (to_bins / to_bins.sum(1, keepdims=True)).T, to_bins


def _with_neighbours(x: Array, distance: int, axis: int) -> Array:
    def shifted(by: int) -> Array:
        return lax.pad(x, jnp.zeros((), x.dtype), [(by, -by, 0) if a == axis else (0, 0, 0) for a in range(x.ndim)])

    return jnp.concatenate([shifted(distance), x, shifted(-distance)], -1)
