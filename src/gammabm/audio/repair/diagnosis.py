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
"""A channel is noisy below this signal-to-noise ratio. It counts steady noise such as rumble, of which many good
recordings have a little."""
_AUDIBLE_BELOW_DB, _STRETCH_BELOW_DB = 25.0, 15.0
"""The same limit for only the noise that the network detects, in a whole channel and in its noisiest stretch."""
_STRETCH_SECONDS = 4
_IDLE_SHARE = 1e-4
"""A channel with at most this share of the loudest one's energy is idle, and holds only its own faint noise."""
_CLIPPING_SLOPE, _MOST_CLIPPING_FACTOR = 8, 4
"""Clipping takes power from the sound and not from the pauses. To make up for it, the clean energy is multiplied by a
factor that grows at this slope with the square root of the share of clipped samples, up to this limit."""
_NOTES_SHARE, _REMOVED_NOTES_SHARE = 0.35, 0.3
"""Sound is taken for music if held notes exceed these shares of its energy and of the energy that counts as noise."""
_REMOVED_TONES_SHARE, _TONE_NOISE_RATIO = 0.5, 6
"""Sound is taken for a lone tone if constant tones exceed this share of the energy that counts as noise, and the noise
has over this many times the energy of the clean sound."""
_HIGHEST_HUM_HZ = 110
"""Notes and constant tones are measured above this frequency, which leaves out hum."""
_HIGHEST_NOTE_HZ = 2000
"""Notes are counted below this frequency, because birds sing above most instruments."""
_DAMAGED_WEIGHT = 1e-3
"""The weight of a damaged frame in the mean of the noise. That of an intact frame is greater by 1."""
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
    """What is measured in one chunk of the recording."""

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
    chunks, _ = analyse(sound, front_end, lambda chunk: _measure(denoiser, front_end, chunk))
    found = []
    spectrum = np.zeros(())
    for measures in chunks:
        spectrum = spectrum + measures.spectrum
        found.append(measures._replace(spectrum=None))  # type: ignore[arg-type]

    clipped = sum(m.n_clipped for m in found) / sum(m.n_samples for m in found)
    dropouts = sum(m.n_dropouts for m in found) if any(m.any_certain for m in found) else 0
    bandwidth = spectra.bandwidth(spectrum, sound.rate)
    narrow = spectrum.any() and bandwidth < _NARROW_BELOW * _trained_bandwidth(prior.model, front_end)

    stretches = np.concatenate([m.stretches for m in found])
    _, clean, noise, _ = stretches.sum(0)
    used = clean + noise > _IDLE_SHARE * (clean + noise).max()
    noisy = (_noisy_channels(stretches, clipped) & used).any()
    tones = np.sum([m.tones for m in found], 0)
    unfamiliar = bool(noisy and _is_tonal(tones, clean, noise))
    snr = float(_decibels(clean.sum(), noise.sum())) if used.any() and not unfamiliar else np.nan

    present = {"noise": noisy and not unfamiliar, "clipping": clipped > 0, "dropouts": dropouts > 0, "band": narrow}
    flaws = [flaw for flaw in FLAWS if present[flaw]]
    return Diagnosis(snr, clipped, dropouts, bandwidth, flaws, unfamiliar)


def _noisy_channels(stretches: np.ndarray, clipped: float) -> np.ndarray:
    """Whether each channel is below any of the three limits on the signal-to-noise ratio."""
    n_frames, clean, noise, heard = stretches.sum(0)
    # A stretch is compared with the clean sound of the whole channel, so that a pause does not count as noisy.
    worst = (stretches[:, 3] / stretches[:, 0]).max(0) * n_frames
    unclipped = clean * min(1 + _CLIPPING_SLOPE * np.sqrt(clipped), _MOST_CLIPPING_FACTOR)
    limits = (noise, _NOISY_BELOW_DB), (heard, _AUDIBLE_BELOW_DB), (worst, _STRETCH_BELOW_DB)
    return np.any([_decibels(unclipped, energy) < limit for energy, limit in limits], 0)


def _is_tonal(tones: np.ndarray, clean: np.ndarray, noise: np.ndarray) -> bool:
    """Whether what the network takes for noise is music or a lone tone."""
    total, notes, _ = tones[0]
    removed, removed_notes, removed_tones = tones[1]
    music = notes > _NOTES_SHARE * total and removed_notes > _REMOVED_NOTES_SHARE * removed
    only_a_tone = removed_tones > _REMOVED_TONES_SHARE * removed and noise.sum() > _TONE_NOISE_RATIO * clean.sum()
    return bool(music or only_a_tone)


def _measure(denoiser: Denoiser | None, front_end: FrontEnd, chunk: Chunk) -> _Measures:
    samples = chunk.segment.samples + chunk.offsets
    rate, keep = chunk.segment.rate, chunk.segment.keep
    channels = [Damage.find(channel, rate) for channel in samples]
    clipped = np.array([d.clipped for d in channels])
    lost = np.array([d.lost for d in channels])
    starts, _ = damage.runs(np.logical_or.reduce(lost))
    n_dropouts = np.count_nonzero((starts >= keep.start) & (starts < (keep.stop or np.inf)))
    # Damage spreads over all frequencies, so the spectrum and the noise are measured away from it.
    stft = front_end.stft_at(rate, overlap=2)
    power = np.square(np.abs(stft.forward(chunk.segment.samples)))
    ends = (np.arange(power.shape[1]) + 1) * stft.hop_length
    damaged_so_far = np.pad(np.cumsum(clipped | lost, 1), [(0, 0), (1, 0)])
    frame_starts = (ends - stft.n_fft).clip(0, samples.shape[1])
    frame_stops = ends.clip(max=samples.shape[1])
    intact = damaged_so_far[:, frame_stops] == damaged_so_far[:, frame_starts]
    inner = (ends >= max(stft.n_fft, keep.start)) & (ends < (keep.stop or samples.shape[1]))
    spectrum = power[intact & inner].sum(0, dtype=float)
    if denoiser:
        stretches, tones = _noise(denoiser, front_end, chunk, power, intact)
    else:
        stretches = np.zeros((1, 4, len(samples)))
        stretches[:, 0] = 1  # one frame, without energy
        tones = np.zeros((2, 3))
    certain = any(d.certain[keep].any() for d in channels)
    return _Measures(
        samples[:, keep].size, int(clipped[:, keep].sum()), int(n_dropouts), certain, spectrum, stretches, tones
    )


def _noise(
    denoiser: Denoiser, front_end: FrontEnd, chunk: Chunk, power: np.ndarray, intact: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `stretches` and `tones` of a chunk. `power` and `intact` are for frames at the recording's own rate."""
    rate = chunk.segment.rate
    magnitudes = np.abs(chunk.spectrum[:, ::2])
    share, noise = denoiser.estimate(magnitudes)
    varying = chunk.spectrum[:, ::2].copy()
    varying[..., :2] -= varying[..., :2].mean(1, keepdims=True)  # a DC offset is not noise
    energy = np.square(np.abs(varying))
    steady = spectra.pause_floor(energy, front_end.frame_rate / 2) if front_end.pauses else np.zeros(())
    noise = np.minimum(noise, energy)
    clean = np.minimum(share * energy, (energy - steady).clip(0)).sum(-1, dtype=float)
    all_noise = np.maximum(noise, steady).sum(-1, dtype=float)
    heard_noise = noise[..., 2:].sum(-1, dtype=float)
    noises = [all_noise, heard_noise]
    frames = np.linspace(0, power.shape[1] - 1, clean.shape[1]).round().astype(int)
    if rate > front_end.sample_rate:
        upper = power[..., round((power.shape[2] - 1) * front_end.sample_rate / rate) :]
        floor = spectra.noise_floor(spectra.grouped(upper)).mean(-1) * upper.shape[2]
        noises = [below + floor[:, frames] * (front_end.sample_rate / rate) ** 2 for below in noises]
    kept = np.arange(chunk.spectrum.shape[1])[chunk.frames][::2] // 2
    n_stretches = max(1, round(2 * len(kept) / front_end.frame_rate / _STRETCH_SECONDS))
    weights = intact[:, frames] + _DAMAGED_WEIGHT

    def totals(part: np.ndarray) -> list[np.ndarray]:
        means = [np.average(noise[:, part], 1, weights[:, part]) for noise in noises]
        return [np.full(len(clean), len(part)), clean[:, part].sum(1), *(len(part) * mean for mean in means)]

    stretches = np.array([totals(part) for part in np.array_split(kept, n_stretches)])
    return stretches, _tones(front_end, magnitudes[:, kept] ** 2, share[:, kept])


def _tones(front_end: FrontEnd, power: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The `tones` of a chunk. `share` is how much of each magnitude the network takes for clean sound."""
    notes, constant = spectra.partials(power)
    notes = notes & (front_end.frequencies < _HIGHEST_NOTE_HZ)
    energy = power * (front_end.frequencies > _HIGHEST_HUM_HZ)
    removed = energy * (1 - share) ** 2
    masks = True, notes, constant
    return np.array([[(x * mask).sum(dtype=float) for mask in masks] for x in (energy, removed)])


def _trained_bandwidth(model: Model, front_end: FrontEnd) -> float:
    magnitudes = front_end.magnitudes(model.mean_row(), np.ones(()))
    return spectra.bandwidth(magnitudes**2, front_end.sample_rate)


def _decibels(signal: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.clip(10 * np.log10((signal + 1e-300) / (noise + 1e-300)), -_HIGHEST_SNR_DB, _HIGHEST_SNR_DB)
