"""Plots of the history of training."""

from itertools import groupby

from matplotlib.figure import Figure

from gammabm.models.records import History
from gammabm.reports.plots import panel

_FIGURES = {
    "error": ("Log-spectral error in dB", {"train_error_db": "training", "validation_error_db": "held out"}),
    "gap": ("Free energy gap in nats", {"free_energy_gap": ""}),
    "held_out": ("Held-out log density in nats", {"held_out": ""}),
    "loss": ("Loss", {"loss": ""}),
    "rate": ("Learning rate", {"learning_rate": ""}),
}
"""The title of each figure, and the fields that it shows, each with its label."""


def figures(history: History) -> dict[str, Figure]:
    """Those that the history has values for. Each stage has its own loss, and so its own figure of it."""
    found = {}
    stages = list(dict.fromkeys(record["stage"] for record in history))
    for key, (title, fields) in _FIGURES.items():
        if key == "loss" and len(stages) > 1:
            parts = {f"loss {s}": (f"Loss of the {s} stage", [r for r in history if r["stage"] == s]) for s in stages}
        else:
            parts = {key: (title, list(history))}
        for name, (heading, records) in parts.items():
            if any(field in record for field in fields for record in records):
                found[name] = _figure(heading, fields, tuple(records), logarithmic=key == "loss")
    return found


def _figure(title: str, fields: dict[str, str], history: History, logarithmic: bool) -> Figure:
    figure, axis = panel(title)
    for index, (field, label) in enumerate(fields.items()):
        # The last cycle of a whitened model may go back to an earlier step, so no line joins two stages.
        for _, records in groupby((record for record in history if field in record), lambda record: record["stage"]):
            steps, values = zip(*((record["step"], record[field]) for record in records), strict=True)
            axis.plot(steps, values, ".-", color=f"C{index}", markersize=4 * (len(history) < 200), label=label)
            label = ""
    low, high = axis.dataLim.intervaly
    if logarithmic and 0 < 10 * low < high:
        axis.set_yscale("log")
    if len(fields) > 1:
        axis.legend()
    axis.set_xlabel("updates")
    axis.grid(alpha=0.3)
    return figure
