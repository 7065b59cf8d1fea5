"""The tables, and the methods that `benchmarks.tables` compares with. All work on standardised logarithms.

The iterated forest takes many minutes. Set BENCHMARK_CACHE to a folder to keep the slow results between runs.
"""

import os
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import special
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.mixture import GaussianMixture

cached = joblib.Memory(os.environ.get("BENCHMARK_CACHE"), verbose=0).cache


def read(data: Path, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows of a table in a fixed random order, and their labels."""
    frame = pd.read_csv(data / "tables" / f"{name}.csv").sample(frac=1, random_state=0)
    labels = frame.pop("label").to_numpy() if "label" in frame else None
    return frame.to_numpy(float), labels


def with_gaps(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At most 2,000 rows and 60,000 cells, which the forest can manage, and the same with a fifth hidden."""
    x = x[: min(2000, 60_000 // x.shape[1])]
    return x, np.where(np.random.default_rng(0).random(x.shape) < 0.2, np.nan, x)


class Logs:
    """Standardised logarithms, with a zero read as half the column's smallest positive value."""

    def __init__(self, x: np.ndarray) -> None:
        self.floor = np.where(x > 0, x, np.inf).min(0) / 2
        logs = np.log(np.maximum(x, self.floor))
        self.mean, self.std = np.nanmean(logs, 0), np.nanstd(logs, 0)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return (np.log(np.maximum(x, self.floor)) - self.mean) / self.std

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return np.exp(z * self.std + self.mean)


@cached
def impute(method: str, gaps: np.ndarray) -> tuple[np.ndarray, float]:
    """The completed table, and the seconds that it took."""
    imputer = {
        "KNN": KNNImputer(),
        "Iterative": IterativeImputer(random_state=0),
        "Forest": IterativeImputer(ExtraTreesRegressor(100, random_state=0), random_state=0),
    }[method]
    logs, start = Logs(gaps), time.perf_counter()
    return logs.inverse(imputer.fit_transform(logs.forward(gaps))), time.perf_counter() - start


@cached
def mixture_densities(train: np.ndarray, test: np.ndarray) -> dict[int, float]:
    """The mean log density of the test rows, in their own units, for each number of full-covariance components."""
    logs = Logs(train)
    jacobian = -np.log(test * logs.std).sum(1).mean()
    return {
        count: GaussianMixture(count, n_init=2, random_state=0).fit(logs.forward(train)).score(logs.forward(test))
        + jacobian
        for count in (1, 2, 3, 4, 6, 8, 12, 16)
    }


@cached
def tobit(x: np.ndarray, limits: np.ndarray, n_sweeps: int = 400) -> np.ndarray:
    """Values below their limits under one Gaussian on the logarithms, by stochastic EM with Gibbs sampling."""
    rng, low = np.random.default_rng(0), x < limits
    z, total = np.log(np.where(low, limits / 2**0.5, x)), np.zeros(x.shape)
    for sweep in range(n_sweeps):
        mean, covariance = z.mean(0), np.cov(z.T)
        precision = np.linalg.inv(covariance + 1e-6 * np.diag(covariance.diagonal()))
        for column in np.flatnonzero(low.any(0)):
            rows, std = low[:, column], precision[column, column] ** -0.5
            centre = z[rows, column] - (z[rows] - mean) @ precision[column] * std**2
            log_share = special.log_ndtr((np.log(limits[column]) - centre) / std) + np.log(rng.random(rows.sum()))
            z[rows, column] = centre + std * special.ndtri_exp(log_share)
        total += z * (sweep >= n_sweeps // 2)
    return np.exp(total / (n_sweeps - n_sweeps // 2))
