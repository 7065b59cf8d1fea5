"""Finds out which flaws a recording has, and where."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from gammabm.audio.dsp import clipping, dropouts, inpainting, spectra
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.runs import mask_of
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.sound import Sound
from gammabm.audio.repair import noisiness
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.repair.stretches import Stretches
from gammabm.audio.repair.wording import in_channels
from gammabm.audio.spectral import SpectralModel

Flaw = Literal["noise", "clipping", "dropouts", "band"]
FLAWS: tuple[Flaw, ...] = get_args(Flaw)

_NARROW_BELOW = 0.7
"""A band is lost if a channel has less than this share of the bandwidth of the model's training data."""
_OUTSIDE_WEIGHT = 1e-9
"""Sound outside the scope has this weight in the spectrum, so it gives the bandwidth only if there is nothing else."""


class Channel(NamedTuple):
    """Where the flaws of one channel are."""

    is_noisy: bool
    is_clipped: bool
    lost: np.ndarray
    """The first sample of each drop-out, and the one after its last."""
    lost_above_hz: float | None

    def has(self, flaw: Flaw) -> bool:
        found = {
            "noise": self.is_noisy,
            "clipping": self.is_clipped,
            "dropouts": len(self.lost),
            "band": self.lost_above_hz,
        }
        return bool(found[flaw])


@dataclass(frozen=True)
class Diagnosis:
    snr_db: float
    """The estimated signal-to-noise ratio. It is NaN for silence, for an empty scope, and without a denoiser."""
    clipped: float
    """The share of the samples in the scope that are clipped."""
    dropouts: int
    bandwidth_hz: float
    """That of the narrowest channel."""
    flaws: list[Flaw]
    scope: Stretches
    """Where the flaws were looked for."""
    channels: list[Channel]

    def describe(self, flaw: Flaw) -> str:
        numbers = [number for number, channel in enumerate(self.channels, 1) if channel.has(flaw)]
        if 0 < len(numbers) < len(self.channels):
            return f"{self._extent(flaw)} {in_channels(numbers)}"
        return self._extent(flaw)

    def _extent(self, flaw: Flaw) -> str:
        if flaw == "noise":
            return "noise" if np.isnan(self.snr_db) else f"noise (SNR {self.snr_db:.0f} dB)"
        if flaw == "clipping":
            return f"clipping ({100 * self.clipped:.2g}% of the samples)"
        if flaw == "dropouts":
            return "1 drop-out" if self.dropouts == 1 else f"{self.dropouts} drop-outs"
        return f"a lost band (above {self.bandwidth_hz:.0f} Hz)"


class _Measures(NamedTuple):
    """What is measured within the scope in one chunk of the recording."""

    n_samples: int
    n_clipped: np.ndarray
    energy: np.ndarray
    n_sounding: np.ndarray
    """With `energy`, for each channel, of the samples that are not zero."""
    zeros: list[np.ndarray]
    """For each channel, the `dropouts.candidates`."""
    noise: np.ndarray | None
    """The result of `noisiness.measure`."""


def diagnose(prior: SpectralModel, denoiser: Denoiser | None, sound: Sound, scope: Stretches) -> Diagnosis:
    """`prior` tells the bandwidth of intact sound. Without a denoiser, no noise is looked for."""
    front_end = prior.front_end
    measure = partial(_measure, denoiser, front_end, scope)
    chunks, _ = analyse(sound, front_end, measure, segments_reach(front_end))
    found = []
    spectrum = np.zeros(())
    for measures, own_spectrum in chunks:
        found.append(measures)
        spectrum = spectrum + own_spectrum

    n_clipped = np.sum([m.n_clipped for m in found], 0)
    clipped = int(n_clipped.sum()) / max(sum(m.n_samples for m in found), 1)
    energy = np.sum([m.energy for m in found], 0)
    rms = np.sqrt(energy / np.sum([m.n_sounding for m in found], 0).clip(1))
    zeros = map(np.concatenate, zip(*(m.zeros for m in found), strict=True))
    lost = [dropouts.among(*channel, sound.rate) for channel in zip(zeros, rms, strict=True)]

    is_judged = energy > 0
    bandwidths = np.array([spectra.bandwidth(power, sound.rate) for power in spectrum])
    is_narrow = is_judged & (bandwidths < _NARROW_BELOW * _trained_bandwidth(prior))
    bandwidth = bandwidths[is_judged].min() if is_judged.any() else bandwidths.max()

    snr, is_noisy = np.nan, np.zeros(sound.channels, bool)
    if denoiser and is_judged.any():
        snr, is_noisy = noisiness.judge(np.concatenate([m.noise for m in found]), clipped)
        is_noisy &= is_judged

    lost_above = [float(hertz) if narrow else None for hertz, narrow in zip(bandwidths, is_narrow, strict=True)]
    channels = list(map(Channel, is_noisy.tolist(), (n_clipped > 0).tolist(), lost, lost_above))
    flaws = [flaw for flaw in FLAWS if any(channel.has(flaw) for channel in channels)]
    n_dropouts = _count_once(np.concatenate(lost))
    return Diagnosis(snr, clipped, n_dropouts, float(bandwidth), flaws, scope, channels)


def segments_reach(front_end: FrontEnd) -> int:
    """By how many samples the segments overlap in which damage is found and repaired."""
    return round(inpainting.CONTEXT * front_end.sample_rate)


def _measure(
    denoiser: Denoiser | None, front_end: FrontEnd, scope: Stretches, chunk: Chunk
) -> tuple[_Measures, np.ndarray]:
    """The measures, and the total power of each of (channels, bins) at the recording's own rate."""
    segment = chunk.segment
    rate, keep, length = segment.rate, segment.keep, segment.samples.shape[1]
    inside = scope.weights(segment.start / rate, length, rate) > 0
    whole = segment.samples + chunk.offsets
    samples = whole * inside
    channels = list(zip(whole, inside, strict=True))
    clipped = np.array([np.logical_or(*clipping.find(x, rate, mask)) for x, mask in channels])
    zeros = []
    for channel, mask in channels:
        found = dropouts.candidates(channel, rate)
        zeros.append(found[mask[found[:, :2].astype(int)].all(1)])
    lost = np.array([mask_of(found[:, 0].astype(int), found[:, 1].astype(int), length) for found in zeros])

    # Damage spreads over all frequencies, so the spectrum and the noise are measured away from it.
    stft = front_end.stft_at(rate, overlap=2)
    power = np.square(np.abs(stft.forward(segment.samples)))
    ends = (np.arange(power.shape[1]) + 1) * stft.hop_length
    damaged_so_far = np.pad(np.cumsum(clipped | lost, 1), [(0, 0), (1, 0)])
    intact = damaged_so_far[:, ends.clip(max=length)] == damaged_so_far[:, (ends - stft.n_fft).clip(0, length)]
    in_scope = inside[:, (ends - stft.hop_length).clip(max=length - 1)]
    is_own = (ends >= max(stft.n_fft, keep.start)) & (ends < (keep.stop or length))
    weights = (intact & is_own) * np.where(in_scope, 1, _OUTSIDE_WEIGHT)
    spectrum = np.einsum("cf,cfb->cb", weights, power)

    owned = [found[(found[:, 0] >= keep.start) & (found[:, 0] < (keep.stop or length))] for found in zeros]
    measures = _Measures(
        n_samples=int(inside[:, keep].sum()),
        n_clipped=clipped[:, keep].sum(1),
        energy=np.square(segment.samples * (samples != 0), dtype=float)[:, keep].sum(1),
        n_sounding=np.count_nonzero(samples[:, keep], 1),
        zeros=[found + np.array([segment.start, segment.start, 0]) for found in owned],
        noise=noisiness.measure(denoiser, front_end, chunk, power, in_scope, intact) if denoiser else None,
    )
    return measures, spectrum


def _count_once(lost: np.ndarray) -> int:
    """The number of drop-outs, of which those that overlap in different channels are one."""
    starts, stops = np.sort(lost, 0).T
    return len(starts) - int(np.count_nonzero(starts[1:] <= stops[:-1]))


def _trained_bandwidth(prior: SpectralModel) -> float:
    magnitudes = prior.front_end.magnitudes(prior.model.mean_row(), np.ones(()))
    return spectra.bandwidth(magnitudes**2, prior.front_end.sample_rate)
