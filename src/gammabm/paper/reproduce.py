"""Runs the paper's experiments and gathers their numbers under the paper's labels."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from gammabm.audio.training.run import OnProgress
from gammabm.errors import InputError
from gammabm.paper import clips, experiments, records, report
from gammabm.paper.design import Design
from gammabm.paper.experiments import Part
from gammabm.paper.lab import Lab, Result, Spec, Split
from gammabm.paper.ratings import Ratings
from gammabm.paper.records import Record
from gammabm.paper.verdicts import EARLY_EPOCH
from gammabm.storage.atomic import write_text

UNCHECKED = (
    "The key of the listening test has no fingerprints of its clips and no site/ beside it, so nothing shows that "
    "the ratings are of this run's audio."
)


def select(design: Design, labels: Sequence[str], ratings: Ratings | None = None) -> list[Part]:
    """The parts with these labels, however they are spaced or capitalised.

    Without labels, all parts are chosen. With `ratings`, Table V is always among them.
    """
    known = {_plain(part.label): part for part in experiments.parts(design)}
    for label in labels:
        if _plain(label) not in known:
            raise InputError(f"there is no {label!r}; choose from {', '.join(p.label for p in known.values())}")
    chosen = set(map(_plain, labels or known))
    return [part for key, part in known.items() if key in chosen or (ratings and part.is_rated)]


def specs(lab: Lab, parts: Iterable[Part]) -> list[Spec]:
    """What these parts ask of `Lab.result`. Specs with the same `Lab.result_path` are one run."""
    return [spec for spec in dict.fromkeys(spec for part in parts for spec in part.specs) if lab.can_run(spec)]


def reproduce(
    splits: dict[str, Split],
    folder: Path,
    design: Design,
    parts: list[Part],
    ratings: Ratings | None,
    on_progress: OnProgress,
    force: bool = False,
) -> None:
    """Update `parts` in results.json and report.html, and keep the rest. Finished runs are used again.

    Without `force`, a part that came from other data or settings is not replaced, and ratings are not dropped.
    """
    if design.max_files:
        splits = {name: _thinned(split, *design.max_files) for name, split in splits.items()}
    earlier = _earlier(folder / "results.json", force)
    with Lab(folder / "runs", splits) as lab:
        if not force:
            _check_nothing_is_lost(parts, lab, earlier, folder)
            parts = [part for part in parts if ratings or not _has_ratings(earlier.get(part.label))]
        rated = [part for part in parts if part.is_rated]
        if ratings:  # before the other runs, which may take hours
            ratings.check_systems([entry.name for part in rated for entry in part.entries])
            rated_results = _run_all(lab, specs(lab, rated), on_progress)
            ratings.check_audio(_sounds(rated, lab, rated_results))
        results = _run_all(lab, specs(lab, parts), on_progress)
        updated = {}
        for part in parts:
            _add_measurements(part, lab, results, ratings)
            record = records.gather(part, lab, design, results)
            updated[part.label] = record
            if part.is_rated and ratings and not ratings.key.fingerprints:
                logging.getLogger("gammabm").warning(UNCHECKED)
                record["remarks"].append(UNCHECKED)
            report.keep_media(lab, part, record)
        for part in rated:
            has_no_list = part.label in earlier and "runs" not in earlier[part.label]
            unlisted = [entry.name for entry in part.entries] if has_no_list else []
            clips.write(folder, _sounds(rated, lab, results), unlisted)
    merged = earlier | updated
    shown = [part for part in experiments.parts(design) if part.label in merged]
    page = report.render(lab.folder, shown, merged)
    write_text(folder / "results.json", json.dumps({part.label: merged[part.label] for part in shown}, indent=1))
    write_text(folder / "report.html", page)


def _earlier(path: Path, force: bool) -> dict[str, Record]:
    try:
        return records.read(path) if path.exists() else {}
    except InputError:
        if force:
            return {}
        raise


def _check_nothing_is_lost(parts: list[Part], lab: Lab, earlier: dict[str, Record], folder: Path) -> None:
    for part in parts:
        if part.label not in earlier:
            continue
        earlier_runs = earlier[part.label].get("runs", [""])  # a record that lists no runs matches none
        if not set(earlier_runs) <= set(records.run_names(part, lab)):
            raise InputError(
                f"{folder / 'results.json'}: {part.label} came from other data, options or another version; give the "
                "same ones, choose other parts with --only, or use --force to replace it"
            )


def _has_ratings(record: Record | None) -> bool:
    return record is not None and any(row.get("mos") for row in record["rows"])


def _sounds(parts: list[Part], lab: Lab, results: dict[Spec, Result]) -> dict[str, list[np.ndarray]]:
    """The clips of each system that could be run."""
    entries = (e for part in parts for e in part.entries if e.spec in results and "error" not in results[e.spec])
    return {entry.name: [trial.output for trial in lab.trials(entry.spec, clips.N_FILES)] for entry in entries}


def _run_all(lab: Lab, specs: list[Spec], on_progress: OnProgress) -> dict[Spec, Result]:
    costs = {lab.result_path(spec): lab.cost(spec) for spec in specs}
    total = round(sum(costs.values())) + 1
    done = 0.0
    shared: dict[Path, Result] = {}
    for spec in specs:
        path = lab.result_path(spec)
        if path not in shared:

            def show(share: float, before: float = done, cost: float = costs[path]) -> None:
                on_progress("Reproducing", int(before + share * cost), total)

            shared[path] = lab.result(spec, show)
            done += costs[path]
    on_progress("Reproducing", total, total)
    return {spec: shared[lab.result_path(spec)] for spec in specs}


def _add_measurements(part: Part, lab: Lab, results: dict[Spec, Result], ratings: Ratings | None) -> None:
    """Add the measurements that only this part needs to the results of its runs."""
    for entry in part.entries:
        result = results.get(entry.spec)
        if result is None or "error" in result:
            continue
        if part.form == "history":
            result |= {f"early_{metric}": early(result["history"], metric) for metric in part.metrics}
        elif part.form == "histogram":
            counts = _code_histograms(lab, entry.spec)
            result["histogram"] = counts.sum(0).tolist()
            result["files"]["near_binary"] = (1 - counts[:, 10:90].sum(1) / counts.sum(1)).tolist()
        elif part.is_rated and ratings and entry.name in ratings.systems:
            result |= {"ratings": ratings.by_listener(entry.name).tolist(), "listeners": len(ratings.sheets)}
            result["mos"], result["mos_interval"] = ratings.mos(entry.name)


def _code_histograms(lab: Lab, spec: Spec) -> np.ndarray:
    """For each test recording, the counts of its codes in 100 equal bins from 0 to 1."""
    model = lab.model(spec)
    histograms = []
    for magnitudes in lab.test_magnitudes(spec):
        rows = model.front_end.rows(magnitudes)[0].reshape(-1, model.model.n_columns)
        counts, _ = np.histogram(model.model.encode(rows), 100, (0, 1))
        histograms.append(counts)
    return np.array(histograms)


def early(history: dict[str, list[float]], metric: str) -> float:
    """The value at EARLY_EPOCH, or NaN unless the history has a point within a factor of two on each side."""
    epochs = np.array(history["epoch"])
    near = (epochs >= EARLY_EPOCH / 2) & (epochs <= EARLY_EPOCH * 2)
    if not near.any():
        return np.nan
    return float(np.interp(EARLY_EPOCH, epochs[near], np.array(history[metric])[near], left=np.nan, right=np.nan))


def _thinned(split: Split, n_train: int, n_test: int) -> Split:
    """Evenly spaced files, so that every part of a corpus is represented."""

    def thin(paths: list[Path], count: int) -> list[Path]:
        stride = max(1, len(paths) // count)
        return paths[::stride][:count]

    return Split(thin(split.train, n_train), thin(split.test, n_test))


def _plain(label: str) -> str:
    return re.sub(r"\W|ure", "", label.lower())
