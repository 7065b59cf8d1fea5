"""results.json, which holds a record for each part: how one is made, and how an earlier file is read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.paper import claims, verdicts
from gammabm.paper.design import Design
from gammabm.paper.experiments import PARAMETERS, Entry, Part
from gammabm.paper.lab import Lab, Result, Spec

Record = dict[str, Any]


class _Required(msgspec.Struct):
    caption: str
    reduced: bool
    rows: list[dict[str, Any]]
    claims: list[dict[str, Any]]


def read(path: Path) -> dict[str, Record]:
    """Read an earlier results.json. Verdicts stored without their evidence are withdrawn, and their numbers kept."""
    try:
        found = msgspec.json.decode(path.read_bytes())
        msgspec.convert(found, dict[str, _Required])
    except msgspec.MsgspecError as error:
        raise InputError(f"{path}: not the results of a reproduction ({error}); use --force to replace it") from None
    reason = "judged by an earlier version; run this part again"
    for record in found.values():
        for claim in record["claims"]:
            if "evidence" not in claim:
                claim |= {"verdict": verdicts.NOT_MEASURED, "reason": reason, "evidence": []}
    return found


def run_names(part: Part, lab: Lab) -> list[str]:
    """The files under runs/ that a part is gathered from. Their names stand for the settings and the data."""
    return sorted({lab.result_path(spec).name for spec in part.specs if lab.can_run(spec)})


def gather(part: Part, lab: Lab, design: Design, results: Mapping[Spec, Result]) -> Record:
    own = {spec: results[spec] for spec in part.specs if spec in results}
    split = lab.splits.get(part.entries[0].spec.corpus)
    shortfalls = {design.shortfall(spec) for spec in own}
    return {
        "caption": part.caption,
        "reduced": design.reduced,
        "shortened": sorted(how for how in shortfalls if how),
        "ratios": part.has_ratios,
        "recordings": {"train": len(split.train), "test": len(split.test)} if split else None,
        "rows": [_row(part, entry, lab, results) for entry in part.entries],
        "claims": [verdicts.judge(c, own.get, design) for c in claims.claims(design) if c.label == part.label],
        "remarks": sorted({remark for result in own.values() for remark in result.get("remarks", [])}),
        "runs": run_names(part, lab),
    }


def _row(part: Part, entry: Entry, lab: Lab, results: Mapping[Spec, Result]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": entry.name, "options": entry.spec.chosen, "paper": entry.paper}
    obstacle = lab.obstacle(entry.spec)
    if obstacle:
        return row | {"note": f"not run: {obstacle}"}
    result = results[entry.spec]
    if "error" in result:
        return row | {"note": f"failed: {result['error']}"}
    row["x"] = result["n_parameters"] if part.x_label == PARAMETERS else entry.x
    row["epochs"] = result.get("epochs")
    for metric in part.metrics:
        value = _mean(result, metric)
        if entry.over:
            value /= _mean(results[entry.over], metric) or np.nan
        row[metric] = value
    if part.form in ("history", "histogram"):
        row[part.form] = result[part.form]
    return msgspec.json.decode(msgspec.json.encode(row))  # which turns NaN and infinity into None


def _mean(result: Result, metric: str) -> float:
    if metric not in result["files"]:
        return result.get(metric, np.nan)
    return float(np.nanmean(np.array(result["files"][metric], float)))
