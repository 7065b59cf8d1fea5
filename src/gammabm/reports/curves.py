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
_MARKED_RECORDS = 200
"""The points of a curve are marked only if the history has fewer records than this."""


def figures(history: History) -> dict[str, Figure]:
    """The figures that the history has values for. Each stage has its own loss, and so its own figure of it."""
    found = {}
    stages = list(dict.fromkeys(record["stage"] for record in history))
    for key, (title, fields) in _FIGURES.items():
        if key == "loss" and len(stages) > 1:
            parts = {}
            for stage in stages:
                records = [record for record in history if record["stage"] == stage]
                parts[f"loss {stage}"] = f"Loss of the {stage} stage", records
        else:
            parts = {key: (title, list(history))}
        for name, (heading, records) in parts.items():
            if any(field in record for field in fields for record in records):
                found[name] = _figure(heading, fields, tuple(records), logarithmic=key == "loss")
    return found


def _figure(title: str, fields: dict[str, str], history: History, logarithmic: bool) -> Figure:
    figure, axis = panel(title)
    marker_size = 4 if len(history) < _MARKED_RECORDS else 0
    for index, (field, label) in enumerate(fields.items()):
        with_field = [record for record in history if field in record]
        # The last cycle of a whitened model may go back to an earlier step, so no line joins two stages.
        for _, records in groupby(with_field, lambda record: record["stage"]):
            steps, values = zip(*((record["step"], record[field]) for record in records), strict=True)
            axis.plot(steps, values, ".-", color=f"C{index}", markersize=marker_size, label=label)
            label = ""
    low, high = axis.dataLim.intervaly
    if logarithmic and 0 < 10 * low < high:
        axis.set_yscale("log")
    if len(fields) > 1:
        axis.legend()
    axis.set_xlabel("updates")
    axis.grid(alpha=0.3)
    return figure
