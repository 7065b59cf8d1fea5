"""The speech detector's examples: a few seconds in which stretches of speech and of other sound follow each other.

Sounds are mixed by adding the power of their bands, which is far cheaper than transforming each mixture.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from gammabm.audio.dsp.spectra import interpolation
from gammabm.audio.io import inputs
from gammabm.audio.repair.denoiser.synthetic_noise import SyntheticNoise
from gammabm.audio.repair.speech.network import FRONT_END, N_BANDS, band_power
from packaged.restoration import sounds
from packaged.restoration.sounds import Rng

N_FRAMES = 384
_OTHER = {"music": 6, "samples": 2, "sung": 2, "song": 3, "noise": 5, "synthetic": 3, "tones": 1.5, "calls": 2}
_BACKGROUND = {"noise": 4, "synthetic": 5, "babble": 1.5, "music": 1, "samples": 0.5, "tones": 0.3, "calls": 0.3}
"""How often each kind of sound is heard by itself, and behind speech."""
_LEAST_SNR_DB = {"babble": 0, "music": 8, "samples": 5}
"""Behind speech, other kinds may be 5 dB louder than it."""
_EQUALISER = interpolation(np.arange(N_BANDS), np.linspace(0, N_BANDS - 1, 7))

Library = Mapping[str, list[np.ndarray]]


def library(data: Path, soundfont: Path, samples: Path) -> Library:
    """Clips of each kind, as (frames, bands) with a mean of 1."""
    rng = np.random.default_rng(0)

    def recordings(*folders: Path) -> list[np.ndarray]:
        return [sounds.mono(source.path) for source in inputs.find(folders)]

    def versions(clips: Iterable[np.ndarray], count: int, octaves: tuple[float, float]) -> list[np.ndarray]:
        waveforms = (sounds.played(rng, clip, octaves) for clip in clips for _ in range(count))
        return _bands(FRONT_END.stft.forward(x[None])[0] for x in waveforms)

    speech = recordings(data / "librispeech/train", data / "arctic/train")
    lyrics = (speech[index][: 4 * sounds.RATE] for index in rng.integers(len(speech), size=250))
    voices = [sounds.in_another_voice(rng, x) for x in speech]
    synthetic = SyntheticNoise(FRONT_END.stft, sounds.RATE, N_FRAMES)
    return {
        "speech": versions(speech, 5, (-0.4, 0.6)) + versions(voices, 3, (-0.25, 0.45)),
        "noise": versions(recordings(data / "noise-train"), 5, (-1.2, 0.8)),
        "music": versions(sounds.music(rng, soundfont, 500), 1, (-0.1, 0.1)),
        "samples": versions(recordings(samples), 5, (-0.7, 0.7)),
        "sung": versions((sounds.sung(rng, x) for x in lyrics), 2, (-0.2, 0.25)),
        "tones": versions((sounds.tones(rng) for _ in range(250)), 1, (0, 0)),
        "calls": versions((sounds.calls(rng) for _ in range(300)), 1, (0, 0)),
        "synthetic": _bands(kind(rng) for kind, weight in synthetic.kinds().items() for _ in range(int(80 * weight))),
    }


def _bands(spectra: Iterable[np.ndarray]) -> list[np.ndarray]:
    clips = [band_power(spectrum).astype("f") for spectrum in spectra]
    return [clip / clip.mean() for clip in clips if clip.any()]


class Scenes:
    """An endless sequence of rows. Each frame has its bands, whether it is speech, and whether it counts."""

    n_columns = N_FRAMES * (N_BANDS + 2)

    def __init__(self, clips: Library) -> None:
        self._clips = clips
        self._ends = {kind: np.cumsum([len(clip) for clip in own]) for kind, own in clips.items()}

    def slice(self, start: int, count: int) -> np.ndarray:
        return np.stack([self._scene(np.random.default_rng(index)).ravel() for index in range(start, start + count)])

    def _scene(self, rng: Rng) -> np.ndarray:
        scene = np.zeros((N_FRAMES, N_BANDS + 2), np.float32)
        length = N_FRAMES if rng.random() < 0.7 else int(2 ** rng.uniform(4, 8))
        cuts = rng.integers(24, N_FRAMES - 24, rng.choice([0, 0, 1, 1, 2]) if length == N_FRAMES else 0)
        edges = np.unique([0, *cuts, length])
        is_speech = rng.random() < 0.5
        for start, stop in pairwise(edges):
            is_speech = is_speech and (stop - start >= 48 or not len(cuts))
            part = self._speech(rng, stop - start) if is_speech else self._other(rng, stop - start)
            scene[start:stop, :N_BANDS] = _through_channel(rng, part) * _power(rng.normal(0, 6))
            scene[start:stop, N_BANDS] = is_speech
            is_speech = rng.random() < (0.15 if is_speech else 0.8)
        if rng.random() < 0.2:
            scene[:length, :N_BANDS] += self._take(rng, "synthetic", length) * _power(-rng.uniform(10, 45))
        scene[:length, N_BANDS + 1] = 1
        return scene

    def _speech(self, rng: Rng, length: int) -> np.ndarray:
        voice = self._take(rng, "speech", length)
        if length >= 128 and rng.random() < 0.5:
            pause = rng.integers(8, min(110, length // 2))
            at = rng.choice([0, length - pause, rng.integers(length - pause)])
            voice[at : at + pause] *= 1e-5
        if length < 48 or voice.mean() < 0.1:  # it may hold no word
            longer = self._take(rng, "speech", length + 128)
            start = np.convolve(longer.mean(1), np.ones(length), "valid").argmax()
            voice = longer[start : start + length]
        voice /= voice.mean()
        if rng.random() < 0.15:
            return voice
        for _ in range(rng.integers(1, 3)):
            kind = _choose(rng, _BACKGROUND)
            snr = _LEAST_SNR_DB.get(kind, -5) + rng.triangular(0, 2, 42)
            voice += self._take(rng, kind, length) * _power(-snr)
        return voice

    def _other(self, rng: Rng, length: int) -> np.ndarray:
        sound = self._take(rng, _choose(rng, _OTHER), length)
        if rng.random() < 0.4:
            sound += self._take(rng, _choose(rng, _OTHER), length) * _power(-rng.uniform(0, 20))
        if rng.random() < 0.5:
            sound += self._take(rng, "synthetic", length) * _power(-rng.uniform(5, 50))
        return sound

    def _take(self, rng: Rng, kind: str, length: int) -> np.ndarray:
        """A piece of a random clip, at another tempo and through a random equaliser."""
        if kind == "babble":
            return np.mean([self._take(rng, "speech", length) for _ in range(rng.integers(5, 10))], 0)
        if kind == "song":
            band = self._take(rng, _choose(rng, {"music": 4, "samples": 1}), length)
            return self._take(rng, "sung", length) * _power(rng.uniform(-8, 3)) + band * _power(rng.uniform(-10, 0))
        ends = self._ends[kind]
        clip = self._clips[kind][np.searchsorted(ends, rng.integers(ends[-1]), "right")]
        tempo = 2 ** rng.uniform(-0.65, 0.45) if rng.random() < 0.5 else 1
        frames = rng.integers(max(1, len(clip) - length // 2)) + (tempo * np.arange(length)).astype(int)
        decibels = rng.normal(0, 4, 7) + rng.normal(0, 1.5) * np.arange(7)
        gains = _power(decibels @ _EQUALISER)
        return clip[frames % len(clip)] * (gains / (clip[::4].mean(0) * gains + 1e-9).mean()).astype("f")


def _through_channel(rng: Rng, power: np.ndarray) -> np.ndarray:
    """At times without the highest bands, and at times without the lowest."""
    bands = np.arange(N_BANDS)
    decibels = np.zeros(N_BANDS)
    if rng.random() < 0.3:
        decibels -= (rng.uniform(8, 30) * (bands - rng.uniform(42, 62))).clip(0, rng.uniform(40, 90))
    if rng.random() < 0.3:
        decibels -= (rng.uniform(2, 8) * (rng.uniform(2, 12) - bands)).clip(0)
    return power * _power(decibels)


def _choose(rng: Rng, weights: Mapping[str, float]) -> str:
    ends = np.cumsum(list(weights.values()))
    return list(weights)[np.searchsorted(ends, rng.random() * ends[-1])]


def _power(decibels: float | np.ndarray) -> float | np.ndarray:
    return 10 ** (decibels / 10)
