"""The pieces that the denoiser's network and the speech detector's share."""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.audio.dsp.spectra import interpolation


@cache
def band_matrices(n_bins: int, n_bands: int) -> tuple[np.ndarray, np.ndarray]:
    """The matrices from bins to bands and back.

    The lower half of the bands are single bins, which resolve harmonics. The others widen with frequency.
    """
    half = n_bands // 2
    centres = np.r_[np.arange(half), np.geomspace(half, n_bins - 1, half)]
    to_bins = interpolation(np.arange(n_bins), centres)
    return (to_bins / to_bins.sum(1, keepdims=True)).T, to_bins


def random_matrix(rng: np.random.Generator, n_in: int, n_out: int, gain: float = 1) -> np.ndarray:
    return rng.normal(0, gain / np.sqrt(n_in), (n_in, n_out))


def taps(x: Array, distance: int, axis: int) -> list[Array]:
    """For each position at least `distance` from the ends: the one before it, itself, and the one after it."""
    length = x.shape[axis] - 2 * distance
    return [lax.slice_in_dim(x, start, start + length, axis=axis) for start in (0, distance, 2 * distance)]


def local_mean(x: Array, real: Array, reach: int) -> Array:
    """The mean over the `real` frames within `reach` of each frame, and 1 in the other frames.

    The frames are the second last axis, and `reach` must be a power of 2.
    """
    count = _window_sum(real.astype(x.dtype), reach)
    return jnp.where(real, _window_sum(jnp.where(real, x, 0), reach) / jnp.maximum(count, 1), 1)


def _window_sum(x: Array, reach: int) -> Array:
    """The window is doubled repeatedly, because a running sum would lose quiet frames that follow loud ones."""
    sums = padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(reach, reach), (0, 0)])
    for power in range(reach.bit_length()):
        sums = lax.optimization_barrier(sums[..., : -(2**power), :] + sums[..., 2**power :, :])
    return sums[..., :-1, :] + padded[..., 2 * reach :, :]
