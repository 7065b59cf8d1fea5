"""How far each frame is from the normal sound that it most resembles."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jax.tree_util import register_dataclass

from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import novelty

_N_PROTOTYPES = 64
"""From 32 to 256 did about equally well on machines in noise, and 8 did worse."""
_FITTED_FRAMES = 2**14
_LOW_QUANTILE = 0.01
"""A surprise of 0 belongs to this quantile of the free energy in training."""
_LEAST_SURPRISE = 0.01
"""Thresholds are set on logarithms, so a surprise must be positive."""
_LEAST_UNIT = 1e-3


@register_dataclass
@dataclass(frozen=True)
class Prototypes:
    """Typical log spectra of normal sound, each with the median free energy of the frames that are nearest to it.

    The free energy differs between the states of a machine by more than a fault adds to it, so a frame is compared
    only with its own kind.
    """

    spectra: Any
    energies: Any
    energy_unit: Any
    distance_unit: Any
    """The RMS distance of a frame of training from its prototype."""

    @classmethod
    def fit(cls, monitor: SpectralModel, rows: np.ndarray) -> Self:
        from sklearn.cluster import KMeans

        rows = rows[:: -(-len(rows) // _FITTED_FRAMES)]
        logs = _log_spectra(monitor, rows)
        with warnings.catch_warnings(action="ignore"):  # a perfectly steady sound has fewer distinct frames
            clusters = KMeans(min(_N_PROTOTYPES, len(rows)), n_init=1, random_state=0).fit(logs.astype(float))
        used, nearest = np.unique(clusters.labels_, return_inverse=True)
        energies = novelty.energies(monitor.model, monitor.front_end, rows)
        medians = np.array([np.median(energies[nearest == index]) for index in range(len(used))])
        energy_unit = -np.quantile(energies - medians[nearest], _LOW_QUANTILE)
        distance_unit = np.sqrt(clusters.inertia_ / len(logs))
        units = np.maximum([energy_unit, distance_unit], _LEAST_UNIT)
        return cls(*(np.asarray(part, np.float32) for part in (clusters.cluster_centers_[used], medians, *units)))

    @classmethod
    def template(cls, count: int, n_columns: int) -> Self:
        return cls(np.empty((count, n_columns)), np.empty(count), np.empty(()), np.empty(()))

    def deviations(self, monitor: SpectralModel, rows: np.ndarray) -> np.ndarray:
        """For each row, its surprise, followed by the difference of its log spectrum from the nearest prototype."""
        flat = rows.reshape(-1, rows.shape[-1])
        logs = _log_spectra(monitor, flat)
        nearest = (np.square(self.spectra).sum(1) - 2 * logs @ self.spectra.T).argmin(1)
        excess = novelty.energies(monitor.model, monitor.front_end, flat) - self.energies[nearest]
        surprise = np.maximum(1 + excess / self.energy_unit, _LEAST_SURPRISE)
        differences = (logs - self.spectra[nearest]) / self.distance_unit
        return np.column_stack([surprise, differences]).reshape(*rows.shape[:-1], -1)


def steadiness(mean_deviations: np.ndarray) -> np.ndarray:
    """The measure of a steady change, from the mean `deviations` of some frames.

    It adds the square of their mean difference to their mean surprise. Noise averages out of that difference, so it
    shows a change that is too faint for any single frame.
    """
    return mean_deviations[..., 0] + np.square(mean_deviations[..., 1:]).sum(-1)


def _log_spectra(monitor: SpectralModel, rows: np.ndarray) -> np.ndarray:
    return np.log(novelty.without_top(monitor.model.mean_row(), monitor.front_end, rows))
