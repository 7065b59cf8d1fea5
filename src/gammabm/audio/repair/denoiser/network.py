"""A small network that estimates the noise in each bin of a noisy spectrogram.

It sees 128 bands in patches of 4. Each of its residual layers mixes a patch with its neighbours in time, at a growing
distance, and then with the other patches of the frame. Its inputs are all ratios, so the level does not matter.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.audio.repair.layers import band_matrices, local_mean, random_matrix, taps
from gammabm.models.architectures import Params

N_BANDS = 128
_PATCH = 4
"""The number of bands in a patch."""
_WIDTH = 40
"""The number of features that each layer has for each patch."""
_N_PATCHES = N_BANDS // _PATCH
_DILATIONS = (1, 2, 4, 8, 16, 1)
"""For each layer, the distance in frames to the neighbours that it mixes in."""
_TILE = 96
"""The number of frames that `estimate_leading` passes through the layers at a time."""
_LEVEL_FRAMES, _FLOOR_FRAMES = 128, 64
"""The frames on each side over which the mean level and the noise floor are measured."""
REACH = _FLOOR_FRAMES
"""Frames further away than this count only in long averages, so they have little effect on a frame's estimate."""


def initialise(seed: int) -> dict[str, Any]:
    matrix = partial(random_matrix, np.random.default_rng(seed))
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


def estimate(params: Params, magnitudes: Array) -> tuple[Array, Array]:
    """The share of each magnitude that is clean sound, and the logarithm of the noise power.

    `magnitudes` is (recordings, frames, bins), with frames half a window apart.
    """
    patches, base, log_level = _features(magnitudes, magnitudes.shape[1])

    def extend(layer: int, h: Array) -> Array:
        return jnp.pad(h, [(0, 0), (0, 0), (_DILATIONS[layer],) * 2, (0, 0)])

    return _outputs(_layers(params, patches, extend), base, log_level, magnitudes.shape[2])


def estimate_leading(params: Params, magnitudes: Array, n_frames: Array) -> tuple[Array, Array]:
    """Apply `estimate` to the first `n_frames`. The time depends on that number, but one compilation serves them all.

    The frames pass through the layers a tile at a time. Each layer keeps the last frames that it saw, and its output
    lags behind its input by its dilation.
    """
    n_recordings, length, n_bins = magnitudes.shape
    lags = np.cumsum([0, *_DILATIONS]).tolist()
    spare = -(length + lags[-1]) % _TILE
    patches, base, log_level = _features(magnitudes, n_frames)
    patches = jnp.pad(patches, [(0, 0), (0, 0), (0, lags[-1] + spare), (0, 0)])
    base, log_level = (jnp.pad(part, [(0, 0), (lags[-1], spare), (0, 0)]) for part in (base, log_level))

    def advance(index: Array, state: tuple[list[Array], list[Array]]) -> tuple[list[Array], list[Array]]:
        earlier, outputs = state
        start = index * _TILE
        kept = []

        def extend(layer: int, h: Array) -> Array:
            frames = start - lags[layer] + jnp.arange(_TILE)[:, None]
            real = (frames >= 0) & (frames < n_frames)
            extended = jnp.concatenate([earlier[layer], jnp.where(real, h, 0)], 2)
            kept.append(extended[:, :, _TILE:])
            return extended

        def tile(x: Array) -> Array:
            return lax.dynamic_slice_in_dim(x, start, _TILE, x.ndim - 2)

        out = _layers(params, tile(patches), extend)
        found = _outputs(out, tile(base), tile(log_level), n_bins)
        updated = [
            lax.dynamic_update_slice_in_dim(whole, part, start, 1) for whole, part in zip(outputs, found, strict=True)
        ]
        return kept, updated

    earlier = [jnp.zeros((_N_PATCHES, n_recordings, 2 * dilation, _WIDTH)) for dilation in _DILATIONS]
    outputs = [jnp.zeros((*base.shape[:2], n_bins))] * 2
    n_tiles = -(-(n_frames + lags[-1]) // _TILE)
    _, (share, log_noise) = lax.fori_loop(0, n_tiles, advance, (earlier, outputs))
    return share[:, lags[-1] :][:, :length], log_noise[:, lags[-1] :][:, :length]


def _features(magnitudes: Array, n_frames: Array | int) -> tuple[Array, Array, Array]:
    """The network's input, and what its noise power is relative to: a logarithm for each band, and the log level."""
    n_recordings, length, n_bins = magnitudes.shape
    real = (jnp.arange(length) < n_frames)[:, None]

    def average(x: Array, reach: int) -> Array:
        return local_mean(x, real, reach)

    to_bands, _ = band_matrices(n_bins, N_BANDS)
    power = magnitudes**2 @ to_bands
    level = average(power.mean(-1, keepdims=True), _LEVEL_FRAMES) + 1e-20
    logs = jnp.log(power / level + 1e-7)
    smoothed = average(power, 2) + 1e-7 * level
    floor = -jnp.log(average(1 / smoothed, _FLOOR_FRAMES) * level)  # a harmonic mean
    over_level = (logs + 4) / 4
    over_floor = (logs - floor) / 3
    over_mean = (logs - average(logs, _LEVEL_FRAMES)) / 3
    features = jnp.stack([over_level, over_floor, over_mean], -1)
    # With patches first, both kinds of mixing are plain matrix products.
    patches = features.reshape(n_recordings, length, _N_PATCHES, -1).transpose(2, 0, 1, 3)
    return patches, (logs + floor) / 2, jnp.log(level)


def _layers(params: Params, patches: Array, extend: Callable[[int, Array], Array]) -> Array:
    """`extend` adds to a layer's input the frames that the layer looks at beyond it, twice its dilation in all."""
    padded = jnp.pad(patches, [(1, 1), (0, 0), (0, 0), (0, 0)])
    h = jnp.concatenate(taps(padded, 1, axis=0), -1)
    h = _times(h, params["input"]) + params["input_bias"]
    for layer, dilation in enumerate(_DILATIONS):
        near = taps(extend(layer, h), dilation, axis=2)
        local = jax.nn.relu(_times(jnp.concatenate(near, -1), params[f"{layer}.time"]) + params[f"{layer}.bias"])
        across = jax.nn.relu(jnp.tensordot(params[f"{layer}.frequency"], local[..., : _WIDTH // 2], 1))
        h = near[1] + _times(jnp.concatenate([local, across], -1), params[f"{layer}.residual"])
    return _times(h, params["output"]) + params["output_bias"]


def _times(x: Array, matrix: Array) -> Array:
    """x @ matrix. As a product of two matrices, its gradient needs no transposed copy of x."""
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


def _outputs(out: Array, base: Array, log_level: Array, n_bins: int) -> tuple[Array, Array]:
    _, to_bins = band_matrices(n_bins, N_BANDS)
    pairs = out.reshape(*out.shape[:3], _PATCH, 2)  # (patches, recordings, frames, bands of a patch, 2)
    logit, excess = pairs.transpose(4, 1, 2, 0, 3).reshape(2, *base.shape)
    return jax.nn.sigmoid(logit @ to_bins), (base + 2 * excess) @ to_bins + log_level
