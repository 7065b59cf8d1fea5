"""A differentiable measure of how disturbed speech sounds, after the perceptual model of PESQ (ITU-T P.862).

It compares loudness in critical bands, counts added sound far more than lost sound, and weighs the worst moments most.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gammabm.audio.dsp.spectra import interpolation

_HERTZ = np.fft.rfftfreq(512, 1 / 16_000)
_BAND_WIDTH = 0.45
_CENTRES = 0.9 + _BAND_WIDTH * np.arange(43)
"""In Bark."""
_TO_BANDS = (interpolation(6 * np.asinh(_HERTZ / 600), _CENTRES).T * (_HERTZ > 70)[:, None]).astype(np.float32)
_KILOHERTZ = 0.6 * np.sinh(_CENTRES / 6)
_THRESHOLD_DB = 3.64 * _KILOHERTZ**-0.8 - 6.5 * np.exp(-0.6 * (_KILOHERTZ - 3.3) ** 2) + 1e-3 * _KILOHERTZ**4
_THRESHOLD = (10 ** (_THRESHOLD_DB.clip(-3) / 10)).astype(np.float32)
"""Terhardt's threshold of hearing, as a power."""
_SPEECH_BINS = (_HERTZ > 340) & (_HERTZ < 3250)
_LISTENING_POWER = 10**9.2
_HALF_SYLLABLE = 10
"""In frames."""


def disturbance(found: Array, clean: Array, mixture: Array) -> Array:
    """About what PESQ would take off, for each of the (recordings, frames, bins) of magnitudes."""
    level = (clean**2 + 0.02 * mixture**2)[..., _SPEECH_BINS].sum(-1).mean(1)[:, None, None]
    wanted = _LISTENING_POWER / level * clean**2 @ _TO_BANDS
    heard = _LISTENING_POWER / level * found**2 @ _TO_BANDS

    # A listener does not mind a constant colour, or a slow change of level.
    is_speech = wanted.sum(-1, keepdims=True) > 1e7
    colour = ((heard * is_speech).mean(1, keepdims=True) + 1e3) / ((wanted * is_speech).mean(1, keepdims=True) + 1e3)
    wanted *= lax.stop_gradient(colour.clip(0.3, 3))
    gain = (wanted.sum(-1, keepdims=True) + 5e3) / (heard.sum(-1, keepdims=True) + 5e3)
    heard *= gain.clip(3e-4, 5) ** 0.8

    loudness = _loudness(wanted), _loudness(heard)
    unmasked = jnp.maximum(jnp.abs(loudness[1] - loudness[0]) - 0.25 * jnp.minimum(*loudness), 0)
    excess = ((heard + 50) / (wanted + 50)) ** 1.2
    asymmetry = jnp.minimum(excess, 12) * jax.nn.sigmoid(3 * jnp.log(excess / 3))
    frame_weight = ((wanted.sum(-1) + 1e5) / 1e7) ** -0.04
    any_change = jnp.sqrt(20 * ((_BAND_WIDTH * unmasked) ** 2).sum(-1) + 4e-4)
    added = (_BAND_WIDTH * unmasked * asymmetry).sum(-1)
    return 0.1 * _over_time(frame_weight * any_change) + 0.0309 * _over_time(frame_weight * added)


def _loudness(power: Array) -> Array:
    """By Zwicker's law."""
    return 0.187 * (2 * _THRESHOLD) ** 0.23 * ((0.5 + 0.5 * jnp.maximum(power / _THRESHOLD, 1)) ** 0.23 - 1)


def _over_time(frames: Array) -> Array:
    """The L6 norm within each syllable, and then the RMS of the syllables."""
    limited = 45 * jnp.tanh(frames / 45)
    halves = (limited**6).reshape(len(frames), -1, _HALF_SYLLABLE).mean(-1)
    syllables = ((halves[:, 1:] + halves[:, :-1]) / 2 + 1e-6) ** (1 / 3)
    return jnp.sqrt(syllables.mean(1))
