"""Measures how much noise a recording has, and decides whether that is worth removing."""

import numpy as np

from gammabm.audio.dsp import spectra
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.streaming import Chunk
from gammabm.audio.repair.denoiser.model import Denoiser

# A channel is noisy if it passes any of these limits. Fewer than 1 in 10 clean recordings do, though many have a little
# rumble or room tone.
_NOISE_SHARE = 0.038
"""The limit of the geometric mean of the noise's shares of the energy and of the loudness. Energy alone would count
rumble that nobody hears, and loudness alone the tone of a quiet room."""
_HISS_BELOW_DB = 35.0
"""The least ratio of the sound to the steady noise in the upper half of the model's band, where speech masks little."""
_STRETCH_SHARE = 0.25
"""The limit of the noise's share of the loudness in any one stretch."""
_LOUDNESS_POWER = 0.25
"""Loudness grows with about this power of the energy in a band."""
_STRETCH_SECONDS = 4
_CLIPPING_SLOPE, _MOST_CLIPPING_FACTOR = 8, 4
"""Clipping takes power from the sound and not from the pauses. To make up for it, the clean energy is multiplied by a
factor that grows at this slope with the square root of the share of clipped samples, up to this limit."""
_DAMAGED_WEIGHT = 1e-3
"""The weight of a damaged frame in the mean of the noise. That of an intact frame is greater by 1."""
_HIGHEST_SNR_DB = 80.0


def measure(
    denoiser: Denoiser, front_end: FrontEnd, chunk: Chunk, power: np.ndarray, in_scope: np.ndarray, intact: np.ndarray
) -> np.ndarray:
    """Totals over the frames in the scope, as (stretches, 6, channels).

    They are the number of frames, the energy and loudness of the clean sound, the energy of the hiss, and the energy
    and loudness of all the noise. `power`, `in_scope` and `intact` are for frames at the recording's own rate.
    """
    if not in_scope.any():
        return np.zeros((0, 6, len(power)))
    spectrum = chunk.spectrum[:, ::2].copy()
    share, noise = denoiser.estimate(np.abs(spectrum))
    spectrum[..., :2] -= spectrum[..., :2].mean(1, keepdims=True)  # a DC offset is not noise
    energy = np.square(np.abs(spectrum))
    steady = spectra.pause_floor(energy, front_end.frame_rate / 2) if front_end.pauses else np.zeros_like(energy)
    clean_energy = np.minimum(share * energy, (energy - steady).clip(0)).sum(-1, dtype=float)
    noise_energy = np.maximum(np.minimum(noise, energy), steady).sum(-1, dtype=float)
    hiss_energy = steady[..., front_end.n_bins // 2 :].sum(-1, dtype=float)
    loudness = energy**_LOUDNESS_POWER * front_end.importance()
    clean_loudness = (loudness * share ** (2 * _LOUDNESS_POWER)).sum(-1)
    noise_loudness = loudness.sum(-1) - clean_loudness

    frames = np.linspace(0, power.shape[1] - 1, energy.shape[1]).round().astype(int)
    if chunk.segment.rate > front_end.sample_rate:
        noise_energy += _upper_floor(power, front_end.sample_rate / chunk.segment.rate)[:, frames]
    counted = in_scope[:, frames]
    trusted = counted * (intact[:, frames] + _DAMAGED_WEIGHT)

    def totals(part: np.ndarray) -> list[np.ndarray]:
        count = counted[:, part].sum(1)
        weights = trusted[:, part] * (count / trusted[:, part].sum(1).clip(_DAMAGED_WEIGHT))[:, None]
        clean = [(x * counted)[:, part].sum(1) for x in (clean_energy, clean_loudness)]
        noisy = [(x[:, part] * weights).sum(1) for x in (hiss_energy, noise_energy, noise_loudness)]
        return [count, *clean, *noisy]

    kept = np.arange(chunk.spectrum.shape[1])[chunk.frames][::2] // 2
    n_stretches = max(1, round(2 * len(kept) / front_end.frame_rate / _STRETCH_SECONDS))
    return np.array([totals(part) for part in np.array_split(kept, n_stretches)])


def judge(stretches: np.ndarray, clipped: float) -> tuple[float, np.ndarray]:
    """The signal-to-noise ratio in dB, and whether each channel is noisy, from the `measure`s of all the chunks."""
    n_frames, clean, clean_loudness, hiss, noise, noise_loudness = stretches.sum(0)
    longest, *_, loudest_noise = stretches.max(0, initial=0)
    unclipped = min(1 + _CLIPPING_SLOPE * np.sqrt(clipped), _MOST_CLIPPING_FACTOR)
    loudness = unclipped**_LOUDNESS_POWER * clean_loudness + noise_loudness
    # A stretch is compared with the whole channel, so that a pause does not count as noisy.
    worst = loudest_noise * n_frames / longest.clip(1)
    is_noisy = noise * noise_loudness > _NOISE_SHARE**2 * (unclipped * clean + noise) * loudness
    is_noisy |= _decibels(unclipped * clean, hiss) < _HISS_BELOW_DB
    is_noisy |= worst > _STRETCH_SHARE * loudness
    return float(_decibels(clean.sum(), noise.sum())), is_noisy


def _upper_floor(power: np.ndarray, band_share: float) -> np.ndarray:
    """The energy of the steady noise in each frame above the model's band, which is this share of the recording's."""
    upper = power[..., round((power.shape[2] - 1) * band_share) :]
    return spectra.noise_floor(spectra.grouped(upper)).mean(-1) * upper.shape[2] * band_share**2


def _decibels(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.clip(10 * np.log10((signal + 1e-300) / (noise + 1e-300)), -_HIGHEST_SNR_DB, _HIGHEST_SNR_DB)
