"""Removes noise, by a product of three gains that err in different ways.

A network estimates the noise and the clean share of each bin. Steady noise, measured in the pauses or in a sample of
it, gives the classical suppressor's gain. The RBM is the prior of the clean sound under the larger of the two noises.
"""

from dataclasses import dataclass

import numpy as np

from gammabm.audio.dsp import spectra, suppression
from gammabm.audio.dsp.front_end import FLOOR, FrontEnd
from gammabm.audio.dsp.streaming import Chunk, analyse, map_spectra
from gammabm.audio.io.sound import Sound
from gammabm.audio.repair.denoiser import network
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.spectral import SpectralModel
from gammabm.errors import InputError
from gammabm.inference.posterior import Posterior
from gammabm.inference.posterior.evidence import NoisyEvidence
from gammabm.models.model import Model
from gammabm.runtime import random
from gammabm.runtime.threads import in_threads

NETWORK_POWER, STEADY_POWER, PRIOR_POWER = 0.7, 0.25, 0.2
"""The exponents of the three gains in their product. They and the next number gave the best PESQ on other voices and
noises than those of the benchmark."""
_STEADY_MARGIN = 2.0
"""The suppressor takes the steady noise to be this many times as strong as it was measured."""
_LONE_NETWORK_POWER = 0.75
"""The exponent of the network's gain where steady noise cannot be measured."""
DEFAULT_ATTENUATION_DB = 34.0


@dataclass(frozen=True)
class NoiseSample:
    """The mean power spectrum of a recording of the noise alone, as (channels, 1, bins)."""

    power: np.ndarray

    @classmethod
    def of(cls, sound: Sound, front_end: FrontEnd) -> "NoiseSample":
        def total(chunk: Chunk) -> tuple[np.ndarray, int]:
            spectrum = chunk.spectrum[:, chunk.frames]
            return np.square(np.abs(spectrum), dtype=float).sum(1, keepdims=True), spectrum.shape[1]

        power, count = map(sum, zip(*analyse(sound, front_end, total)[0], strict=True))
        count -= front_end.stft.lead // front_end.hop_length  # the frames at both ends are partly empty
        if count < 0.1 * front_end.frame_rate or not np.any(power):
            raise InputError("the sample of the noise must last at least 0.1 s, and must not be digital silence")
        return cls(np.asarray(power / count, np.float32))

    def for_channels(self, count: int) -> np.ndarray:
        return self.power if len(self.power) == count else self.power.mean(0, keepdims=True)


@dataclass(frozen=True)
class Settings:
    sample: NoiseSample | None = None
    attenuation_db: float = DEFAULT_ATTENUATION_DB
    """No bin is attenuated by more than this."""


def denoise(prior: SpectralModel, denoiser: Denoiser, settings: Settings, sound: Sound) -> Sound:
    front_end, sample = prior.front_end, settings.sample
    least_gain = 10 ** (-settings.attenuation_db / 20)

    def steady_noise(power: np.ndarray) -> np.ndarray:
        return sample.for_channels(sound.channels) if sample else spectra.pause_floor(power, front_end.frame_rate)

    def denoise_chunk(chunk: Chunk) -> tuple[np.ndarray, np.ndarray | None]:
        magnitudes = np.abs(chunk.spectrum)
        share, noise = _estimate_every_frame(denoiser, magnitudes)
        if sample or front_end.pauses:
            power = magnitudes**2
            steady = steady_noise(power)
            gain = share**NETWORK_POWER * suppression.gain(power, _STEADY_MARGIN * steady) ** STEADY_POWER
            noise = np.maximum(noise, steady)
        else:
            gain = share**_LONE_NETWORK_POWER
        gain *= _posterior_gain(prior.model, magnitudes, noise, share) ** PRIOR_POWER
        gain = np.maximum(gain, least_gain)
        upper = _upper_band(chunk, front_end, gain, least_gain) if sound.rate > front_end.sample_rate else None
        return chunk.spectrum * gain, upper

    return map_spectra(sound, front_end, denoise_chunk, reach=2 * front_end.hop_length * network.REACH)


def _estimate_every_frame(denoiser: Denoiser, magnitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The denoiser takes every other frame, so it is run on the even frames and on the odd ones."""
    share, noise = np.empty_like(magnitudes), np.empty_like(magnitudes)
    halves = np.s_[:, ::2], np.s_[:, 1::2]
    estimates = in_threads(lambda half: denoiser.estimate(magnitudes[half]), halves)
    for half, found in zip(halves, estimates, strict=True):
        share[half], noise[half] = found
    return share, noise


def _posterior_gain(model: Model, magnitudes: np.ndarray, noise: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The posterior geometric mean over the noisy magnitude."""
    scale = np.sqrt(np.square(share * magnitudes).mean((1, 2), keepdims=True)) + np.float32(1e-18)
    observed = np.maximum(magnitudes / scale, FLOOR)  # the prior describes sound with an RMS of 1
    guess = np.maximum(share * observed, FLOOR)
    rows = (x.reshape(-1, magnitudes.shape[2]) for x in (observed, noise / scale**2, guess))
    clean = Posterior(model, NoisyEvidence(*rows), random.key(0)).estimate().reshape(magnitudes.shape)
    return np.minimum(clean / observed, 1)


def _upper_band(chunk: Chunk, front_end: FrontEnd, gain: np.ndarray, least_gain: float) -> np.ndarray:
    """The band above the model's loses its steady floor, and follows the gain of the model's highest bins."""
    stft, upper = front_end.stft_at(chunk.segment.rate), chunk.upper_band(front_end)
    spectrum = stft.forward(upper)
    power = spectra.grouped(np.square(np.abs(spectrum))) + np.float32(1e-30)
    own = np.maximum(1 - 2.5 * spectra.noise_floor(power) / power, 0)
    top = np.s_[..., front_end.n_bins * 5 // 8 :]
    weights = np.square(np.abs(chunk.spectrum[top])) + np.float32(1e-30)
    below = (gain[top] * weights).sum(-1) / weights.sum(-1)
    frames = np.linspace(0, gain.shape[1] - 1, spectrum.shape[1]).round().astype(int)
    upper_gain = np.maximum(own * below[:, frames, None], least_gain)
    return stft.inverse(spectrum * spectra.ungrouped(upper_gain, spectrum.shape[2]), upper.shape[1])
