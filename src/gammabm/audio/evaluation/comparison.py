"""Several models on the same recordings, compared file by file."""

from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np

from gammabm.audio.evaluation import metrics
from gammabm.audio.evaluation.intervals import mean_and_margin
from gammabm.audio.evaluation.trials import Evaluation, cell


@dataclass(frozen=True)
class Difference:
    """The mean of a model's scores less those of the first model, over the files that both have a score for."""

    model: str
    metric: str
    n_files: int
    mean: float
    low: float
    """With `high`, Student's paired 95% interval. It is NaN for one file, or if a score is infinite."""
    high: float
    better: str | None
    """The model that the interval shows to be better, if it excludes 0."""


@dataclass(frozen=True)
class Comparison:
    models: dict[str, Evaluation]
    """By name. The first is the baseline."""
    same_spectrogram: bool = True
    """Otherwise the mean squared errors have different scales, and their differences are left out."""

    @property
    def letters(self) -> dict[str, str]:
        """Short labels, which keep the tables narrow."""
        return {name: ascii_uppercase[i % 26] * (1 + i // 26) for i, name in enumerate(self.models)}

    @property
    def scored_metrics(self) -> list[str]:
        """Those that scored any file, but the share of negative magnitudes only if some model has any."""
        means = [found.means for found in self.models.values()]
        return [m for m in metrics.LABELS if any(own.get(m) if m == "negative" else m in own for own in means)]

    def differences(self) -> list[Difference]:
        baseline, *others = self.models
        found = []
        for name in others:
            for metric in (m for m in self.scored_metrics if self.same_spectrogram or not m.startswith("mse")):
                old, new = self.models[baseline].column(metric), self.models[name].column(metric)
                changes = np.array([new[file] - old[file] for file in old if file in new])
                if len(changes):
                    mean, margin = mean_and_margin(changes)
                    low, high = mean - margin, mean + margin
                    gained = (mean > 0) == (metric in metrics.HIGHER_IS_BETTER)
                    better = (name if gained else baseline) if low > 0 or high < 0 else None
                    found.append(Difference(name, metric, len(changes), mean, low, high, better))
        return found

    def table(self) -> list[list[str]]:
        """As text: a row for each file and one of means, with the models side by side under each metric."""
        columns = [
            [f"{metrics.SHORT_LABELS[metric]} {self.letters[name]}"]
            + [cell(metric, value) for value in map(found.column(metric).get, self._files)]
            + [cell(metric, found.means.get(metric))]
            for metric in self.scored_metrics
            for name, found in self.models.items()
        ]
        return [list(row) for row in zip(["file", *self._files, "mean"], *columns, strict=True)]

    def difference_table(self) -> list[list[str]]:
        letters, rows = self.letters, [["difference", "mean", "95% interval", "files", "better"]]
        for d in self.differences():
            interval = f"{d.low:+.3g} to {d.high:+.3g}" if np.isfinite(d.low) else "-"
            verdict = letters[d.better] if d.better else "unclear" if d.mean else "equal"
            label = f"{metrics.LABELS[d.metric]}, {letters[d.model]} - A"
            rows.append([label, f"{d.mean:+.3g}", interval, str(d.n_files), verdict])
        return rows

    def remarks(self) -> list[str]:
        """A remark that holds for every model is given once."""
        own = {name: found.remarks() for name, found in self.models.items()}
        common = set.intersection(*map(set, own.values()))
        lines = (r if r in common else f"{self.letters[name]}: {r}" for name, remarks in own.items() for r in remarks)
        return list(dict.fromkeys(lines))

    def as_dict(self) -> dict[str, Any]:
        return {
            "models": [{"model": name} | found.as_dict() for name, found in self.models.items()],
            "baseline": next(iter(self.models)),
            "differences": [vars(difference) for difference in self.differences()],
        }

    def worst(self, count: int) -> tuple[str, list[str]]:
        """The metric that ranks the files, and the files on which any model does worst by it.

        The metric is the first of PESQ and STOI that scored any file, or else MSE_log.
        """
        metric = next(name for name in (*metrics.HIGHER_IS_BETTER, "mse_log") if name in self.scored_metrics)
        sign = 1 if metric in metrics.HIGHER_IS_BETTER else -1
        columns = [found.column(metric) for found in self.models.values()]
        lowest = {file: min((sign * c[file] for c in columns if file in c), default=np.inf) for file in self._files}
        return metric, sorted(lowest, key=lowest.__getitem__)[:count]

    @property
    def _files(self) -> list[str]:
        return list(dict.fromkeys(file for found in self.models.values() for file in found.files))
