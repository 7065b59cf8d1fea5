"""The page of `gammabm inspect`: what a model has learned, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import curves, pages, plots, unit_plots
from gammabm.audio.evaluation.unit_plots import Columns
from gammabm.audio.packaged import DATA
from gammabm.audio.tasks import corpus
from gammabm.errors import InputError
from gammabm.models.architectures import RBMArchitecture
from gammabm.models.components import components
from gammabm.models.compute import to_device
from gammabm.models.model import History, Model
from gammabm.models.paper_form import paper_parameters
from gammabm.storage import registry
from gammabm.storage.atomic import write_bytes, write_text
from gammabm.storage.checkpoints import Checkpoint
from gammabm.storage.machines import MachineFile
from gammabm.storage.models import ModelFile

_CONSTANT = 0.01
"""A unit counts as constant if its standard deviation is below this share of its scale."""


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
        np.savez(buffer := BytesIO(), **self.arrays)
        write_bytes(arrays, buffer.getvalue())
        write_text(page, text)


def inspect(path: Path, data: Sequence[Path], on_error: corpus.OnError) -> Inspection:
    """`data` is recordings on which to measure the use of each unit."""
    stored: object = registry.read(path, lazily=True)
    progress = {}
    if isinstance(stored, Checkpoint):
        if stored.snapshot is None:
            raise InputError(
                f"{path}: a checkpoint of format {stored.format_version} does not describe its model; "
                "go on with `gammabm train --resume`, and inspect the next checkpoint or the finished model"
            )
        progress, stored = {"checkpoint": f"step {stored.step:,} of {stored.n_steps:,}"}, stored.snapshot
    if not isinstance(stored, ModelFile | MachineFile):
        raise InputError(f"{path}: this is a code file, and a model or a checkpoint is needed")
    if data and not getattr(stored, "front_end", None):
        raise InputError(f"{path}: this model was trained on a table, so it cannot be given recordings")
    if isinstance(stored, MachineFile):
        return _of_machine(stored)
    front_end = options.parse(FrontEnd, stored.front_end) if stored.front_end else None
    model, source = _with_usage(stored.model, front_end, data, on_error)
    found = Inspection(progress | stored.describe(), model.history)
    _add_units(found, model, Columns.of_audio(front_end) if front_end else Columns.of_table(stored.columns), source)
    return found


def _of_machine(stored: MachineFile) -> Inspection:
    couplings = dict(zip("US", stored.couplings, strict=False))
    figures = [
        unit_plots.couplings(name, matrix, Columns.of_table(stored.columns)) for name, matrix in couplings.items()
    ]
    arrays = {"couplings": stored.couplings, "biases": stored.biases, "floor": stored.floor}
    return Inspection(stored.describe(), stored.history, {"couplings": {"pictures": _pictures(figures)}}, arrays)


def _with_usage(
    model: Model, front_end: FrontEnd | None, data: Sequence[Path], on_error: corpus.OnError
) -> tuple[Model, str]:
    """The model with its use of each unit, and the kind of rows that this was measured on."""
    if model.usage and not data:
        return model, "training"
    if front_end:
        recordings = data or sorted((DATA / "sample").glob("*.flac"))
        rows = corpus.sample(recordings, front_end, on_error, unit_rms=bool(model.config.noise_steps))
        return model.with_usage(rows), "given" if data else "bundled"
    network, rng = model.network, np.random.default_rng(0)
    z_scores = to_device(rng.standard_normal((corpus.SAMPLE_ROWS, model.n_columns)))
    rows = np.asarray(network.warp.inverse(z_scores))
    return model.with_usage(rows.clip(0, 1) if model.architecture.domain == "binary" else rows), "synthetic"


def _add_units(found: Inspection, model: Model, columns: Columns, source: str) -> None:
    assert model.usage
    mean, std = np.array(model.usage.mean), np.array(model.usage.std)
    architecture, whitened = model.architecture, bool(model.network.whitening)
    binary = isinstance(architecture, RBMArchitecture) and architecture.binary_hidden
    constant = std <= _CONSTANT * (1 if binary else np.abs(mean))
    found.sections["usage"] = {
        "pictures": _pictures(unit_plots.usage(mean, std)),
        "source": source,
        "n_rows": model.usage.n_rows,
        "binary": binary,
        "varying": int((~constant).sum()),
        "off": int((constant & (mean < 0.5)).sum()),
        "on": int((constant & (mean >= 0.5)).sum()),
    }
    slopes, layers, equation = components(model.network), {}, None
    found.arrays |= {"components": slopes, "usage_mean": mean, "usage_std": std}
    if isinstance(architecture, RBMArchitecture):
        paper = paper_parameters(model)
        found.arrays |= paper.arrays()
        layers = (
            {"Weights W": paper.W.T}
            if paper.V is None
            else {"Shape weights V": paper.V.T, "Rate weights -W": -paper.W.T}
        )
        equation = paper.equation
    if columns.kilohertz is not None:
        found.arrays["frequencies"] = 1000 * columns.kilohertz
    profile = layers.get("Shape weights V", np.abs(slopes))
    order = np.argsort(columns.shown(profile).argmax(1), kind="stable")
    visible = Columns("whitened direction") if whitened else columns
    maps = [unit_plots.weights(title, matrix[order], visible) for title, matrix in layers.items()]
    maps.append(unit_plots.weights("Slope of the unit's input", slopes[order], columns))
    busiest = np.argsort(-std, kind="stable")[: unit_plots.N_DETAILED]
    details = [
        unit_plots.detail(
            f"Unit {unit}: mean {mean[unit]:.2g}, standard deviation {std[unit]:.2g}",
            {title: matrix[unit] for title, matrix in (layers or {"Slope": slopes}).items()},
            visible,
        )
        for unit in busiest
    ]
    found.arrays["order"] = order
    found.sections["weights"] = {
        "maps": _pictures(maps),
        "details": _pictures(details),
        "equation": equation,
        "whitened": whitened,
    }


def _pictures(figures: Sequence[Figure]) -> list[dict[str, str]]:
    return [plots.picture(figure) for figure in figures]
