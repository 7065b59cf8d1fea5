"""Plots of the rows of results.json."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gammabm.audio.evaluation import metrics
from gammabm.paper.experiments import PARAMETERS, Part

LABELS = metrics.LABELS | {
    "norm_w": "‖W‖",
    "norm_v": "‖V‖",
    "n_parameters": "Parameters",
    "mos": "MOS",
    "mos_interval": "±95%",
    "listeners": "Listeners",
}
Row = dict[str, Any]


def label(part: Part, metric: str) -> str:
    return f"Ratio of {LABELS[metric]}, after / before" if part.has_ratios else LABELS.get(metric, "count")


def plot(part: Part, rows: list[Row]) -> Figure | None:
    """A panel for each metric that was measured, and None if there is nothing to draw."""
    measured = [m for m in part.metrics or ["histogram"] if any(row.get(m) is not None for row in rows)]
    if not measured:
        return None
    n_panels = len(measured)
    n_columns = min(n_panels, 3)
    n_rows = -(-n_panels // 3)
    figure = Figure((3.4 + 3.6 * min(n_panels, 2), 3.4 * n_rows), layout="constrained")
    for index, metric in enumerate(measured, 1):
        draw(figure.add_subplot(n_rows, n_columns, index), part, metric, rows)
    handles, names = figure.axes[0].get_legend_handles_labels()
    if len(names) > 1:
        figure.legend(handles, names, loc="outside right center", fontsize=8, frameon=False)
    return figure


def draw(axis: Axes, part: Part, metric: str, rows: list[Row]) -> None:
    rows = [row for row in rows if "note" not in row]
    axis.set(xlabel=part.x_label, ylabel=label(part, metric))
    axis.grid(alpha=0.3)
    if part.form == "histogram":
        for row in rows:
            axis.stairs(row["histogram"], np.linspace(0, 1, 101), fill=True, color="tab:red")
        return
    palette = cycle(["tab:red", "black", "tab:blue", "tab:green"])
    colours, dashes = {}, {}
    for name in dict.fromkeys(row["name"] for row in rows):
        family = name.split(", ")[0]  # variants of a model share its colour
        if family not in colours:
            colours[family] = next(palette)
            dashes[family] = cycle(["-", "--", ":"])
        series = [row for row in rows if row["name"] == name]
        style = {"label": name, "color": colours[family], "linestyle": next(dashes[family])}
        if part.form == "history":
            history = series[0]["history"]
            axis.plot(history["epoch"], np.array(history[metric], float), marker=".", markersize=4, **style)
        else:
            marker = "o" if style["linestyle"] == "-" else "x"
            scores = np.array([row[metric] for row in series], float)
            axis.plot([row["x"] for row in series], scores, marker=marker, **style)
    ticks = sorted({row["x"] for row in rows if row["x"] is not None})
    if part.form == "history":
        last = max((row["history"]["epoch"][-1] for row in rows), default=1)
        axis.set_xscale("symlog", linthresh=1, linscale=0.3)  # logarithmic, with room for the untrained model
        epochs = [epoch for epoch in (0, 1, 2, 5, 10, 20, 50, 100) if epoch <= 1.05 * last]
        axis.set_xticks(epochs, map(str, epochs))
        axis.set_xlim(-0.1, 1.1 * last)
    elif part.x_label not in ("t", "seed"):
        axis.set_xscale("log")
    if part.x_label in ("hidden units", "t", "seed"):
        axis.set_xticks(ticks, map(str, ticks))
    elif part.x_label == PARAMETERS:
        thousands = [25, 50, 100, 200, 400, 800]
        axis.set_xticks([1000 * n for n in thousands], [f"{n}k" for n in thousands])
    axis.set_xticks([], minor=True)
    if metric.startswith("mse") and part.x_label != "t":
        axis.set_yscale("log")
