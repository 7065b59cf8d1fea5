"""Scores a model's reconstructions of recordings (Section IV-C-2)."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio import files
from gammabm.audio.dsp.front_end import FLOOR, FrontEnd
from gammabm.audio.evaluation import metrics
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks.reconstruction import SpectralTransform, resynthesise
from gammabm.errors import InputError, OnError
from gammabm.runtime.threads import usable_cpus


@dataclass(frozen=True)
class Trial:
    """A recording and its reconstruction, with the scores that are already known."""

    name: str
    reference: np.ndarray
    output: np.ndarray
    rate: int
    scores: Scores


@dataclass(frozen=True)
class Evaluation:
    files: dict[str, Scores]

    def column(self, metric: str) -> dict[str, float]:
        return {name: scores.values[metric] for name, scores in self.files.items() if metric in scores.values}

    @property
    def means(self) -> dict[str, float]:
        """The mean over files of each metric that scored any file."""
        columns = {metric: list(self.column(metric).values()) for metric in metrics.LABELS}
        return {metric: float(np.mean(column)) for metric, column in columns.items() if column}

    def table(self) -> list[list[str]]:
        """The cells of a table: a header, a row for each file, and the means."""
        means = self.means
        header = ["file", *(metrics.LABELS[metric] for metric in means)]

        def row(name: str, values: dict[str, float]) -> list[str]:
            return [name, *(cell(metric, values.get(metric)) for metric in means)]

        rows = [row(name, scores.values) for name, scores in self.files.items()]
        return [header, *rows, row("mean", means)]

    def remarks(self) -> list[str]:
        lines = []
        for name, scores in self.files.items():
            for metric, why in scores.unscorable.items():
                lines.append(f"{name}: left out of {metrics.LABELS[metric]} ({why})")
            for metric, why in scores.failed.items():
                lines.append(f"{name}: the model failed, which counts as the worst {metrics.LABELS[metric]} ({why})")
        return lines

    def as_dict(self) -> dict[str, Any]:
        rows = []
        for name, scores in self.files.items():
            fields = asdict(scores)
            rows.append({"file": name, **fields.pop("values"), **fields})
        counts = {metric: len(self.column(metric)) for metric in self.means}
        return {"mean": self.means, "n_scored": counts, "files": rows}


def cell(metric: str, value: float | None) -> str:
    return "-" if value is None else format(value, ".4g" if metric.startswith("mse") else ".3f")


def spectral_errors(original: np.ndarray, rebuilt: np.ndarray) -> dict[str, np.ndarray]:
    """For each frame: the terms of Eqs. 40-41, which sum over bins, and the share of negative magnitudes."""
    logs = [np.log(np.maximum(np.abs(x), FLOOR)) for x in (original, rebuilt)]
    return {
        "mse_amp": np.square(original - rebuilt, dtype=np.float64).sum(-1),
        "mse_log": np.square(logs[0] - logs[1], dtype=np.float64).sum(-1),
        "negative": (rebuilt < 0).mean(-1),
    }


def trial(name: str, reference: np.ndarray, rate: int, front_end: FrontEnd, transform: SpectralTransform) -> Trial:
    sound = Sound(rate, len(reference), [reference])
    errors = []

    def record_errors(original: np.ndarray, rebuilt: np.ndarray) -> None:
        errors.append(spectral_errors(original, rebuilt))

    try:
        output = resynthesise(sound, front_end, transform, record_errors).whole()
    except InputError:  # the output is not finite, which is a result and no fault of the file
        worst = dict.fromkeys(("mse_amp", "mse_log"), np.inf)
        failed = dict.fromkeys(worst, "not finite")
        return Trial(name, reference, np.full_like(reference, np.nan), rate, Scores(worst, {}, failed))
    values = {name: float(np.concatenate([e[name] for e in errors], 1).mean()) for name in errors[0]}
    return Trial(name, reference, output, rate, Scores(values))


def trials(
    paths: Iterable[Path], front_end: FrontEnd, transform: SpectralTransform, on_error: OnError
) -> Iterator[Trial]:
    for path in paths:
        try:
            yield trial(str(path), *files.read(path), front_end, transform)
        except InputError as error:
            on_error(error)


def scored(trials: Iterable[Trial], names: Sequence[str] | None = None) -> Iterator[Trial]:
    """Add PESQ and STOI to each trial's scores, on all cores. It uses processes, because PESQ keeps global state."""
    names = metrics.perceptual_metrics() if names is None else tuple(names)
    pool, n_workers = _workers()
    running: deque[tuple[Trial, Future[Scores]]] = deque()

    def finish() -> Trial:
        done, future = running.popleft()
        if isinstance(future.exception(), BrokenExecutor):
            _workers.cache_clear()  # a worker was killed, so the next evaluation needs a new pool
        for part, found in asdict(future.result()).items():
            getattr(done.scores, part).update(found)
        return done

    for item in trials:
        running.append((item, pool.submit(metrics.perceptual, item.reference, item.output, item.rate, names)))
        if len(running) > 2 * n_workers:
            yield finish()
    while running:
        yield finish()


@cache
def _workers() -> tuple[Any, int]:
    """A pool of our own: loky's shared one belongs to joblib, which fails on finding it set up by someone else."""
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    return ProcessPoolExecutor(usable_cpus(), timeout=60, env=one_thread), usable_cpus()


def evaluate(trials: Iterable[Trial], names: Sequence[str] | None = None) -> Evaluation:
    return Evaluation({done.name: done.scores for done in scored(trials, names)})
