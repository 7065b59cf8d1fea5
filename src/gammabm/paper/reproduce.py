"""Runs the paper's experiments and gathers their numbers under the paper's labels."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio.io import writing
from gammabm.audio.io.sound import Sound
from gammabm.audio.tasks.training import OnProgress
from gammabm.errors import InputError
from gammabm.paper import claims, experiments, report
from gammabm.paper.design import Design
from gammabm.paper.experiments import PARAMETERS, Entry, Part
from gammabm.paper.lab import RATE, Lab, Result, Spec, Split
from gammabm.paper.ratings import Ratings
from gammabm.storage.atomic import write_text

N_LISTENING_FILES = 10


def select(design: Design, labels: Sequence[str]) -> list[Part]:
    """The parts with these labels, however spaced or capitalised; all if there are none."""
    known = {_plain(part.label): part for part in experiments.parts(design)}
    for label in labels:
        if _plain(label) not in known:
            raise InputError(f"there is no {label!r}; choose from {', '.join(p.label for p in known.values())}")
    return [part for key, part in known.items() if not labels or key in map(_plain, labels)]


def reproduce(
    splits: dict[str, Split],
    folder: Path,
    design: Design,
    parts: list[Part],
    ratings: Ratings | None,
    on_progress: OnProgress,
) -> None:
    """Write results.json and report.html. Finished runs under `folder` are used again."""
    if design.max_files:
        splits = {name: _thinned(split, *design.max_files) for name, split in splits.items()}
    with Lab(folder / "runs", splits) as lab:
        wanted = (spec for part in parts for entry in part.entries for spec in (entry.spec, entry.over))
        results = _run_all(lab, [spec for spec in dict.fromkeys(wanted) if spec and lab.can_run(spec)], on_progress)
        for part in parts:
            _add_measurements(part, lab, results, ratings, folder)
        by_run = {lab.result_path(spec): result for spec, result in results.items()}

        def find(spec: Spec) -> Result | None:
            return by_run.get(lab.result_path(spec)) if lab.can_run(spec) else None

        stated = claims.claims(design)
        gathered = {
            part.label: {
                "caption": part.caption,
                "reduced": design.reduced,
                "rows": [_row(part, entry, results) for entry in part.entries],
                "claims": [claims.judge(claim, find) for claim in stated if claim.label == part.label],
            }
            for part in parts
        }
        write_text(folder / "results.json", json.dumps(gathered, indent=1))
        write_text(folder / "report.html", report.render(lab, design, parts, gathered, results))


def _run_all(lab: Lab, specs: list[Spec], on_progress: OnProgress) -> dict[Spec, Result]:
    costs = {lab.result_path(spec): lab.cost(spec) for spec in specs}
    total, done = round(sum(costs.values())) + 1, 0.0
    shared: dict[Path, Result] = {}
    for spec in specs:
        if (path := lab.result_path(spec)) not in shared:

            def show(share: float, before: float = done, cost: float = costs[path]) -> None:
                on_progress("Reproducing", int(before + share * cost), total)

            shared[path] = lab.result(spec, show)
            done += costs[path]
    on_progress("Reproducing", total, total)
    return {spec: shared[lab.result_path(spec)] for spec in specs}


def _add_measurements(part: Part, lab: Lab, results: dict[Spec, Result], ratings: Ratings | None, folder: Path) -> None:
    """What only one part needs, added to the results of its runs."""
    for entry in part.entries:
        result = results.get(entry.spec)
        if result is None or "error" in result:
            continue
        if part.form == "history":
            for metric in part.metrics:
                result[f"early_{metric}"] = float(np.interp(10, result["history"]["epoch"], result["history"][metric]))
        elif part.form == "histogram":
            model = lab.model(entry.spec)
            rows = (
                model.front_end.rows(m)[0].reshape(-1, model.model.n_columns) for m in lab.test_magnitudes(entry.spec)
            )
            counts = np.array([np.histogram(model.model.encode(r), 100, (0, 1))[0] for r in rows])
            result["histogram"] = counts.sum(0).tolist()
            result["files"]["near_binary"] = (1 - counts[:, 10:90].sum(1) / counts.sum(1)).tolist()
        elif "mos" in part.metrics:
            for index, trial in enumerate(lab.trials(entry.spec, N_LISTENING_FILES)):
                target = folder / "listening" / entry.name / f"{index:02}.wav"
                writing.write(target, Sound(RATE, len(trial.output), [trial.output]))
            if ratings and entry.name in ratings.systems:
                result["ratings"] = ratings.by_listener(entry.name).tolist()
                result["mos"], result["mos_interval"] = ratings.mos(entry.name)


def _row(part: Part, entry: Entry, results: dict[Spec, Result]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": entry.name, "options": entry.spec.chosen, "paper": entry.paper}
    if entry.spec not in results:
        why = "no many-speaker corpus was given" if entry.spec.corpus == "many" else "the world extra is missing"
        return row | {"note": f"not run: {why}"}
    result = results[entry.spec]
    if "error" in result:
        return row | {"note": f"failed: {result['error']}"}
    row |= {"x": result["n_parameters"] if part.x_label == PARAMETERS else entry.x, "epochs": result.get("epochs")}
    for metric in part.metrics:
        value = _mean(result, metric)
        row[metric] = value / _mean(results[entry.over], metric) if entry.over else value
    if part.form in ("history", "histogram"):
        row[part.form] = result[part.form]
    return {key: None if isinstance(value, float) and not np.isfinite(value) else value for key, value in row.items()}


def _mean(result: Result, metric: str) -> float:
    if metric not in result["files"]:
        return result.get(metric, np.nan)
    return float(np.nanmean(np.array(result["files"][metric], float)))


def _thinned(split: Split, n_train: int, n_test: int) -> Split:
    """Evenly spaced files, so that every part of a corpus is represented."""
    return Split(
        *(paths[:: max(1, len(paths) // n)][:n] for paths, n in [(split.train, n_train), (split.test, n_test)])
    )


def _plain(label: str) -> str:
    return re.sub(r"\W|ure", "", label.lower())
