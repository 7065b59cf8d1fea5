"""The methods that `benchmarks.tables` compares with. All work on standardised logarithms.

The iterated forest takes many minutes. Set BENCHMARK_CACHE to a folder to keep the slow results between runs.
"""

import os

import joblib
import miceforest
import numpy as np
import pandas as pd
from scipy import special
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.mixture import GaussianMixture

from benchmarks.table_data import Logs, categories, numbers

PEERS = "KNN", "Iterative", "Forest", "miceforest"
cached = joblib.Memory(os.environ.get("BENCHMARK_CACHE"), verbose=0).cache


@cached
def impute(method: str, gaps: pd.DataFrame) -> pd.DataFrame:
    """The completed table. Columns of whole numbers are rounded."""
    x = numbers(gaps, gaps)
    logs = Logs(x)
    kinds = gaps[categories(gaps)].astype("category")
    z, kinds = (
        _by_miceforest(logs.forward(x), kinds)
        if method == "miceforest"
        else _by_sklearn(method, logs.forward(x), kinds)
    )
    found = logs.inverse(z)
    found = np.where((np.nan_to_num(x) % 1 == 0).all(0), found.round(), found)
    return pd.DataFrame(found, columns=gaps.columns.drop(kinds.columns)).join(kinds)[gaps.columns]


def _by_sklearn(method: str, z: np.ndarray, kinds: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """A category is a column of zeros and ones for each of its values, of which the largest wins."""
    imputer = {
        "KNN": KNNImputer(),
        "Iterative": IterativeImputer(random_state=0),
        "Forest": IterativeImputer(ExtraTreesRegressor(100, random_state=0), random_state=0),
    }[method]
    dummies = [pd.get_dummies(column, dtype=float).mask(column.isna(), axis=0) for _, column in kinds.items()]
    blocks = [z, *dummies]
    ends = np.cumsum([block.shape[1] for block in blocks])
    z, *scores = np.split(imputer.fit_transform(np.hstack(blocks)), ends[:-1], 1)
    winners = [block.columns[found.argmax(1)] for block, found in zip(dummies, scores, strict=True)]
    return z, pd.DataFrame(dict(zip(kinds, winners, strict=True)), index=kinds.index)


def _by_miceforest(z: np.ndarray, kinds: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Without mean matching, it gives its best guess in place of a draw."""
    frame = pd.DataFrame(z).join(kinds.set_axis(range(z.shape[1], z.shape[1] + kinds.shape[1]), axis=1))
    filled = three_iterations(frame.rename(columns=str), mean_match_candidates=0)
    return filled.iloc[:, : z.shape[1]].to_numpy(), filled.iloc[:, z.shape[1] :].set_axis(kinds.columns, axis=1)


def three_iterations(gaps: pd.DataFrame, **options: object) -> pd.DataFrame:
    """Of miceforest."""
    kernel = miceforest.ImputationKernel(gaps, random_state=0, **options)
    kernel.mice(3)
    return kernel.complete_data()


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
