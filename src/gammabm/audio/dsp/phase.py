"""Finds a phase for magnitudes that have none."""

import numpy as np

from gammabm.audio.dsp.stft import Stft

N_ITERATIONS = 4
"""The number of Griffin-Lim iterations. A model's magnitudes are not those of any signal, so more iterations, or
momentum, would fit their errors."""


def phasor(angle: np.ndarray) -> np.ndarray:
    out = np.empty(angle.shape, np.complex64)
    out.real, out.imag = np.cos(angle), np.sin(angle)
    return out


def recover(magnitudes: np.ndarray, stft: Stft, settled: np.ndarray | None = None) -> np.ndarray:
    """A spectrum with these magnitudes, (channels, frames, bins), that is close to that of some signal.

    It starts from the integrated phase gradient and goes on with Griffin-Lim. The first frames are held at
    `settled`, so that a block joins the one before it.
    """
    if settled is None:
        settled = np.empty((len(magnitudes), 0, magnitudes.shape[2]), np.complex64)
    spectrum = magnitudes * phasor(_integrate(magnitudes, stft, np.angle(settled)))
    for _ in range(N_ITERATIONS):
        spectrum = stft.project(spectrum)
        spectrum *= magnitudes / (np.abs(spectrum) + np.float32(1e-20))
        spectrum[:, : settled.shape[1]] = settled
    return spectrum


def _integrate(magnitudes: np.ndarray, stft: Stft, known: np.ndarray) -> np.ndarray:
    """Estimate the phase by integrating its gradient, starting from the `known` phase of the first frames.

    Under a Gaussian window, the gradient of the log magnitude gives that of the phase (Průša, Balazs and
    Søndergaard, 2017). Each spectral peak advances its phase in time, and the bins on its slopes follow it.
    """
    n_fft, hop = stft.n_fft, stft.hop_length
    n_bins = magnitudes.shape[2]
    bins = np.arange(n_bins)
    # The width λ of the Gaussian exp(-π t² / λ) that has the same area as the window.
    width = float(stft.analysis_window.sum()) ** 2
    logs = np.log(np.maximum(magnitudes, 1e-6 * magnitudes.max() + 1e-30))
    padded = np.pad(logs, [(0, 0), (1, 1), (1, 1)], "edge")
    bin_below, bin_above = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    frame_before, frame_after = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
    by_time = hop * (n_fft / width * (bin_above - bin_below) / 2 + 2 * np.pi * bins / n_fft)
    by_bin = -width / (hop * n_fft) * (frame_after - frame_before) / 2 - np.pi
    along_bins = np.cumsum(by_bin, -1, np.float64) - by_bin / 2
    # A bin belongs to the peak that it reaches by climbing.
    rises_right, rises_left = bin_above > logs, bin_below > logs
    right = np.minimum.accumulate(np.where(rises_right, n_bins, bins)[..., ::-1], -1)[..., ::-1]
    left = np.maximum.accumulate(np.where(rises_left, -1, bins), -1)
    peak = np.where(rises_right, right, left)
    advance = (by_time + np.roll(by_time, 1, 1)) / 2
    phase = along_bins + np.take_along_axis(advance - along_bins, peak, -1)
    phase[:, : known.shape[1]] = known
    channels = np.arange(len(phase))[:, None]
    for frame in range(max(1, known.shape[1]), phase.shape[1]):
        phase[:, frame] += phase[channels, frame - 1, peak[:, frame]]
    return (phase % (2 * np.pi)).astype(np.float32)
