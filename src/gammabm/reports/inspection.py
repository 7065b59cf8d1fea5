"""The page of `gammabm inspect`: what a model has learned, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.figure import Figure

from gammabm.models import stack
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.components import components
from gammabm.models.model import Model
from gammabm.models.paper_form import has_paper_form, paper_parameters
from gammabm.models.records import History
from gammabm.reports import curves, pages, plots, unit_plots
from gammabm.reports.unit_plots import Columns
from gammabm.runtime.compilation import to_device
from gammabm.storage import serialiser
from gammabm.storage.atomic import write_bytes, write_text
from gammabm.storage.machines import MachineFile

_RANDOM_ROWS = 2048
_CONSTANT = 0.01
"""A unit counts as constant if its standard deviation is below this share of its scale."""


@dataclass(frozen=True)
class Subject:
    """A model whose usage has been measured."""

    model: Model
    columns: Columns
    usage_source: str
    """The kind of rows that it was measured on: "training", "given", "bundled" or "synthetic"."""

    @classmethod
    def of_table(cls, model: Model, names: list[str] | None) -> Self:
        """If training did not measure the usage, it is measured on random rows with independent columns."""
        if model.usage:
            return cls(model, Columns.of_table(names), "training")
        z_scores = to_device(np.random.default_rng(0).standard_normal((_RANDOM_ROWS, model.n_columns)))
        rows = np.asarray(model.network.transform.warp.inverse(z_scores))
        if model.architecture.domain == "binary":
            rows = rows.clip(0, 1)
        return cls(model.with_usage(rows), Columns.of_table(names), "synthetic")


@dataclass
class Inspection:
    facts: dict[str, Any]
    history: History
    sections: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The values for each part of the template that applies."""
    arrays: dict[str, Any] = field(default_factory=dict)

    def write(self, name: str, page: Path, arrays: Path) -> None:
        text = pages.render(
            __package__,
            "inspection.html",
            name=name,
            facts=[["Property", "Value"], *([key, value] for key, value in self.facts.items() if key != "columns")],
            about=self.facts,
            curves={key: plots.picture(figure) for key, figure in curves.figures(self.history).items()},
            errors=[record for record in self.history if {"train_error_db", "validation_error_db"} <= record.keys()],
            sections=self.sections,
            array_file=arrays.name,
            array_names=list(self.arrays),
        )
        buffer = BytesIO()
        np.savez(buffer, **self.arrays)
        write_bytes(arrays, buffer.getvalue())
        write_text(page, text)


def of_machine(stored: MachineFile) -> Inspection:
    columns = Columns.of_table(stored.columns)
    figures = [
        unit_plots.couplings(name, matrix, columns) for name, matrix in zip("US", stored.couplings, strict=False)
    ]
    arrays = serialiser.to_tensors(stored)
    return Inspection(stored.describe(), stored.history, {"couplings": {"pictures": _pictures(figures)}}, arrays)


def of_model(subject: Subject, facts: dict[str, Any]) -> Inspection:
    usage = subject.model.usage
    assert usage
    found = Inspection(facts, subject.model.history)
    found.arrays |= {"usage_mean": np.array(usage.mean), "usage_std": np.array(usage.std)}
    found.sections["usage"] = _usage(subject, found.arrays["usage_mean"], found.arrays["usage_std"])
    found.sections["usage"]["n_rows"] = usage.n_rows
    _add_weights(found, subject)
    if subject.model.architecture.is_stack:
        _add_layers(found, subject)
    return found


def _usage(subject: Subject, mean: np.ndarray, std: np.ndarray) -> dict[str, Any]:
    architecture = subject.model.architecture.layers[-1]
    binary = isinstance(architecture, RBMArchitecture) and architecture.binary_hidden
    constant = std <= _CONSTANT * (1 if binary else np.abs(mean))
    return {
        "pictures": _pictures(unit_plots.usage(mean, std)),
        "source": subject.usage_source,
        "binary": binary,
        "n_units": len(mean),
        "varying": int((~constant).sum()),
        "off": int((constant & (mean < 0.5)).sum()),
        "on": int((constant & (mean >= 0.5)).sum()),
    }


def _add_weights(found: Inspection, subject: Subject) -> None:
    model, columns = subject.model, subject.columns
    mean, std = found.arrays["usage_mean"], found.arrays["usage_std"]
    slopes = components(model.network)
    found.arrays["components"] = slopes
    if columns.kilohertz is not None:
        found.arrays["frequencies"] = 1000 * columns.kilohertz

    layers, equation = {}, None
    if has_paper_form(model):
        paper = paper_parameters(model)
        found.arrays |= paper.arrays()
        equation = paper.equation
        layers = {"Weights W": paper.W.T}
        if paper.V is not None:
            layers = {"Shape weights V": paper.V.T, "Rate weights -W": -paper.W.T}

    profile = layers.get("Shape weights V", np.abs(slopes))
    order = np.argsort(columns.shown(profile).argmax(1), kind="stable")
    found.arrays["order"] = order
    whitened = not model.network.transform.keeps_columns_apart
    visible = Columns("whitened direction") if whitened else columns
    maps = [unit_plots.weights(title, matrix[order], visible) for title, matrix in layers.items()]
    maps.append(unit_plots.weights("Slope of the unit's input", slopes[order], columns))

    details = []
    for unit in np.argsort(-std, kind="stable")[: unit_plots.N_DETAILED]:
        title = f"Unit {unit}: mean {mean[unit]:.2g}, standard deviation {std[unit]:.2g}"
        lines = {name: matrix[unit] for name, matrix in (layers or {"Slope": slopes}).items()}
        details.append(unit_plots.detail(title, lines, visible))
    found.sections["weights"] = {
        "maps": _pictures(maps),
        "details": _pictures(details),
        "equation": equation,
        "whitened": whitened,
    }


def _add_layers(found: Inspection, subject: Subject) -> None:
    """The weights of each RBM of a stack. For the first one, they are the slopes along the user's columns."""
    first, *upper = stack.layers(subject.model.network)
    slopes = components(first)
    found.arrays["layer1_components"] = slopes
    order = np.argsort(subject.columns.shown(np.abs(slopes)).argmax(1), kind="stable")
    maps = [unit_plots.weights("Layer 1: slope of the unit's input", slopes[order], subject.columns)]
    for number, layer in enumerate(upper, 2):
        weights = np.asarray(layer.params.main["weights"])
        found.arrays[f"layer{number}_W"] = weights
        maps.append(unit_plots.weights(f"Layer {number}: weights W", weights.T, Columns(f"unit of layer {number - 1}")))
    found.sections["layers"] = {"maps": _pictures(maps)}


def _pictures(figures: Sequence[Figure]) -> list[dict[str, str]]:
    return [plots.picture(figure) for figure in figures]
