"""The examples that the denoiser learns from: pieces of clean sound, in synthetic and recorded noise."""

import zlib
from collections.abc import Sequence

import jax
import numpy as np
import soxr

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.stft import Stft
from gammabm.audio.dsp.streaming import Chunk, analyse
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.repair.denoiser.network import N_BANDS
from gammabm.audio.repair.denoiser.synthetic_noise import Rng, SyntheticNoise, power
from gammabm.errors import InputError
from gammabm.runtime.threads import in_threads

_N_FRAMES, _BATCH_SIZE = 160, 6
_MOST_SAMPLES = 2**26
"""The most samples of clean sound held in memory, which is 70 minutes at 16 kHz. Each recording gets an equal share."""
_PAUSE_RATIO = 8
"""Sound has pauses if the 85th percentile of its short-time RMS is over this many times the 15th."""
_BABBLE_WEIGHT = 2
"""How often babble is drawn, on the scale of `SyntheticNoise.kinds`."""
_P_NEW_SPEED = 0.7
"""The probability that the clean sound is played at another speed, which gives more voices and more notes."""
_P_NOISY = 0.88
"""The probability of a signal-to-noise ratio below 22 dB. The other examples are nearly clean."""
_P_BAND_LIMITED, _P_NOISE_BAND_LIMITED = 0.12, 0.7
"""The probability that the clean sound passes through a band-limited channel, and that the noise then does too."""
_P_REVERBERANT = 0.7
"""The probability that babble has reverberation."""
_NOISE_OCTAVES = 0.7
"""Recorded noise is played up to this much higher or lower."""
_P_RUMBLE = 0.15
"""The probability that recorded noise is made to fall steeply with frequency, as it does in a vehicle or a building."""
_QUIETEST_REFERENCE = 0.3
"""The noise level is set relative to the clean piece's RMS, or to this share of the recordings' RMS if that is more."""


def check_front_end(front_end: FrontEnd) -> None:
    plain = not (front_end.gain or front_end.n_mels or front_end.reach)
    if not plain or front_end.n_bins <= N_BANDS or 4 * front_end.hop_length != front_end.n_fft:
        raise InputError(
            f"a model for restoration needs an n_fft of at least {2 * N_BANDS}, a hop_length of a quarter of that, "
            "and no gain, mel bands, smoothing or context"
        )


class Mixtures:
    """An endless sequence of examples, each flattened to a row.

    An example is four spectrograms. They are the magnitudes of the mixture, of the clean sound, of the part of the
    clean sound that is in phase with the mixture, and of the noise.
    """

    def __init__(
        self, paths: Sequence[Recording], noises: Sequence[Recording], front_end: FrontEnd, seed: int, n_devices: int
    ) -> None:
        stft = Stft(front_end.n_fft, 2 * front_end.hop_length, front_end.window)
        self.batch_size = -(-_BATCH_SIZE // n_devices) * n_devices
        self.n_bins = front_end.n_bins
        self.n_columns = 4 * _N_FRAMES * front_end.n_bins
        self._noise = SyntheticNoise(stft, front_end.sample_rate, _N_FRAMES)
        self._seed = seed
        clean = np.concatenate(self._excerpts(paths, front_end))
        self._clean = np.resize(clean, max(len(clean), 2 * self._noise.n_samples))
        self._rms = float(np.linalg.norm(stft.analysis_window))  # of the spectrum of a signal with an RMS of 1
        n_blocks = len(self._clean) // stft.n_fft
        levels = self._clean[: n_blocks * stft.n_fft].reshape(-1, stft.n_fft).std(1)
        quiet, loud = np.percentile(levels, [15, 85])
        self.pauses = bool(loud > _PAUSE_RATIO * quiet) if front_end.pauses is None else front_end.pauses
        self._kinds = self._noise.kinds()
        # Babble is made by adding clean recordings together. For continuous sound such as music, that sum resembles
        # the clean sound, so it is not used as noise.
        if self.pauses:
            self._kinds[self._babble] = _BABBLE_WEIGHT
        self._recorded = [clip for clip in self._excerpts(noises, front_end) if clip.any()]
        if noises and not self._recorded:
            raise InputError("the recordings of noise hold only digital silence")
        self.noise_checksum = zlib.crc32(b"".join(clip.tobytes() for clip in self._recorded))
        if noises:  # they are drawn as often as all the other kinds together
            self._kinds[self._recorded_noise] = sum(self._kinds.values())

    def slice(self, start: int, count: int) -> np.ndarray:
        seeds = ([self._seed, jax.process_index(), index] for index in range(start, start + count))
        examples = in_threads(lambda seed: self._example(np.random.default_rng(seed)).ravel(), seeds)
        return np.stack(list(examples))

    def clean_pieces(self, count: int) -> np.ndarray:
        """Pieces from all over the clean sound, as (count, samples)."""
        length = 2 * self._noise.n_samples
        starts = np.linspace(0, len(self._clean) - length, count).astype(int)
        return np.stack([self._clean[start : start + length] for start in starts])

    def _excerpts(self, paths: Sequence[Recording], front_end: FrontEnd) -> list[np.ndarray]:
        stride = -(-len(paths) * 2 * self._noise.n_samples // _MOST_SAMPLES)
        chosen = paths[:: max(stride, 1)]
        return list(in_threads(lambda path: _excerpt(path, front_end, _MOST_SAMPLES // len(chosen)), chosen))

    def _example(self, rng: Rng) -> np.ndarray:
        clean = self._clean_spectrum(rng)
        noise = self._noise_spectrum(rng)
        snr = rng.uniform(-3, 22) if rng.random() < _P_NOISY else rng.uniform(22, 60)
        reference = max(_rms(clean), _QUIETEST_REFERENCE * self._rms)
        noise = _at(noise, reference * 10 ** (-snr / 20))
        if rng.random() < _P_BAND_LIMITED:
            response = self._low_pass(rng)
            clean = clean * response
            if rng.random() < _P_NOISE_BAND_LIMITED:
                noise = noise * response
        mixture = clean + noise
        magnitudes = np.abs(mixture) + 1e-9
        in_phase = (clean * mixture.conj()).real / magnitudes
        return np.stack([magnitudes, np.abs(clean), in_phase, np.abs(noise)], dtype=np.float32) / _rms(mixture)

    def _clean_spectrum(self, rng: Rng) -> np.ndarray:
        speed = 2 ** rng.uniform(-0.25, 0.3) if rng.random() < _P_NEW_SPEED else 1
        piece = self._piece(rng, int(speed * self._noise.n_samples) + 8)
        if speed != 1:
            piece = soxr.resample(piece, speed, 1)
        return self._noise.spectrum(piece) * self._equaliser(rng, decibels=3, slopes=(-2, 2.5))

    def _noise_spectrum(self, rng: Rng) -> np.ndarray:
        """The sum of a random kind of noise, steady noise, and half of the time a second random kind."""
        kinds = list(self._kinds)
        weights = np.array(list(self._kinds.values()))
        first, second = rng.choice(len(weights), 2, p=weights / weights.sum())
        parts = [(kinds[first], 0.0), (self._noise.steady, rng.uniform(-25, 5)), (kinds[second], rng.uniform(-12, 0))]
        n_parts = rng.integers(2, 4)
        return np.sum([_at(kind(rng), 10 ** (decibels / 20)) for kind, decibels in parts[:n_parts]], 0)

    def _low_pass(self, rng: Rng) -> np.ndarray:
        """The gain of each bin in a channel with a random cut-off and a random attenuation above it."""
        cutoff = rng.uniform(0.42, 0.98) * self._noise.hertz[-1]
        stopband_gain = 10 ** -rng.uniform(2, 4)
        return np.where(self._noise.hertz < cutoff, 1, stopband_gain).astype(np.float32)

    def _babble(self, rng: Rng) -> np.ndarray:
        voices = [rng.uniform(0.5, 1) * self._piece(rng, self._noise.n_samples) for _ in range(rng.integers(4, 12))]
        crowd = self._noise.spectrum(np.sum(voices, 0))
        if rng.random() < _P_REVERBERANT:
            crowd = self._noise.reverberant(rng, crowd)
        return crowd * self._equaliser(rng, decibels=4, slopes=(-3, 2))

    def _recorded_noise(self, rng: Rng) -> np.ndarray:
        """A piece of a recorded noise, which is looped if it is short, at another speed and with another colour."""
        clip = self._recorded[rng.integers(len(self._recorded))]
        speed = 2 ** rng.uniform(-_NOISE_OCTAVES, _NOISE_OCTAVES)
        positions = rng.integers(len(clip)) + np.arange(int(speed * self._noise.n_samples) + 8)
        piece = soxr.resample(clip.take(positions, mode="wrap"), speed, 1, "LQ")
        slopes = (-16, -6) if rng.random() < _P_RUMBLE else (-4, 3)
        return self._noise.spectrum(piece) * self._equaliser(rng, decibels=5, slopes=slopes)

    def _piece(self, rng: Rng, length: int) -> np.ndarray:
        start = rng.integers(len(self._clean) - length)
        return self._clean[start : start + length]

    def _equaliser(self, rng: Rng, decibels: float, slopes: tuple[float, float]) -> np.ndarray:
        """Random gains of the bins, as another microphone would have. `slopes` bound the tilt, in dB an octave."""
        ripple = self._noise.curves(rng, decibels, 8)
        tilt = rng.uniform(*slopes) * (self._noise.octaves - 9)
        return power((ripple + tilt) / 2)


def _excerpt(path: Recording, front_end: FrontEnd, length: int) -> np.ndarray:
    """Up to `length` samples of the first channel, at the front end's rate and with an RMS of 1."""
    hop = front_end.hop_length

    def kept_samples(chunk: Chunk) -> np.ndarray:
        stop = None if chunk.frames.stop is None else chunk.frames.stop * hop
        return chunk.band[0, chunk.frames.start * hop : stop]

    parts, count = [], 0
    with opened(path) as sound:
        # The iterator has no name, so leaving the loop closes it before the file is closed.
        for part in analyse(sound, front_end, kept_samples)[0]:
            parts.append(part)
            count += len(part)
            if count >= length:
                break
    return _at(np.concatenate(parts)[:length], 1)


def _rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.abs(x) ** 2))) + 1e-12


def _at(x: np.ndarray, rms: float) -> np.ndarray:
    return x * (rms / _rms(x))
