"""The public tables, the gaps that are made in them, and the scale on which errors are measured."""

from pathlib import Path

import numpy as np
import pandas as pd

DEVELOPED_ON = (
    *("abalone", "air_quality", "annthyroid", "breast_cancer", "colorado_soil", "concrete", "hcv_liver"),
    *("pageblocks", "spambase", "wholesale", "forest_fires", "gcms_metabolites", "glass", "la_paloma", "pbc"),
    "shuttle",
)
HELD_BACK = "breastw", "heron_lead", "meat_spectra", "penguins", "pima"
"""No default was chosen on these."""
TABLES = DEVELOPED_ON + HELD_BACK
LABELLED = "annthyroid", "breast_cancer", "hcv_liver", "pageblocks", "glass", "shuttle", "breastw", "pima"
_NOT_MEASURED = "id", "Sample Number", "Individual ID", "Date Egg", "Comments", "Region", "Stage"
"""Identifiers, dates, free text and constants, which the peers cannot take."""


def read(data: Path, name: str) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The rows of a table in a fixed random order, and their labels. A non-detect of la_paloma is a gap."""
    (path,) = data.glob(f"*tables/{name}.csv")
    frame = pd.read_csv(path).sample(frac=1, random_state=0).reset_index(drop=True)
    labels = frame.pop("label").to_numpy() if "label" in frame else None
    frame = frame[[column for column in frame if column not in _NOT_MEASURED and not column.endswith("Cen")]]
    return frame.replace(0, np.nan) if name == "la_paloma" else frame, labels


def with_gaps(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """At most 2,000 rows and 60,000 cells, which the forest can manage, and the same with a fifth hidden."""
    frame = frame[: min(2000, 60_000 // frame.shape[1])]
    return frame, frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)


def categories(frame: pd.DataFrame) -> list[str]:
    """The columns of text, and those with two values."""
    return [name for name, column in frame.items() if column.dtype.kind not in "fi" or column.nunique() == 2]


def numbers(frame: pd.DataFrame, like: pd.DataFrame) -> np.ndarray:
    """The columns of `frame` that are not categories in `like`."""
    return frame.drop(columns=categories(like)).to_numpy(float)


class Logs:
    """Standardised logarithms, with a zero read as half the column's smallest positive value.

    A column with negative values is only standardised.
    """

    def __init__(self, x: np.ndarray) -> None:
        self.signed = (x < 0).any(0)
        self.floor = np.where(x > 0, x, np.inf).min(0, initial=1e300) / 2
        links = self._link(x)
        self.mean, self.std = np.nanmean(links, 0), np.nanstd(links, 0)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return (self._link(x) - self.mean) / self.std

    def inverse(self, z: np.ndarray) -> np.ndarray:
        links = z * self.std + self.mean
        return np.where(self.signed, links, np.exp(np.where(self.signed, 0, links)))

    def _link(self, x: np.ndarray) -> np.ndarray:
        return np.where(self.signed, x, np.log(np.maximum(x, self.floor)))


def error(truth: pd.DataFrame, gaps: pd.DataFrame, filled: pd.DataFrame) -> float:
    """The RMS error of the hidden numbers on the scale of `Logs`. Zeros, which have no logarithm, are left out."""
    x, given, found = (numbers(frame, truth) for frame in (truth, gaps, filled))
    logs = Logs(x)
    scored = np.isnan(given) & ~np.isnan(x) & ((x > 0) | logs.signed)
    return rms((logs.forward(found) - logs.forward(x))[scored])


def accuracy(truth: pd.DataFrame, gaps: pd.DataFrame, filled: pd.DataFrame) -> float:
    """The share of the hidden categories that were filled correctly."""
    true, given, found = (frame[categories(truth)].to_numpy(object) for frame in (truth, gaps, filled))
    return float((true == found)[pd.isna(given) & ~pd.isna(true)].mean())


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def simulated(n_rows: int, n_columns: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Skewed columns that depend on three factors and three clusters, and the same with 15% hidden."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 3))
    linear, curved, centres = rng.normal(size=(3, 3, n_columns))
    logs = factors @ linear + np.tanh(2 * factors) @ curved / 2 + centres[rng.integers(3, size=n_rows)]
    frame = pd.DataFrame(np.exp(0.4 * logs + rng.normal(0, 0.2, logs.shape))).rename(columns=str)
    return frame, frame.mask(rng.random(frame.shape) < 0.15)
