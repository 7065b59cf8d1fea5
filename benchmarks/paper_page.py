"""Prints the tables of a `gammabm reproduce` folder in Markdown, and draws its main plots for the docs."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import table
from gammabm.audio.evaluation import plots
from gammabm.paper import design, experiments, figures, report

PLOTS = {"paper-sizes": ["Fig. 15", "Fig. 7"], "paper-networks": ["Fig. 10", "Fig. 12"]}

if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1], "results.json").read_text())
    parts = {part.label: part for part in experiments.parts(design.Design())}
    for label, part in parts.items():
        if part.form == "table" or label in ("Fig. 18", "Seeds"):
            print(f"\n### {label}\n\n{part.caption}.")
            header, *rows = report.table(part, results[label]["rows"])
            table(header, rows)
    claims = [(label, claim["claim"], claim["verdict"]) for label in parts for claim in results[label]["claims"]]
    table(["Part", "Claim", "Verdict"], claims)
    for name, labels in PLOTS.items():
        figure = Figure((10, 4.6), layout="constrained")
        for axis, label in zip(figure.subplots(1, 2), labels, strict=True):
            figures.draw(axis, parts[label], parts[label].metrics[0], results[label]["rows"])
            axis.set_title(f"{label}: {parts[label].caption}", fontsize=9)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8)
        plots.save(f"docs/figures/{name}.png", figure)
