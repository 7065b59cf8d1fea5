"""The generative recipe on public tables, with default settings, beside the usual methods."""

import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks import table_baselines as baselines
from benchmarks import table_data
from benchmarks.common import main, seconds, table
from benchmarks.density import frames_log_density
from benchmarks.table_data import LABELLED, TABLES, Logs, categories, numbers, read, rms
from gammabm import GammaRBM, RBMImputer, RBMOutlierDetector

POSITIVE = (
    *("abalone", "air_quality", "annthyroid", "breast_cancer", "colorado_soil", "hcv_liver", "pageblocks"),
    *("wholesale", "la_paloma"),
)
"""The tables that hold few zeros, no categories, and more rows than columns."""


class Untrained(RBMImputer):
    """The control: the warps and the whitening, with the RBM left at its start, which is close to one Gaussian."""

    def _new_rbm(self, limits: np.ndarray | None) -> GammaRBM:
        return super()._new_rbm(limits).set_params(n_iter=1, learning_rate=1e-9)


def positive_rows(data: Path, name: str) -> np.ndarray:
    """The complete rows without a zero. The column of air_quality that is 90% empty is dropped first."""
    x = read(data, name)[0].to_numpy(float)
    x = x[:, np.isnan(x).mean(0) < 0.5]
    return x[(x > 0).all(1)]


def with_mean(rows: Iterator[tuple]) -> Iterator[tuple]:
    seen = []
    for row in rows:
        seen.append(row[1:])
        yield row
    yield "Mean", *np.mean(seen, 0).tolist()


@cache
def imputed(data: Path, name: str) -> tuple[pd.DataFrame, pd.DataFrame, RBMImputer, pd.DataFrame]:
    truth, gaps = table_data.with_gaps(read(data, name)[0])
    imputer = RBMImputer().fit(gaps)
    return truth, gaps, imputer, imputer.transform(gaps)


def imputation(data: Path) -> None:
    def row(name: str) -> tuple:
        truth, gaps, imputer, filled = imputed(data, name)
        others = [baselines.impute(method, gaps) for method in baselines.PEERS]
        errors = [table_data.error(truth, gaps, found) for found in (*others, Untrained().fit_transform(gaps), filled)]
        x, given, low, high = (numbers(frame, truth) for frame in (truth, gaps, *imputer.intervals(gaps)))
        coverage = ((low <= x) & (x <= high))[np.isnan(given) & ~np.isnan(x)].mean()
        return name, *errors, errors[-1] / min(errors[: len(others)]), coverage

    header = ["Imputation error", *baselines.PEERS, "Untrained", "RBM", "RBM ÷ best peer", "Coverage"]
    table(header, with_mean(map(row, TABLES)))


def filled_categories(data: Path) -> None:
    def row(name: str) -> tuple:
        truth, gaps, _, filled = imputed(data, name)
        tables = gaps.fillna(gaps.mode().iloc[0]), baselines.impute("miceforest", gaps), filled
        return name, *(table_data.accuracy(truth, gaps, found) for found in tables)

    mixed = [name for name in TABLES if categories(read(data, name)[0])]
    table(["Accuracy", "Most common value", "miceforest", "RBM"], with_mean(map(row, mixed)))


def zeros(data: Path) -> None:
    def row(name: str) -> tuple:
        truth, gaps, _, filled = imputed(data, name)
        x, hidden = truth.to_numpy(float), gaps.isna().to_numpy()
        logs = Logs(x)
        tables = baselines.impute("Forest", gaps).to_numpy(float), filled.to_numpy(float)
        errors = [rms((logs.forward(found) - logs.forward(x))[hidden]) for found in tables]
        return name, (x == 0).mean(), (tables[1] == 0)[hidden & (x == 0)].mean(), *errors

    header = ["Table", "Zeros", "Hidden zeros estimated as 0", "Forest's error on all hidden cells", "RBM's"]
    table(header, map(row, ("concrete", "spambase")))


def censoring(data: Path) -> None:
    def row(name: str) -> tuple:
        x = positive_rows(data, name)[:2000]
        limits = np.quantile(x, 0.2, 0) * (np.arange(x.shape[1]) % 2 == 0)
        logs, low = Logs(x), x < limits
        censored = np.where(low, 0, x)
        ours = RBMImputer(detection_limits=limits).fit_transform(censored)
        tables = np.where(low, limits / 2**0.5, x), baselines.tobit(censored, limits), ours
        errors = [rms((logs.forward(found) - logs.forward(x))[low]) for found in tables]
        return name, *errors, errors[2] / errors[1]

    table(["Error in censored cells", "Limit / √2", "Tobit", "RBM", "RBM ÷ Tobit"], with_mean(map(row, POSITIVE)))


def pooling(data: Path, n_tables: int = 100, n_draws: int = 20) -> None:
    """Log-normal tables of 200 × 5. The outcome has the slope 0.6 on the censored predictor, and 0.3 on another."""

    def regress(x: np.ndarray) -> tuple[float, float]:
        design = np.c_[np.log(x[:, :2]), np.ones(len(x))]
        slopes, (squares,), *_ = np.linalg.lstsq(design, np.log(x[:, -1]))
        return slopes[0], squares / (len(x) - 3) * np.linalg.inv(design.T @ design)[0, 0]

    def one(share: float, seed: int) -> tuple[float, ...]:
        rng = np.random.default_rng([seed, round(100 * share)])
        z = rng.multivariate_normal(np.zeros(4), 0.4 + 0.6 * np.eye(4), 200)
        x = np.exp(np.c_[z, 0.6 * z[:, 0] + 0.3 * z[:, 1] + rng.normal(0, 0.7, len(z))])
        limits = np.r_[np.exp(stats.norm.ppf(share)), np.zeros(4)]
        censored = np.where(x < limits, 0, x)
        draws = RBMImputer(detection_limits=limits).fit(censored).sample_missing(censored, n_draws)
        slopes, variances = np.transpose([regress(draw) for draw in draws])
        between = (1 + 1 / n_draws) * slopes.var(ddof=1)
        total = variances.mean() + between
        reach = stats.t.ppf(0.975, (n_draws - 1) * (total / between) ** 2) * total**0.5
        halved = np.where(x < limits, limits / 2, x)
        whole, variance = regress(x)
        is_covered = abs(whole - 0.6) < stats.t.ppf(0.975, len(x) - 3) * variance**0.5
        return whole, is_covered, regress(halved)[0], slopes.mean(), abs(slopes.mean() - 0.6) < reach

    rows = (
        (f"{share:.0%}", *np.mean([one(share, s) for s in range(n_tables)], 0).tolist()) for share in (0.2, 0.4, 0.6)
    )
    table(["Censored", "Slope without censoring", "Its coverage", "Half the limit", "Pooled", "Its coverage"], rows)


def density(data: Path) -> None:
    def row(name: str) -> tuple:
        x = positive_rows(data, name)
        train, test = np.split(x, [3 * len(x) // 4])
        mixtures = baselines.mixture_densities(train, test)
        options = {"n_iter": 1, "learning_rate": 1e-9}, {}
        untrained, ours = (GammaRBM(recipe="generative", **own).fit(train).score(test) for own in options)
        best = max(mixtures.values())
        return name, mixtures[1], best, untrained, ours, ours - best

    header = ["Log density, nats per row", "One Gaussian", "Best GMM", "Untrained", "RBM", "RBM minus GMM"]
    table(header, with_mean(map(row, POSITIVE[:-1])))


def outliers(data: Path) -> None:
    def row(name: str) -> tuple:
        frame, labels = read(data, name)
        is_complete = frame.notna().all(axis=1).to_numpy()
        x, odd = frame.to_numpy(float)[is_complete], labels[is_complete] > 0
        training = ~odd & (np.arange(len(x)) < len(x) // 2)
        train, test, logs = x[training], x[~training], Logs(x[training])
        scores = (
            IsolationForest(random_state=0).fit(train).score_samples(test),
            IsolationForest(random_state=0).fit(logs.forward(train)).score_samples(logs.forward(test)),
            -NearestNeighbors().fit(logs.forward(train)).kneighbors(logs.forward(test))[0].mean(1),
            RBMOutlierDetector().fit(train).score_samples(test),
        )
        return name, *(roc_auc_score(odd[~training], -score) for score in scores)

    header = ["Outlier AUC", "Isolation forest", "Isolation forest on logarithms", "Nearest neighbours", "RBM"]
    table(header, with_mean(map(row, LABELLED)))


def false_alarms(data: Path) -> None:
    """Each seed draws 150 normal rows to fit, and up to 300 others to test. A table needs 200 normal rows for that."""

    def normal_rows(name: str) -> pd.DataFrame:
        frame, labels = read(data, name)
        return frame[labels == 0] if name in LABELLED else frame

    def share(frame: pd.DataFrame, seed: int) -> float:
        rows = frame.sample(frac=1, random_state=seed)
        return (RBMOutlierDetector(random_state=seed).fit(rows[:150]).predict(rows[150:450]) < 0).mean()

    frames = {name: frame for name in TABLES if len(frame := normal_rows(name)) >= 200}
    rows = ((name, np.mean([share(frame, seed) for seed in range(10)])) for name, frame in frames.items())
    table(["Table", "Normal new rows flagged"], with_mean(rows))


def speed(data: Path) -> None:
    def row(n_rows: int, n_columns: int) -> tuple:
        _, gaps = table_data.simulated(n_rows, n_columns)
        first, second = (seconds(lambda: RBMImputer().fit_transform(gaps)) for _ in range(2))
        peer = seconds(lambda: baselines.three_iterations(gaps))
        return f"{n_rows:,} × {n_columns}", peer, first, second, peer / second

    header = ["Seconds", "miceforest", "RBM, first fit", "RBM, second fit", "miceforest ÷ second fit"]
    table(header, [row(19_000, 7), row(1000, 40)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = speed, imputation, filled_categories, zeros, censoring, pooling, density, outliers, false_alarms
    main(__doc__, {part.__name__: part for part in (*parts, frames_log_density)})
