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
    """`low` and `high` bound Student's paired 95% interval. They are NaN for one file, or if a score is infinite."""
    high: float
    better: str | None
    """The model that the interval shows to be better, if it excludes 0."""


@dataclass(frozen=True)
class Comparison:
    models: dict[str, Evaluation]
    """The evaluation of each model, by name. The first is the baseline."""
    same_spectrogram: bool = True
    """If this is false, the mean squared errors have different scales, and their differences are left out."""

    @property
    def letters(self) -> dict[str, str]:
        """Short labels, which keep the tables narrow."""
        return {name: ascii_uppercase[i % 26] * (1 + i // 26) for i, name in enumerate(self.models)}

    @property
    def scored_metrics(self) -> list[str]:
        """The metrics that scored any file. The share of negative magnitudes is left out if no model has any."""
        all_means = [found.means for found in self.models.values()]

        def is_scored(metric: str) -> bool:
            if metric == "negative":
                return any(means.get(metric) for means in all_means)
            return any(metric in means for means in all_means)

        return [metric for metric in metrics.LABELS if is_scored(metric)]

    def differences(self) -> list[Difference]:
        baseline, *others = self.models
        comparable = [m for m in self.scored_metrics if self.same_spectrogram or not m.startswith("mse")]
        found = []
        for name in others:
            for metric in comparable:
                old, new = self.models[baseline].column(metric), self.models[name].column(metric)
                changes = np.array([new[file] - old[file] for file in old if file in new])
                if not len(changes):
                    continue
                mean, margin = mean_and_margin(changes)
                low, high = mean - margin, mean + margin
                better = None
                if low > 0 or high < 0:
                    gained = (mean > 0) == (metric in metrics.HIGHER_IS_BETTER)
                    better = name if gained else baseline
                found.append(Difference(name, metric, len(changes), mean, low, high, better))
        return found

    def table(self) -> list[list[str]]:
        """The cells of a table with a row for each file and one of means. Each metric has a column for each model."""
        files = self._files
        columns = [["file", *files, "mean"]]
        for metric in self.scored_metrics:
            for name, found in self.models.items():
                heading = f"{metrics.SHORT_LABELS[metric]} {self.letters[name]}"
                scores = found.column(metric)
                cells = [cell(metric, scores.get(file)) for file in files]
                columns.append([heading, *cells, cell(metric, found.means.get(metric))])
        return [list(row) for row in zip(*columns, strict=True)]

    def difference_table(self) -> list[list[str]]:
        letters = self.letters
        rows = [["difference", "mean", "95% interval", "files", "better"]]
        for d in self.differences():
            interval = f"{d.low:+.3g} to {d.high:+.3g}" if np.isfinite(d.low) else "-"
            if d.better:
                verdict = letters[d.better]
            elif d.mean:
                verdict = "unclear"
            else:
                verdict = "equal"
            label = f"{metrics.LABELS[d.metric]}, {letters[d.model]} - A"
            rows.append([label, f"{d.mean:+.3g}", interval, str(d.n_files), verdict])
        return rows

    def remarks(self) -> list[str]:
        """A remark that holds for every model is given once."""
        own = {name: found.remarks() for name, found in self.models.items()}
        common = set.intersection(*map(set, own.values()))
        lines = []
        for name, remarks in own.items():
            for remark in remarks:
                lines.append(remark if remark in common else f"{self.letters[name]}: {remark}")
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
        lowest = {}
        for file in self._files:
            scores = [sign * column[file] for column in columns if file in column]
            lowest[file] = min(scores, default=np.inf)
        return metric, sorted(lowest, key=lowest.__getitem__)[:count]

    @property
    def _files(self) -> list[str]:
        return list(dict.fromkeys(file for found in self.models.values() for file in found.files))
