"""The examples that the noise estimator learns from: pieces of the clean recordings, in synthetic noise."""

from collections.abc import Sequence

import jax
import numpy as np
import soxr

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.stft import Stft
from gammabm.audio.dsp.streaming import analyse
from gammabm.audio.io.recordings import Recording, opened
from gammabm.audio.repair.denoiser.network import N_BANDS
from gammabm.audio.repair.denoiser.synthetic_noise import Rng, SyntheticNoise, power
from gammabm.errors import InputError
from gammabm.runtime.threads import in_threads

_N_FRAMES, _BATCH_SIZE = 160, 6
_MOST_SAMPLES = 2**26
"""Of clean sound that is held in memory: 70 minutes at 16 kHz. Every recording gets an equal share."""


def check_front_end(front_end: FrontEnd) -> None:
    plain = not (front_end.gain or front_end.n_mels or front_end.context)
    if not plain or front_end.n_bins <= N_BANDS or 4 * front_end.hop_length != front_end.n_fft:
        raise InputError(
            f"a model for restoration needs an n_fft of at least {2 * N_BANDS}, a hop_length of a quarter of that, "
            "and no gain, mel bands or context"
        )


class Mixtures:
    """An endless sequence of examples, each flattened to a row.

    An example is four spectrograms. They are the magnitudes of the mixture, of the clean sound, of the part of the
    clean sound that is in phase with the mixture, and of the noise.
    """

    def __init__(self, paths: Sequence[Recording], front_end: FrontEnd, seed: int, n_devices: int) -> None:
        stft = Stft(front_end.n_fft, 2 * front_end.hop_length, front_end.window)
        self.batch_size = -(-_BATCH_SIZE // n_devices) * n_devices
        self.n_bins = front_end.n_bins
        self.n_columns = 4 * _N_FRAMES * front_end.n_bins
        self._noise, self._seed = SyntheticNoise(stft, front_end.sample_rate, _N_FRAMES), seed
        paths = paths[:: -(-len(paths) * 2 * self._noise.n_samples // _MOST_SAMPLES)]
        clean = np.concatenate(
            list(in_threads(lambda path: _excerpt(path, front_end, _MOST_SAMPLES // len(paths)), paths))
        )
        self._clean = np.resize(clean, max(len(clean), 2 * self._noise.n_samples))
        self._rms = float(np.linalg.norm(stft.analysis_window))  # of the spectrum of a signal with an RMS of 1
        blocks = self._clean[: len(self._clean) // stft.n_fft * stft.n_fft].reshape(-1, stft.n_fft).std(1)
        quiet, loud = np.percentile(blocks, [15, 85])
        self.pauses = bool(loud > 8 * quiet) if front_end.pauses is None else front_end.pauses
        # Babble is made by adding clean recordings together. For continuous sound such as music, that sum resembles
        # the clean sound, so it is not used as noise.
        self._kinds = self._noise.kinds() | ({self._babble: 2} if self.pauses else {})

    def slice(self, start: int, count: int) -> np.ndarray:
        seeds = ([self._seed, jax.process_index(), index] for index in range(start, start + count))
        return np.stack(list(in_threads(lambda seed: self._example(np.random.default_rng(seed)).ravel(), seeds)))

    def _example(self, rng: Rng) -> np.ndarray:
        synthetic, weights = self._noise, np.array(list(self._kinds.values()))
        speed = 2 ** rng.uniform(-0.25, 0.3) if rng.random() < 0.7 else 1  # more voices, and more notes
        piece = self._piece(rng, int(speed * synthetic.n_samples) + 8)
        clean = synthetic.spectrum(soxr.resample(piece, speed, 1) if speed != 1 else piece) * self._equaliser(
            rng, 3, -2, 2.5
        )
        first, second = (list(self._kinds)[index] for index in rng.choice(len(weights), 2, p=weights / weights.sum()))
        parts = [(first, 0.0), (synthetic.steady, rng.uniform(-25, 5)), (second, rng.uniform(-12, 0))]
        noise = np.sum([_at(kind(rng), 10 ** (decibels / 20)) for kind, decibels in parts[: rng.integers(2, 4)]], 0)
        snr = rng.uniform(-3, 22) if rng.random() < 0.88 else rng.uniform(22, 60)
        noise = _at(noise, max(_rms(clean), 0.3 * self._rms) * 10 ** (-snr / 20))
        if rng.random() < 0.12:  # a band-limited channel
            passed = synthetic.hertz < rng.uniform(0.42, 0.98) * synthetic.hertz[-1]
            response = np.where(passed, 1, 10 ** -rng.uniform(2, 4)).astype(np.float32)
            clean, noise = clean * response, noise * response if rng.random() < 0.7 else noise
        magnitudes = np.abs(mixture := clean + noise) + 1e-9
        in_phase = (clean * mixture.conj()).real / magnitudes
        return np.stack([magnitudes, np.abs(clean), in_phase, np.abs(noise)], dtype=np.float32) / _rms(mixture)

    def _babble(self, rng: Rng) -> np.ndarray:
        voices = [rng.uniform(0.5, 1) * self._piece(rng, self._noise.n_samples) for _ in range(rng.integers(4, 12))]
        crowd = self._noise.spectrum(np.sum(voices, 0))
        return (self._noise.reverberant(rng, crowd) if rng.random() < 0.7 else crowd) * self._equaliser(rng, 4, -3, 2)

    def _piece(self, rng: Rng, length: int) -> np.ndarray:
        start = rng.integers(len(self._clean) - length)
        return self._clean[start : start + length]

    def _equaliser(self, rng: Rng, decibels: float, *slopes: float) -> np.ndarray:
        """Random gains of the bins, as another microphone would have. `slopes` bound the tilt, in dB an octave."""
        return power(
            (self._noise.curves(rng, decibels, 8) + rng.uniform(slopes[0], slopes[1]) * (self._noise.octaves - 9)) / 2
        )


def _excerpt(path: Recording, front_end: FrontEnd, length: int) -> np.ndarray:
    """Up to `length` samples of the first channel, at the front end's rate and with an RMS of 1."""
    hop, parts, count = front_end.hop_length, [], 0
    with opened(path) as sound:
        for part in analyse(
            sound, front_end, lambda c: c.band[0, c.frames.start * hop : c.frames.stop and c.frames.stop * hop]
        )[0]:
            parts.append(part)
            if (count := count + len(part)) >= length:
                break
    return _at(np.concatenate(parts)[:length], 1)


def _rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.abs(x) ** 2))) + 1e-12


def _at(x: np.ndarray, rms: float) -> np.ndarray:
    return x * (rms / _rms(x))
