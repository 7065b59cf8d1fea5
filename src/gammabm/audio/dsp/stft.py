"""The short-time Fourier transform and its exact inverse."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_WINDOWS = {"blackman": np.blackman, "hann": np.hanning}


@dataclass(frozen=True)
class Stft:
    """Frame t ends at sample (t + 1) * hop_length, and zeros stand in beyond both ends.

    So every sample, the first and last too, lies under a full set of windows, and one synthesis window
    inverts the transform exactly at any length.
    """

    n_fft: int
    hop_length: int
    window: str

    @cached_property
    def analysis_window(self) -> np.ndarray:
        return _WINDOWS[self.window](self.n_fft + 1)[:-1].astype(np.float32)

    @cached_property
    def synthesis_window(self) -> np.ndarray:
        phase = np.arange(self.n_fft) % self.hop_length
        overlap = np.bincount(phase, self.analysis_window**2)
        return (self.analysis_window / overlap[phase]).astype(np.float32)

    @property
    def lead(self) -> int:
        return self.n_fft - self.hop_length

    def n_frames(self, length: int) -> int:
        return -(-(length + self.lead) // self.hop_length)

    def forward(self, samples: np.ndarray) -> np.ndarray:
        """The complex spectrum, of shape (channels, frames, bins), of a signal of shape (channels, samples)."""
        length = samples.shape[1]
        padded = np.pad(samples, [(0, 0), (self.lead, self.n_frames(length) * self.hop_length - length)])
        return self._analyse(padded)

    def inverse(self, spectrum: np.ndarray, length: int) -> np.ndarray:
        """The signal whose transform is nearest to `spectrum`."""
        return self._overlap_add(spectrum)[:, self.lead : self.lead + length]

    def project(self, spectrum: np.ndarray) -> np.ndarray:
        """The nearest consistent spectrum: invert `spectrum`, transform the result, and keep the same frames."""
        return self._analyse(self._overlap_add(spectrum))[:, : spectrum.shape[1]]

    def _analyse(self, samples: np.ndarray) -> np.ndarray:
        frames = sliding_window_view(samples, self.n_fft, 1)[:, :: self.hop_length]
        # NumPy stays in float32 only when given a scale factor, so one is applied and taken back.
        return np.fft.rfft(frames * (self.analysis_window * self.n_fft), norm="forward")

    def _overlap_add(self, spectrum: np.ndarray) -> np.ndarray:
        frames = np.fft.irfft(spectrum, self.n_fft)
        frames *= self.synthesis_window
        channels, count = frames.shape[:2]
        hop = self.hop_length
        out = np.zeros((channels, count + self.n_fft // hop + 1, hop), frames.dtype)
        for shift, start in enumerate(range(0, self.n_fft, hop)):
            part = frames[..., start : start + hop]
            out[:, shift : shift + count, : part.shape[2]] += part
        return out.reshape(channels, -1)
