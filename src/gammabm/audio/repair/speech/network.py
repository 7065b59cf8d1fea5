"""A small network that tells whether each frame belongs to a stretch of speech, which includes its short pauses.

Two layers look at patches of 4 bands and share their weights between patches, so that they find harmonics and glides
at any pitch. The others see whole frames, at distances that double. All inputs are ratios of levels.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gammabm.audio.dsp.front_end import of_paper
from gammabm.audio.repair.layers import band_matrices, local_mean, random_matrix, taps
from gammabm.models.architectures import Params

FRONT_END = of_paper(n_fft=512, hop_length=256, window="hann")
N_BANDS = 64
_PATCH = 4
_N_PATCHES = N_BANDS // _PATCH
_PATCH_WIDTH, _WIDTH = 24, 64
"""The number of features for each patch, and later for each frame."""
_PATCH_DILATIONS, _DILATIONS = (1, 2), (1, 2, 4, 8, 16, 32)
"""For each layer, the distance to the neighbours that it mixes in. The layers work on pairs of frames."""
_LEVEL_FRAMES, _MEAN_FRAMES = 64, 16
"""The frames on each side over which the level of all bands, and that of each band, are measured."""
REACH = 2 * sum(_PATCH_DILATIONS + _DILATIONS) + _LEVEL_FRAMES
"""Frames that are further away have no effect on the answer for a frame."""


def band_power(spectrum: np.ndarray) -> np.ndarray:
    to_bands, _ = band_matrices(FRONT_END.n_bins, N_BANDS)
    # BLAS would keep threads spinning after so small a product, which slows the network that follows.
    return np.einsum("...i,ib->...b", np.square(np.abs(spectrum)), np.ascontiguousarray(to_bands))


def initialise(seed: int) -> dict[str, Any]:
    matrix = partial(random_matrix, np.random.default_rng(seed))
    params = {
        "input": matrix(3 * 4 * _PATCH, _PATCH_WIDTH, 1.4),
        "input_bias": np.zeros(_PATCH_WIDTH),
        "merge": matrix(_N_PATCHES * _PATCH_WIDTH, _WIDTH, 0.7),
        "output": matrix(_WIDTH, 1, 0.1)[:, 0],
        "output_bias": np.zeros(()),
    }
    for layer in range(len(_PATCH_DILATIONS)):
        params[f"patch_{layer}.time"] = matrix(3 * _PATCH_WIDTH, _PATCH_WIDTH)
        params[f"patch_{layer}.bias"] = np.zeros(_PATCH_WIDTH)
    for layer in range(len(_DILATIONS)):
        params[f"{layer}.time"] = matrix(3 * _WIDTH, _WIDTH, 1.4)
        params[f"{layer}.bias"] = np.zeros(_WIDTH)
        params[f"{layer}.residual"] = matrix(_WIDTH, _WIDTH, 0.4)
    return {name: array.astype(np.float32) for name, array in params.items()}


def logits(params: Params, power: Array, n_frames: Array) -> Array:
    """The log odds of speech, as (recordings, frames).

    `power` is (recordings, frames, bands), with an even number of frames. Only the first `n_frames` of each count.
    """
    n_recordings, length, _ = power.shape
    real = (jnp.arange(length) < n_frames[:, None])[..., None]

    def mixed(h: Array, dilation: int, name: str) -> Array:
        h = jnp.where(real[:, ::2], h, 0)
        padded = jnp.pad(h, [(0, 0)] * (h.ndim - 2) + [(dilation, dilation), (0, 0)])
        near = jnp.concatenate(taps(padded, dilation, h.ndim - 2), -1)
        return jax.nn.relu(near @ params[f"{name}.time"] + params[f"{name}.bias"])

    pairs = _features(power, real).reshape(n_recordings, length // 2, 2, _N_PATCHES, -1)
    patches = pairs.transpose(3, 0, 1, 2, 4).reshape(_N_PATCHES, n_recordings, length // 2, -1)
    padded = jnp.pad(patches, [(1, 1), (0, 0), (0, 0), (0, 0)])
    h = jax.nn.relu(jnp.concatenate(taps(padded, 1, 0), -1) @ params["input"] + params["input_bias"])
    for layer, dilation in enumerate(_PATCH_DILATIONS):
        h += mixed(h, dilation, f"patch_{layer}")

    h = h.transpose(1, 2, 0, 3).reshape(n_recordings, length // 2, -1) @ params["merge"]
    for layer, dilation in enumerate(_DILATIONS):
        h += mixed(h, dilation, str(layer)) @ params[f"{layer}.residual"]
    return jnp.repeat(h @ params["output"] + params["output_bias"], 2, 1)


def _features(power: Array, real: Array) -> Array:
    """Each band's log power over the local level, and over its own local mean, as (recordings, frames, bands, 2)."""
    level = local_mean(power.mean(-1, keepdims=True), real, _LEVEL_FRAMES) + 1e-20
    logs = jnp.log(power / level + 1e-6)
    over_mean = logs - local_mean(logs, real, _MEAN_FRAMES)
    return jnp.where(real[..., None], jnp.stack([(logs + 4) / 4, over_mean / 2], -1), 0)
