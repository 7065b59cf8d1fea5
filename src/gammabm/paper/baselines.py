"""Baselines that are not trained by gradient: PCA of log magnitudes, and the WORLD vocoder."""

import importlib.util
import warnings
from dataclasses import dataclass

import numpy as np

from gammabm.training.rows import Rows, in_order

WORLD_HINT = "WORLD is left out: to get it, install gammabm with its world extra (pip install '.[world]')"


@dataclass(frozen=True)
class LogPCA:
    mean: np.ndarray
    axes: np.ndarray
    """The principal axes, of shape (columns, components), with the strongest first."""

    @classmethod
    def fit(cls, rows: Rows, n_components: int) -> "LogPCA":
        total, products = 0.0, 0.0
        for block in in_order(rows):
            logs = np.log(block, dtype=np.float64)
            total = total + logs.sum(0)
            products = products + logs.T @ logs
        mean = np.asarray(total) / rows.shape[0]
        covariance = products / rows.shape[0] - np.outer(mean, mean)
        _, axes = np.linalg.eigh(covariance)
        return cls(mean, axes[:, ::-1][:, :n_components])

    def encode(self, rows: np.ndarray) -> np.ndarray:
        return (np.log(rows) - self.mean) @ self.axes

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return np.exp(codes @ self.axes.T + self.mean).astype(np.float32)

    def reconstruct(self, rows: np.ndarray) -> np.ndarray:
        return self.decode(self.encode(rows))


def has_world() -> bool:
    return importlib.util.find_spec("pyworld") is not None


def world(samples: np.ndarray, rate: int) -> np.ndarray:
    """Analyse and synthesise each channel of (channels, samples) with WORLD, which uses no original phase."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources")
        import pyworld

    out = np.zeros_like(samples)
    for channel, target in zip(samples, out, strict=True):
        features = pyworld.wav2world(channel.astype(np.float64), rate)
        rebuilt = pyworld.synthesize(*features, rate)
        target[: len(rebuilt)] = rebuilt[: len(target)]
    return out
