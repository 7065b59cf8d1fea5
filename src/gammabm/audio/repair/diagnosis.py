"""Finds out which flaws a recording has, in one pass and in constant memory."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from gammabm.audio.dsp import damage, spectra
from gammabm.audio.dsp.damage import Damage
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.sound import Sound
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.spectral import SpectralModel
from gammabm.models.model import Model

Flaw = Literal["noise", "clipping", "dropouts", "band"]
FLAWS: tuple[Flaw, ...] = get_args(Flaw)

_NOISY_BELOW_DB = 17.0
"""For a whole channel, counting steady noise such as rumble, of which many good recordings have a little."""
_AUDIBLE_BELOW_DB, _STRETCH_BELOW_DB = 25.0, 15.0
"""For the noise that the network hears, in a whole channel and in its noisiest stretch."""
_STRETCH_SECONDS = 4
_NARROW_BELOW = 0.7
"""A band is lost if the recording has less than this share of the bandwidth of the model's training data."""
_HIGHEST_SNR_DB = 80.0


@dataclass(frozen=True)
class Diagnosis:
    snr_db: float
    """The estimated signal-to-noise ratio. It is NaN for silence, `unfamiliar` sound, or no noise estimator."""
    clipped: float
    """The share of all samples that are clipped."""
    dropouts: int
    bandwidth_hz: float
    flaws: list[Flaw]
    unfamiliar: bool
    """Whether the model would take held notes for noise, as a model of speech does in music. It then names no noise."""

    def describe(self, flaw: Flaw) -> str:
        if flaw == "noise":
            return "noise" if np.isnan(self.snr_db) else f"noise (SNR {self.snr_db:.0f} dB)"
        if flaw == "clipping":
            return f"clipping ({100 * self.clipped:.2g}% of the samples)"
        if flaw == "dropouts":
            return "1 drop-out" if self.dropouts == 1 else f"{self.dropouts} drop-outs"
        return f"a lost band (above {self.bandwidth_hz:.0f} Hz)"


class _Measures(NamedTuple):
    """Of one chunk."""

    n_samples: int
    n_clipped: int
    n_dropouts: int
    any_certain: bool
    spectrum: np.ndarray
    """The total power in each bin, at the recording's own rate."""
    stretches: np.ndarray
    """(stretches, 4, channels): the number of frames, and the energy of the clean sound, of all noise, and of the noise
    that the network hears."""
    tones: np.ndarray
    """(2, 3): the energy of all bins, of notes and of constant tones, in the input and in what counts as noise."""


def diagnose(prior: SpectralModel, denoiser: Denoiser | None, sound: Sound) -> Diagnosis:
    """`prior` tells the bandwidth of intact sound. Without a denoiser, no noise is looked for."""
    front_end = prior.front_end
    found, spectrum = [], np.zeros(())
    for measures in analyse(sound, front_end, lambda chunk: _measure(denoiser, front_end, chunk))[0]:
        spectrum = spectrum + measures.spectrum
        found.append(measures._replace(spectrum=None))  # type: ignore[arg-type]
    stretches = np.concatenate([measures.stretches for measures in found])
    n_frames, clean, noise, heard = stretches.sum(0)
    used = clean + noise > 1e-4 * (clean + noise).max()  # an idle channel holds nothing but its own faint noise
    # A stretch is held against the clean sound of the whole channel, so that a pause does not count as noisy.
    worst = (stretches[:, 3] / stretches[:, 0]).max(0) * n_frames
    clipped = sum(m.n_clipped for m in found) / sum(m.n_samples for m in found)
    unclipped = clean * min(1 + 8 * np.sqrt(clipped), 4)  # clipping takes power from the sound and not from the pauses
    limits = (noise, _NOISY_BELOW_DB), (heard, _AUDIBLE_BELOW_DB), (worst, _STRETCH_BELOW_DB)
    noisy = np.any([_decibels(unclipped, energy) < limit for energy, limit in limits], 0)
    dropouts = sum(m.n_dropouts for m in found) * any(m.any_certain for m in found)
    bandwidth = spectra.bandwidth(spectrum, sound.rate)
    narrow = spectrum.any() and bandwidth < _NARROW_BELOW * _trained_bandwidth(prior.model, front_end)
    (total, notes, _), (removed, removed_notes, removed_tones) = np.sum([m.tones for m in found], 0)
    music = notes > 0.35 * total and removed_notes > 0.3 * removed
    only_a_tone = removed_tones > 0.5 * removed and noise.sum() > 6 * clean.sum()
    unfamiliar = bool((noisy & used).any() and (music or only_a_tone))
    used &= not unfamiliar
    flaws = [flaw for flaw, has in zip(FLAWS, [(noisy & used).any(), clipped, dropouts, narrow], strict=True) if has]
    snr = float(_decibels(clean.sum(), noise.sum())) if used.any() else np.nan
    return Diagnosis(snr, clipped, dropouts, bandwidth, flaws, unfamiliar)


def _measure(denoiser: Denoiser | None, front_end: FrontEnd, chunk: Chunk) -> _Measures:
    samples, rate, keep = chunk.segment.samples + chunk.offsets, chunk.segment.rate, chunk.segment.keep
    channels = [Damage.find(channel, rate) for channel in samples]
    clipped, lost = np.array([d.clipped for d in channels]), np.array([d.lost for d in channels])
    starts = damage.runs(np.logical_or.reduce(lost))[0]
    n_dropouts = np.count_nonzero((starts >= keep.start) & (starts < (keep.stop or np.inf)))
    # Damage spreads over all frequencies, so the spectrum and the noise are measured away from it.
    stft = front_end.stft_at(rate, overlap=2)
    power = np.square(np.abs(stft.forward(chunk.segment.samples)))
    ends = (np.arange(power.shape[1]) + 1) * stft.hop_length
    count = np.pad(np.cumsum(clipped | lost, 1), [(0, 0), (1, 0)])
    intact = count[:, ends.clip(max=samples.shape[1])] == count[:, (ends - stft.n_fft).clip(0, samples.shape[1])]
    inner = (ends >= max(stft.n_fft, keep.start)) & (ends < (keep.stop or samples.shape[1]))
    spectrum = power[intact & inner].sum(0, dtype=float)
    stretches, tones = np.full((1, 4, len(samples)), [[1], [0], [0], [0]], float), np.zeros((2, 3))
    if denoiser:
        stretches, tones = _noise(denoiser, front_end, chunk, power, intact)
    certain = any(d.certain[keep].any() for d in channels)
    return _Measures(
        samples[:, keep].size, int(clipped[:, keep].sum()), int(n_dropouts), certain, spectrum, stretches, tones
    )


def _noise(
    denoiser: Denoiser, front_end: FrontEnd, chunk: Chunk, power: np.ndarray, intact: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `stretches` and `tones` of a chunk. `power` and `intact` are for frames at the recording's own rate."""
    magnitudes, rate = np.abs(chunk.spectrum[:, ::2]), chunk.segment.rate
    share, noise = denoiser.estimate(magnitudes)
    varying = chunk.spectrum[:, ::2].copy()
    varying[..., :2] -= varying[..., :2].mean(1, keepdims=True)  # a DC offset is not noise
    energy = np.square(np.abs(varying))
    steady = spectra.pause_floor(energy, front_end.frame_rate / 2) if front_end.pauses else np.zeros(())
    noise = np.minimum(noise, energy)
    parts = np.minimum(share * energy, (energy - steady).clip(0)), np.maximum(noise, steady), noise[..., 2:]
    clean, *noises = (part.sum(-1, dtype=float) for part in parts)
    frames = np.linspace(0, power.shape[1] - 1, clean.shape[1]).round().astype(int)
    if rate > front_end.sample_rate:
        upper = power[..., round((power.shape[2] - 1) * front_end.sample_rate / rate) :]
        floor = spectra.noise_floor(spectra.grouped(upper)).mean(-1) * upper.shape[2]
        noises = [below + floor[:, frames] * (front_end.sample_rate / rate) ** 2 for below in noises]
    kept = np.arange(chunk.spectrum.shape[1])[chunk.frames][::2] // 2
    stretches = np.array_split(kept, max(1, round(2 * len(kept) / front_end.frame_rate / _STRETCH_SECONDS)))
    weights = intact[:, frames] + 1e-3

    def totals(part: np.ndarray) -> list[np.ndarray]:
        means = [np.average(noise[:, part], 1, weights[:, part]) for noise in noises]
        return [np.full(len(clean), len(part)), clean[:, part].sum(1), *(len(part) * mean for mean in means)]

    above_hum = front_end.frequencies > 110
    energy = magnitudes[:, kept] ** 2 * above_hum
    notes, constant = spectra.partials(magnitudes[:, kept] ** 2)
    masks = True, notes & (front_end.frequencies < 2000), constant  # birds sing above most instruments
    tones = [[(x * mask).sum(dtype=float) for mask in masks] for x in (energy, energy * (1 - share[:, kept]) ** 2)]
    return np.array([totals(part) for part in stretches]), np.array(tones)


def _trained_bandwidth(model: Model, front_end: FrontEnd) -> float:
    return spectra.bandwidth(front_end.magnitudes(model.mean_row(), np.ones(())) ** 2, front_end.sample_rate)


def _decibels(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.clip(10 * np.log10((signal + 1e-300) / (noise + 1e-300)), -_HIGHEST_SNR_DB, _HIGHEST_SNR_DB)
