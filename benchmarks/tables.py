"""The generative recipe on public tables, with default settings, beside the usual methods."""

import time
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import table_baselines as baselines
from benchmarks.common import main, table
from benchmarks.density import frames_log_density
from benchmarks.table_baselines import Logs, read
from gammabm import GammaRBM, RBMImputer, RBMOutlierDetector

TABLES = (
    *("abalone", "air_quality", "annthyroid", "breast_cancer", "colorado_soil"),
    *("concrete", "hcv_liver", "pageblocks", "spambase", "wholesale"),
)
LABELLED = "annthyroid", "breast_cancer", "hcv_liver", "pageblocks"


def generative(**options: object) -> GammaRBM:
    return GammaRBM(recipe="generative", **options)


def untrained(**options: object) -> GammaRBM:
    """The control: the warps and the whitening, with the RBM left at its start, which is close to one Gaussian."""
    return generative(n_iter=1, learning_rate=1e-9, **options)


def positive_rows(data: Path, name: str) -> np.ndarray:
    """The complete rows without a zero. The column of air_quality that is 90% empty is dropped first."""
    x = read(data, name)[0]
    x = x[:, np.isnan(x).mean(0) < 0.5]
    return x[(x > 0).all(1)]


def mostly_positive(data: Path) -> list[str]:
    return [name for name in TABLES if (read(data, name)[0] == 0).mean() < 0.01]


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def with_mean(rows: Iterator[tuple]) -> Iterator[tuple]:
    seen = []
    for row in rows:
        seen.append(row[1:])
        yield row
    yield "Mean", *np.mean(seen, 0).tolist()


def density(data: Path) -> None:
    def row(name: str) -> tuple:
        x = positive_rows(data, name)
        train, test = np.split(x, [3 * len(x) // 4])
        mixtures, ours = baselines.mixture_densities(train, test), generative().fit(train).score(test)
        best = max(mixtures.values())
        return name, mixtures[1], best, untrained().fit(train).score(test), ours, ours - best

    header = ["Log density, nats a row", "One Gaussian", "Best GMM", "Untrained", "RBM", "RBM less GMM"]
    table(header, with_mean(map(row, mostly_positive(data))))


@cache
def fitted_with_gaps(data: Path, name: str) -> GammaRBM:
    return generative().fit(baselines.with_gaps(read(data, name)[0])[1])


@cache
def imputed(data: Path, name: str) -> tuple[np.ndarray, ...]:
    x, gaps = baselines.with_gaps(read(data, name)[0])
    return x, gaps, *fitted_with_gaps(data, name).impute(gaps, interval=0.9)


def imputation(data: Path) -> None:
    def row(name: str) -> tuple:
        x, gaps, filled, *_ = imputed(data, name)
        others = [baselines.impute(method, gaps)[0] for method in ("KNN", "Iterative", "Forest")]
        logs, scored = Logs(x), np.isnan(gaps) & (x > 0)
        tables = *others, untrained().fit(gaps).impute(gaps), filled
        errors = [rms((logs.forward(found) - logs.forward(x))[scored]) for found in tables]
        return name, *errors, errors[-1] / min(errors[:3])

    header = ["Imputation error", "KNN", "Iterative", "Forest", "Untrained", "RBM", "Ratio to the best"]
    table(header, with_mean(map(row, TABLES)))


def intervals(data: Path) -> None:
    def row(name: str) -> tuple:
        x, gaps, _, low, high = imputed(data, name)
        logs, hidden = Logs(x), np.isnan(gaps) & ~np.isnan(x)
        own = np.broadcast_to(np.diff(logs.forward(np.nanquantile(gaps, [0.05, 0.95], 0)), axis=0), x.shape)
        width = (logs.forward(high) - logs.forward(low))[hidden].mean() / own[hidden].mean()
        return name, ((low <= x) & (x <= high))[hidden].mean(), width

    table(["90% intervals", "Coverage", "Width, over that of the column's quantiles"], with_mean(map(row, TABLES)))


def zeros(data: Path) -> None:
    def row(name: str) -> tuple:
        x, gaps, filled, *_ = imputed(data, name)
        shares = [(rows == 0).mean(0) for rows in (x, fitted_with_gaps(data, name).sample(10_000, random_state=0))]
        found = (filled == 0)[np.isnan(gaps) & (x == 0)].mean()
        logs, forest = Logs(x), baselines.impute("Forest", gaps)[0]
        errors = [rms((logs.forward(rows) - logs.forward(x))[np.isnan(gaps)]) for rows in (forest, filled)]
        return name, *(share.mean() for share in shares), np.abs(shares[0] - shares[1]).mean(), found, *errors

    header = ["Share of zeros", "Data", "Samples", "Mean difference in a column", "Hidden zeros estimated as 0"]
    table([*header, "Forest's error on all hidden cells", "RBM's"], map(row, ("concrete", "spambase")))


def censoring(data: Path) -> None:
    def row(name: str) -> tuple:
        x = positive_rows(data, name)[:2000]
        limits = np.quantile(x, 0.2, 0) * (np.arange(x.shape[1]) % 2 == 0)
        logs, low = Logs(x), x < limits
        censored = np.where(low, 0, x)
        ours = RBMImputer(detection_limits=limits).fit_transform(censored)
        tables = np.where(low, limits / 2**0.5, x), baselines.tobit(censored, limits), ours
        errors = [rms((logs.forward(found) - logs.forward(x))[low]) for found in tables]
        return name, *errors, errors[2] / errors[1], int((ours >= limits)[low].sum())

    header = ["Error in censored cells", "Limit / √2", "Tobit", "RBM", "Ratio to Tobit", "Above the limit"]
    table(header, with_mean(map(row, mostly_positive(data))))


def outliers(data: Path) -> None:
    def row(name: str) -> tuple:
        x, labels = read(data, name)
        x, odd = x[~np.isnan(x).any(1)], labels[~np.isnan(x).any(1)] > 0
        training = ~odd & (np.arange(len(x)) < len(x) // 2)
        train, test, logs = x[training], x[~training], Logs(x[training])
        scores = (
            IsolationForest(random_state=0).fit(train).score_samples(test),
            IsolationForest(random_state=0).fit(logs.forward(train)).score_samples(logs.forward(test)),
            -NearestNeighbors().fit(logs.forward(train)).kneighbors(logs.forward(test))[0].mean(1),
            RBMOutlierDetector().fit(train).score_samples(test),
        )
        return name, *(roc_auc_score(odd[~training], -score) for score in scores)

    header = ["Outlier AUC", "Isolation forest", "The same on logarithms", "Nearest neighbours", "RBM"]
    table(header, with_mean(map(row, LABELLED)))


def false_alarms(data: Path) -> None:
    def row(name: str) -> tuple:
        x, labels = read(data, name)
        x = x[labels == 0] if name in LABELLED else x
        return name, (RBMOutlierDetector(contamination=0.05).fit(x[:150]).predict(x[150:1150]) < 0).mean()

    table(["After 150 rows", "Normal rows flagged at 0.05"], with_mean(map(row, TABLES)))


def speed(data: Path) -> None:
    x, start = read(data, "air_quality")[0], time.perf_counter()
    RBMImputer().fit_transform(x)
    ours, forest = time.perf_counter() - start, baselines.impute("Forest", x)[1]
    table(["`fit_transform` of air_quality", "Forest", "RBM", "Ratio"], [("Seconds", forest, ours, forest / ours)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = speed, density, imputation, intervals, zeros, censoring, outliers, false_alarms, frames_log_density
    main(__doc__, {part.__name__: part for part in parts})
