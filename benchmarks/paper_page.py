"""Prints the verdicts and tables of a `gammabm reproduce` folder in Markdown, and draws its main plots for the docs."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import table
from gammabm.paper import design, experiments, figures, records, report
from gammabm.reports import plots

PLOTS = {"paper-sizes": ["Fig. 15", "Fig. 7"], "paper-networks": ["Fig. 10", "Fig. 12"]}


def evidence(claim: dict) -> str:
    """Of the comparisons that decide the verdict, the least favourable one in the claim's best alternative."""
    items = report.evidence(claim)
    deciding = sorted((item for item in items if item["decides"] and item["values"]), key=lambda item: -item["slack"])
    if not deciding:
        return ""
    shown = max({item["case"]: item for item in deciding}.values(), key=lambda item: item["slack"])
    case = [item["verdict"] for item in items if item["case"] == shown["case"]]
    count = f" Comparisons that hold: {case.count('holds')} of {len(case)}."
    return f"{shown['text']}." + count * (len(case) > 1 and claim["verdict"] != "not measured")


def verdict_rows(part: experiments.Part, record: records.Record) -> list[list[str]]:
    rows = [
        [part.label, c["claim"], f"**{c['verdict']}**" + f" ({c['reason']})" * bool(c["reason"]), evidence(c)]
        for c in record["claims"]
    ]
    return rows or [[part.label, report.no_claim(part), "", ""]]


if __name__ == "__main__":
    results = records.read(Path(sys.argv[1], "results.json"))
    parts = {part.label: part for part in experiments.parts(design.Design()) if part.label in results}
    counts = "; ".join(f"{verdict}: {count}" for verdict, count in report.tally(results.values()).items())
    print(f"### Verdicts\n\nThe number of claims with each verdict is as follows. {counts.capitalize()}.")
    of_paper = [part for part in parts.values() if part.label not in experiments.ADDED]
    table(["Part", "Claim", "Verdict", "Evidence"], [r for p in of_paper for r in verdict_rows(p, results[p.label])])
    for label, part in parts.items():
        if part.form == "table" or label in ("Fig. 18", "Seeds"):
            print(f"\n### {label}\n\n{part.caption}.")
            header, *rows = report.table(part, results[label]["rows"])
            table(header, rows)
    for name, labels in PLOTS.items():
        if not parts.keys() >= set(labels):
            continue
        figure = Figure((10, 4.6), layout="constrained")
        for axis, label in zip(figure.subplots(1, 2), labels, strict=True):
            figures.draw(axis, parts[label], parts[label].metrics[0], results[label]["rows"])
            axis.set_title(f"{label}: {parts[label].caption}", fontsize=9)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8)
        plots.save(f"docs/figures/{name}.png", figure)
