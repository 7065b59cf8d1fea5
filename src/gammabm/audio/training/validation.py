"""The same measurements on training rows and on held-out rows, whose difference shows overfitting."""

from dataclasses import dataclass

import numpy as np

from gammabm.inference import likelihood
from gammabm.models.model import Model
from gammabm.models.records import Record

_FLOOR = 1e-4
"""Relative to the RMS of a row. Without it, bands that a codec has emptied would decide the error."""


@dataclass(frozen=True)
class Validation:
    """Rows of magnitudes."""

    training: np.ndarray
    held_out: np.ndarray

    def __call__(self, model: Model) -> dict[str, float]:
        figures = {
            "train_error_db": log_spectral_error(self.training, model.reconstruct(self.training)),
            "validation_error_db": log_spectral_error(self.held_out, model.reconstruct(self.held_out)),
        }
        if model.config.density:
            seen, unseen = (likelihood.unnormalised_log_density(model, x) for x in (self.training, self.held_out))
            figures["free_energy_gap"] = float(seen.mean() - unseen.mean())
        return figures


def log_spectral_error(rows: np.ndarray, rebuilt: np.ndarray) -> float:
    """The log-spectral distance in dB: the RMS over the columns of a row, averaged over the rows."""
    floor = _FLOOR * np.sqrt(np.square(rows).mean(1, keepdims=True))
    decibels = 20 * np.log10(np.maximum(np.abs(rebuilt), floor) / np.maximum(rows, floor))
    return float(np.sqrt(np.square(decibels).mean(1)).mean())


def summary(record: Record) -> str:
    """The two errors of a record in words, or nothing if it has none."""
    if not {"train_error_db", "validation_error_db"} <= record.keys():
        return ""
    words = f"error {record['train_error_db']:.2f} dB in training, {record['validation_error_db']:.2f} dB held out"
    _, _, layer = str(record.get("stage", "")).partition(" ")
    return f"{words}, at {layer}" if layer else words
