"""Test sets for repair: pairs of a clean and a flawed recording, at 16 kHz unless stated."""

import io
from pathlib import Path

import av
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


def with_dense_losses(x: np.ndarray) -> np.ndarray:
    """With 20 ms lost in every 60 ms."""
    return x * (np.arange(len(x)) % 960 < 640)


def through_mp3(x: np.ndarray, rate: int, bit_rate: int = 128_000) -> np.ndarray:
    coded = io.BytesIO()
    with av.open(coded, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", rate, layout="mono")
        stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(x[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    coded.seek(0)
    with av.open(coded) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])[: len(x)]


def with_white_noise(x: np.ndarray, snr: float) -> np.ndarray:
    return x + scaled(np.random.default_rng(0).normal(size=len(x)).astype("f"), x, snr)


def as_recorded(folder: Path) -> dict[str, tuple[np.ndarray, int]]:
    """The first channel of each recording, with its rate."""
    return {path.stem: (samples[0], rate) for path in paths(folder) for samples, rate in [read(path)]}


def tones() -> dict[str, tuple[np.ndarray, int]]:
    time = np.arange(2 * RATE) / RATE
    pair = (np.sin(2 * np.pi * 941 * time) + np.sin(2 * np.pi * 1336 * time)) / 4
    found = {
        "tone pair": pair,
        "dialling": pair * (time % 0.15 < 0.1),
        "sine": np.sin(2 * np.pi * 3000 * time) / 2,
        "sweep": signal.chirp(time, 50, 2, 7000, "logarithmic") / 2,
        "clipped static": np.random.default_rng(0).normal(size=len(time)).clip(-0.5, 0.5) * (time % 1 < 0.5),
    }
    return {name: (x.astype("f"), RATE) for name, x in found.items()}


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
