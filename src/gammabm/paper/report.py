"""The HTML report of a reproduction."""

from typing import Any

from gammabm.audio.evaluation import metrics, pages, plots
from gammabm.paper import figures
from gammabm.paper.claims import SAME_PESQ
from gammabm.paper.design import Design
from gammabm.paper.experiments import Part
from gammabm.paper.figures import LABELS, Row
from gammabm.paper.lab import RATE, Lab, Result, Spec

_SECONDS = 6


def render(lab: Lab, design: Design, parts: list[Part], gathered: dict[str, Any], results: dict[Spec, Result]) -> str:
    sections = []
    for part in parts:
        rows = gathered[part.label]["rows"]
        done = [entry for entry, row in zip(part.entries, rows, strict=True) if "note" not in row]
        section = gathered[part.label] | {"label": part.label, "table": table(part, rows), "form": part.form}
        section |= {"picture": None, "players": {}, "notes": [f"{r['name']}: {r['note']}" for r in rows if "note" in r]}
        if part.form.endswith("spectrograms") and done:
            original = next(lab.test_magnitudes(done[0].spec))[:1, : _SECONDS * RATE // 64]
            panels = {"Original": original[0]} | {e.name: lab.transform(e.spec)(original)[0] for e in done}
            figure = plots.spectrograms(panels, lab.front_end(done[0].spec), log=part.form.startswith("log"))
            section["picture"] = pages.data_uri(plots.encoded(figure), "image/png")
        elif part.form != "table" and done:
            section["picture"] = pages.data_uri(plots.encoded(figures.plot(part, rows)), "image/png")
        if (part.form == "log spectrograms" or "mos" in part.metrics) and done:
            sounds = {e.name: next(lab.trials(e.spec)).output[0, : _SECONDS * RATE] for e in done}
            section["players"] = pages.players(sounds, RATE)
        if "mos" in part.metrics and not any(row.get("mos") for row in rows):
            section["notes"].append(
                "No listening test was run, so the only opinion scores here are the paper's. To run one, give the "
                "folders under listening/ to `gammabm listen make`, and the ratings to `gammabm reproduce --ratings`."
            )
        sections.append(section)
    remarks = sorted({remark for result in results.values() for remark in result.get("remarks", [])})
    remarks += [] if metrics.has_pesq() else [metrics.PESQ_HINT]
    return pages.render(
        "gammabm.paper",
        "reproduction.html",
        sections=sections,
        design=design,
        splits=lab.splits,
        remarks=remarks,
        same_pesq=SAME_PESQ,
    )


def table(part: Part, rows: list[Row]) -> list[list[str]]:
    """As text, with the paper's value beside ours wherever it gives one."""
    columns: list[tuple[str, list[Any]]] = [("", [row["name"] for row in rows])]
    if part.form == "curves":
        columns.append((part.x_label, [row.get("x") for row in rows]))
    for metric in part.metrics:
        columns.append((LABELS[metric], [row.get(metric) for row in rows]))
        if any(metric in row["paper"] for row in rows):
            columns.append(("paper", [row["paper"].get(metric) for row in rows]))
    columns.append(("epochs", [row.get("epochs") and round(row["epochs"]) for row in rows]))
    return [list(line) for line in zip(*([title, *map(_text, cells)] for title, cells in columns), strict=True)]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 1000 else f"{cell:.3g}" if 0 < cell < 0.01 else f"{round(cell, 3):.4g}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell
