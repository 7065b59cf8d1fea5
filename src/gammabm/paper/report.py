"""The HTML report of a reproduction, drawn from results.json and the pictures and sounds kept under runs/."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gammabm.audio.evaluation import metrics
from gammabm.paper import figures
from gammabm.paper.experiments import ADDED, Part
from gammabm.paper.figures import Row
from gammabm.paper.lab import RATE, Lab, short_hash
from gammabm.paper.records import Record
from gammabm.paper.verdicts import VERDICTS
from gammabm.reports import pages, plots
from gammabm.storage.atomic import write_text

_SECONDS = 6
"""The spectrograms and the players hold this much of the first test recording."""
_NO_RATINGS = (
    "No listening test was run, so the only opinion scores here are the paper's. To run one, give the folders under "
    "listening/ to `gammabm listen make`, then repeat the `gammabm reproduce` command with --key and --ratings."
)


def keep_media(lab: Lab, part: Part, record: Record) -> None:
    """Store what takes models and recordings to make, so that the part can be shown again without them."""
    done = [entry for entry, row in zip(part.entries, record["rows"], strict=True) if "note" not in row]
    media: dict[str, Any] = {}
    if part.form.endswith("spectrograms") and done:
        original = next(lab.test_magnitudes(done[0].spec))[:1, : _SECONDS * RATE // 64]
        panels = {"Original": original[0]} | {e.name: lab.transform(e.spec)(original)[0] for e in done}
        grid = plots.Grid.of(lab.front_end(done[0].spec))
        media["picture"] = _uri(plots.spectrograms(panels, grid, log=part.form.startswith("log")))
    if (part.form == "log spectrograms" or part.is_rated) and done:
        sounds = {e.name: next(lab.trials(e.spec)).output[0, : _SECONDS * RATE] for e in done}
        media["players"] = pages.players(sounds, RATE)
    if media:
        write_text(_media_path(lab.folder, part, record), json.dumps(media))


def render(runs: Path, parts: list[Part], records: Mapping[str, Record]) -> str:
    shown = [records[part.label] for part in parts]
    remarks = sorted({remark for record in shown for remark in record.get("remarks", [])})
    if not metrics.has_pesq():
        remarks.append(metrics.PESQ_HINT)
    return pages.render(
        "gammabm.paper",
        "reproduction.html",
        sections=[_section(runs, part, records[part.label]) for part in parts],
        tally=tally(shown),
        remarks=remarks,
    )


def _section(runs: Path, part: Part, record: Record) -> dict[str, Any]:
    rows = record["rows"]
    section: dict[str, Any] = {"recordings": None, "picture": None, "players": {}} | record
    section |= {"label": part.label, "table": table(part, rows), "no_claim": no_claim(part)}
    section["claims"] = [claim | {"cases": _by_case(claim)} for claim in record["claims"]]
    section["notes"] = [f"{row['name']}: {row['note']}" for row in rows if "note" in row]
    if not record["reduced"]:
        section["notes"] += [f"Some of these models were {how}." for how in record.get("shortened", [])]
    if part.is_rated and not any(row.get("mos") for row in rows):
        section["notes"].append(_NO_RATINGS)
    media = _media_path(runs, part, record)
    if media.exists():
        section |= json.loads(media.read_text())
    if part.form in ("curves", "history", "histogram"):
        figure = figures.plot(part, rows)
        if figure:
            section["picture"] = _uri(figure)
    if part.form != "table" and not section["picture"]:
        unstored = part.form.endswith("spectrograms") and any("note" not in row for row in rows)
        section["notes"].append(
            "Run this part again to see its picture." if unstored else "Nothing was measured to draw."
        )
    return section


def _media_path(runs: Path, part: Part, record: Record) -> Path:
    return runs / "media" / f"{short_hash([part.label, record.get('runs')])}.json"


def _uri(figure: Figure) -> str:
    return pages.data_uri(plots.encoded(figure), "image/png")


def no_claim(part: Part) -> str:
    """What stands in place of the verdicts of a part that has none."""
    return "This part is not in the paper" if part.label in ADDED else "The paper makes no claim about this figure"


def tally(records: Iterable[Record]) -> dict[str, int]:
    counts = Counter(claim["verdict"] for record in records for claim in record["claims"])
    return {verdict: counts[verdict] for verdict in VERDICTS}


def evidence(claim: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each comparison of a claim, with its `interval`, and with its numbers in words under `text`."""
    found = []
    for item, interval in zip(claim["evidence"], claim["tests"], strict=False):
        scores = [f"{name} = {_text(value)}" for name, value in zip(item["of"], item["values"], strict=False)]
        text = f"{item['metric']}: {', '.join(scores) or ' against '.join(item['of'])}"
        if interval and len(scores) > 1:
            text += f"; difference {_text(interval['mean'])}"
        details = [item["sample"]] if item["sample"] else []
        if interval and interval["low"] < interval["high"]:
            details.insert(0, f"95% interval {_text(interval['low'])} to {_text(interval['high'])}")
        if details:
            text += f" ({', '.join(details)})"
        found.append(item | {"interval": interval, "text": f"{text}; needed: {item['needed']}"})
    return found


def _by_case(claim: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    items = evidence(claim)
    cases = sorted({item["case"] for item in items})
    return [[item for item in items if item["case"] == case] for case in cases]


def table(part: Part, rows: list[Row]) -> list[list[str]]:
    """The lines of a part's table as text, with the paper's value beside ours wherever it gives one."""
    columns: list[tuple[str, list[Any]]] = [("", [row["name"] for row in rows])]
    if part.form == "curves":
        columns.append((part.x_label, [row.get("x") for row in rows]))
    for metric in part.metrics:
        columns.append((figures.label(part, metric), [row.get(metric) for row in rows]))
        if any(metric in row["paper"] for row in rows):
            columns.append(("paper", [row["paper"].get(metric) for row in rows]))
    columns.append(("epochs", [row.get("epochs") and round(row["epochs"]) for row in rows]))
    texts = [[title, *map(_text, cells)] for title, cells in columns]
    return [list(line) for line in zip(*texts, strict=True)]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        size = abs(cell)
        if 1000 <= size < 1e9:
            return f"{cell:,.0f}"
        return f"{cell:.3g}" if 0 < size < 0.01 else f"{round(cell, 3):.4g}"
    if isinstance(cell, int):
        return f"{cell:,}"
    return "–" if cell is None else cell
