"""Random noises of many kinds, made as spectrograms. The denoiser learns from these, beside any recorded noise."""

from collections.abc import Callable

import numpy as np

from gammabm.audio.dsp.spectra import interpolation
from gammabm.audio.dsp.stft import Stft

Rng = np.random.Generator
_KNOTS = (2, 4, 8, 16, 32, 64)
"""The numbers of knots that a random curve over time or frequency may have. With fewer knots it is smoother."""
_P_RINGING = 0.4
"""The probability that impacts ring, which gives their spectra narrow peaks."""
_P_BROAD_PEAK = 0.25
"""The probability that the spectrum of a noise falls away on both sides of a random frequency."""


class SyntheticNoise:
    """Each kind of noise is a method that gives a complex spectrogram of shape (frames, bins), at any level."""

    def __init__(self, stft: Stft, rate: int, n_frames: int) -> None:
        self.stft, self.rate, self.n_frames = stft, rate, n_frames
        self.n_samples = (n_frames + 2) * stft.hop_length
        self.hertz = np.fft.rfftfreq(stft.n_fft, 1 / rate)
        self.octaves = np.log2(self.hertz + 60).astype(np.float32)
        self._frames = np.arange(n_frames, dtype=np.float32)[:, None]
        self._over_bins = {
            n: interpolation(self.octaves, np.linspace(self.octaves[0], self.octaves[-1], n)) for n in _KNOTS
        }
        self._over_frames = {n: interpolation(self._frames[:, 0], np.linspace(0, n_frames - 1, n)).T for n in _KNOTS}
        # Real white noise, so that neighbouring bins are as correlated as they are in a recording.
        white = np.random.default_rng(0).standard_normal((1, (4096 + n_frames) * stft.hop_length), np.float32)
        self._white = stft.forward(white)[0, 2:-2]

    def kinds(self) -> dict[Callable[[Rng], np.ndarray], float]:
        """The kinds of noise, each with a weight that says how often it should be drawn."""
        return {self.steady: 2, self.drifting: 3, self.impacts: 5, self.pulsing: 1, self.chirps: 1.2, self.hum: 0.7}

    def steady(self, rng: Rng) -> np.ndarray:
        return self.shaped(rng, power(self._colour(rng) + self._field(rng, rng.uniform(0, 2))))

    def drifting(self, rng: Rng) -> np.ndarray:
        """Noise whose level and spectrum drift, like wind, waves or traffic."""
        return self.shaped(rng, power(self._colour(rng) + self._field(rng, rng.uniform(2, 9))))

    def impacts(self, rng: Rng) -> np.ndarray:
        """Sudden sounds that decay, and may ring: clicks, drops, knocks and dishes."""
        count = int(2 ** rng.uniform(0, 6))
        age = self._frames - rng.uniform(-5, self.n_frames, count).astype(np.float32)
        decay = 2 ** (rng.uniform(-2.5, 2.5) + rng.uniform(-0.7, 0.7, count).astype(np.float32))
        envelopes = np.exp(-np.where(age < 0, 3 * age**2, age / decay).clip(0, 40))
        ringing = rng.standard_normal((rng.choice([1, count]), len(self.hertz)), np.float32)
        colour = self._colour(rng)
        tilt = rng.uniform(0, 5) * (self.octaves - 10)
        decibels = colour + tilt + self.curves(rng, rng.uniform(1, 7), count=count)
        ringing_db = rng.uniform(0, 7)
        if rng.random() < _P_RINGING:
            decibels += ringing_db * ringing
        levels = rng.normal(0, rng.uniform(2, 8), (count, 1))
        return self.shaped(rng, envelopes @ power(decibels + levels))

    def pulsing(self, rng: Rng) -> np.ndarray:
        """Noise whose level oscillates, like an engine or, in a narrow band, like insects."""
        period = 2 ** rng.uniform(1.3, 5.5)
        beat = np.sin(2 * np.pi * self._frames / period + rng.uniform(0, 7))
        slope = rng.uniform(20, 150)
        centre = rng.uniform(10.5, 13)
        narrow = -np.minimum(slope * np.abs(self.octaves - centre), 60)
        colour = self._colour(rng) if rng.random() < 0.5 else narrow
        return self.shaped(rng, power(colour + rng.uniform(2, 12) * beat + self._field(rng, 4)))

    def chirps(self, rng: Rng) -> np.ndarray:
        """Short, gliding tones, like birds."""
        total = np.zeros((), np.float32)
        bins = np.arange(len(self.hertz), dtype=np.float32)
        for _ in range(rng.integers(1, 4)):
            smooth = self._over_frames[rng.choice(_KNOTS[3:])]
            n_knots = smooth.shape[1]
            glide = smooth @ rng.normal(0, rng.uniform(0.01, 0.25), n_knots)
            decibels = smooth @ rng.normal(-10, 20, n_knots)
            centre = (rng.uniform(1500, 7000) / self.hertz[1] * 2**glide).astype(np.float32)
            width = 0.8 + np.abs(np.gradient(centre)) / 2 + rng.exponential(1.5)
            peaks = np.exp(-np.minimum(((bins - centre[:, None]) / width[:, None]) ** 2, 30))
            total = total + peaks * power(np.minimum(decibels, 5))[:, None]
        return self.shaped(rng, total)

    def hum(self, rng: Rng) -> np.ndarray:
        """Constant tones, harmonic or not."""
        count = rng.integers(1, 12)
        harmonic = rng.uniform(45, 200) * np.arange(1, count + 1)
        scattered = 2 ** rng.uniform(6, np.log2(self.rate / 2), count)
        hertz = harmonic if rng.random() < 0.5 else scattered
        steps = (2 * np.pi / self.rate * hertz).astype(np.float32)
        tones = np.sin(steps[:, None] * np.arange(self.n_samples, dtype=np.float32))
        amplitudes = power(rng.normal(0, 4, count))
        drift = power(self._field(rng, rng.uniform(0, 3)) / 2)
        return self.spectrum(amplitudes @ tones) * drift

    def reverberant(self, rng: Rng, spectrum: np.ndarray) -> np.ndarray:
        age = self._frames - self._frames.T
        decay = (age >= 0) * np.exp(-age.clip(0, 60) / rng.uniform(1, 10))
        return self.shaped(rng, decay @ np.abs(spectrum) ** 2)

    def spectrum(self, samples: np.ndarray) -> np.ndarray:
        """The complex spectrogram of a signal that has `n_samples` samples."""
        return self.stft.forward(samples[None])[0, 1 : self.n_frames + 1]

    def shaped(self, rng: Rng, powers: np.ndarray) -> np.ndarray:
        start = rng.integers(len(self._white) - self.n_frames)
        return np.sqrt(powers) * self._white[start : start + self.n_frames]

    def curves(self, rng: Rng, decibels: float, n_knots: int | None = None, count: int = 1) -> np.ndarray:
        """Smooth random functions of log frequency, with this standard deviation: (count, bins)."""
        n_knots = n_knots or int(rng.choice(_KNOTS[1:5]))
        return decibels * rng.standard_normal((count, n_knots), np.float32) @ self._over_bins[n_knots]

    def _colour(self, rng: Rng) -> np.ndarray:
        """A random smooth spectrum in decibels, with its peak at 0."""
        tilt = rng.uniform(-8, 2) * self.octaves
        coarse = self.curves(rng, rng.uniform(2, 9), 4)
        fine = self.curves(rng, rng.uniform(0, 5))
        decibels = tilt + coarse + fine
        if rng.random() < _P_BROAD_PEAK:
            slope = rng.uniform(3, 25)
            centre = rng.uniform(6, self.octaves[-1])
            decibels -= np.minimum(slope * np.abs(self.octaves - centre), 50)
        return decibels - decibels.max()

    def _field(self, rng: Rng, decibels: float) -> np.ndarray:
        """A smooth random function of time and log frequency, part of which all frequencies share."""
        n_times, n_bands = rng.choice(_KNOTS), rng.choice(_KNOTS[:4])
        knots = sum(rng.random() * rng.standard_normal((n_times, n), np.float32) for n in (n_bands, 1))
        return self._over_frames[n_times] @ (decibels * knots) @ self._over_bins[n_bands]


def power(decibels: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(np.log(10) / 10) * decibels.astype(np.float32, copy=False))
