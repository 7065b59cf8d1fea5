"""Test sets for repair: pairs of a clean and a flawed recording, at 16 kHz unless stated."""

from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.common import paths
from gammabm.audio.files import read
from gammabm.audio.io.sound import resample

RATE = 16_000
SNRS = (0, 5, 10, 15)


def mono(path: Path, rate: int = RATE) -> np.ndarray:
    return at(*(lambda samples, own: (samples.mean(0), own))(*read(path)), rate)


def at(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return resample(samples[None].astype(np.float32), rate, new_rate)[0]


def pieces(data: Path) -> list[np.ndarray]:
    """The first 5 s of every fourth test file, for two rounds of the 13 noises."""
    return [mono(path)[: 5 * RATE] for path in sorted(paths(data / "librispeech/test"))[::4][:26]]


def noises(data: Path) -> list[np.ndarray]:
    return [mono(path) for path in paths(data / "noise")]


def scaled(noise: np.ndarray, clean: np.ndarray, snr: float) -> np.ndarray:
    """`noise` at the level at which its start is `snr` dB below `clean`."""
    return noise * float(np.sqrt(np.mean(clean**2) / np.mean(np.resize(noise, len(clean)) ** 2)) * 10 ** (-snr / 20))


def mixtures(clean: list[np.ndarray], clips: list[np.ndarray]) -> list[np.ndarray]:
    """With the clips in turn, and the ratios in turn."""
    return [x + np.resize(scaled(clips[i % len(clips)], x, SNRS[i % 4]), len(x)) for i, x in enumerate(clean)]


def clipped(x: np.ndarray) -> np.ndarray:
    return x.clip(-0.15 * abs(x).max(), 0.15 * abs(x).max())


def with_lost_packets(x: np.ndarray, seed: int) -> np.ndarray:
    """Each packet of 20 ms is lost with probability 1/20."""
    return x * (np.random.default_rng(seed).random(len(x) // 320 + 1) >= 0.05).repeat(320)[: len(x)]


def telephone(x: np.ndarray) -> np.ndarray:
    """At 8 kHz."""
    return at(signal.sosfiltfilt(signal.butter(8, (300, 3400), "bandpass", fs=RATE, output="sos"), x), RATE, 8000)


def low_passed(x: np.ndarray, hertz: float = 4000) -> np.ndarray:
    """To 16-bit precision, as a file would hold it."""
    keep = np.fft.rfftfreq(x.shape[-1], 1 / RATE) < hertz
    return np.round(np.fft.irfft(np.fft.rfft(x) * keep, x.shape[-1]) * 32768).astype("f") / 32768


def above_8_khz(x: np.ndarray) -> np.ndarray:
    """Of a recording at 48 kHz."""
    return np.fft.irfft(np.fft.rfft(x) * (np.fft.rfftfreq(len(x), 1 / 48_000) > 8000), len(x)).astype("f")


def with_hiss(noisy: np.ndarray, clean: np.ndarray, seed: int) -> np.ndarray:
    """At 48 kHz, with hiss above 8 kHz that is half as strong as the noise below."""
    hiss = above_8_khz(np.random.default_rng(seed).normal(size=3 * len(noisy)))
    return at(noisy, RATE, 48_000) + scaled(hiss, noisy - clean, 3)
