"""Fits a `TableModel` to the cells of a table, all at once or a few rows at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gammabm.filling.model import FILLER
from gammabm.filling.training import with_filler
from gammabm.inference import likelihood
from gammabm.inference.posterior import Evidence
from gammabm.models import stack
from gammabm.models.config import TrainingConfig
from gammabm.models.model import MAIN, Model
from gammabm.models.records import History
from gammabm.recipes import ROWS_FOR_A_UNIT, Settings
from gammabm.runtime import trees
from gammabm.runtime.blocks import BLOCK_ROWS
from gammabm.storage import serialiser
from gammabm.tables import cell_bounds, cycles
from gammabm.tables.completions import Completions
from gammabm.tables.hidden_cells import HiddenCells
from gammabm.tables.model import TableModel
from gammabm.tables.schema import Schema
from gammabm.tables.start import Start
from gammabm.tables.uncertainty import Uncertainty
from gammabm.training import loop, plans
from gammabm.training.callbacks import EarlyStopping, OnProgress, reporting
from gammabm.training.plan import Progress

_TASKS = {"search": "Choosing the length of training", "main": "Training", "finetune": "Fine-tuning"}
_USAGE_FROM_STEPS = 1000
"""A shorter run of an unwhitened model would be slowed noticeably by measuring how much each unit is used."""
_SEARCH_CYCLES = 16, 8, 4
"""The cycles of the search take the full number of updates divided by each of these in turn."""
_ROWS_FOR_A_WEIGHT = 20
"""With this many rows for each weight, a model does not overfit."""


@dataclass(frozen=True)
class Problem:
    """A table, and how it is to be fitted."""

    cells: Evidence
    limits: np.ndarray | None
    schema: Schema
    settings: Settings
    on_progress: OnProgress

    def evidence(self) -> Evidence:
        """About the columns of the model, with each zero as a plain value."""
        return self.schema.encode(cell_bounds.with_limits(self.cells, self.limits))

    def start(self, evidence: Evidence) -> Start:
        return Start.of(evidence, self.settings, self.on_progress)


def fit(problem: Problem) -> TableModel:
    config = problem.settings.training
    finished, model, doubts = _fit_whitened(problem) if config.whiten else _fit_scaled(problem)
    if config.density:
        problem.on_progress("Computing log Z", 0, 1)
        model = replace(model, log_z=likelihood.log_z(model))
        problem.on_progress("Computing log Z", 1, 1)
    n_epochs = config.n_iter or -(-model.n_steps * config.batch_size // model.n_rows)
    return TableModel(model, _filler(finished), problem.limits, n_epochs, problem.schema, doubts)


def untrained(problem: Problem) -> TableModel:
    """A model whose transform has been fitted to the table, and whose weights are random."""
    start = problem.start(problem.evidence())
    model = Model(start.models[MAIN], problem.settings.training, start.data.n_rows, n_steps=0)
    return TableModel(model, start.models.get(FILLER), problem.limits, 0, problem.schema)


def partial_fit(table: TableModel, cells: Evidence, config: TrainingConfig, on_progress: OnProgress) -> TableModel:
    """The model after one more pass over the rows, in which each unknown value is drawn once from its posterior."""
    plan = plans.one_pass(table.model, config, _completed(table, cells))
    if table.filler:
        plan = with_filler(plan, table.filler)
    start = loop.begin(plan)
    earlier = table.model.config
    if (config.batch_size, config.persistent) == (earlier.batch_size, earlier.persistent):  # so the chains still fit
        start = replace(start, states=trees.replaced(start.states, table.optimiser))
    finished = loop.run(start, [reporting(on_progress, _TASKS)])
    optimiser = serialiser.to_tensors({name: state._replace(model=None) for name, state in finished.states.items()})
    return replace(
        table, model=finished.model(), filler=_filler(finished), n_epochs=table.n_epochs + 1, optimiser=optimiser
    )


def _fit_scaled(problem: Problem) -> tuple[Progress, Model, Uncertainty]:
    start = problem.start(problem.evidence())
    plan = start.with_companions(plans.whole_run(start.models[MAIN], start.data, problem.settings.training))
    finished = loop.run_and_check(loop.begin(plan), [reporting(problem.on_progress, _TASKS)])
    model = finished.model()
    if plan.n_steps >= _USAGE_FROM_STEPS:
        model = model.with_usage(plan.short_sample[:BLOCK_ROWS])
    return finished, model, Uncertainty()


def _fit_whitened(problem: Problem) -> tuple[Progress, Model, Uncertainty]:
    """A model that could overfit is first rehearsed without some cells, which give its length and its spread."""
    architecture, config = problem.settings.architecture.layers[0], problem.settings.training
    evidence = problem.evidence()
    n_rows, n_columns = evidence.lower.shape
    start = problem.start(evidence)
    hidden = HiddenCells.choose(evidence, config.random_state)
    length = plans.n_steps(architecture, config, n_rows)
    n_units = architecture.n_components
    is_large = n_units > likelihood.MAX_ENUMERATED and n_rows >= ROWS_FOR_A_UNIT * n_units
    is_tall = n_rows >= _ROWS_FOR_A_WEIGHT * (architecture.n_weights(n_columns) + n_columns**2)
    judged: Model | None = None
    history: History = ()
    if config.n_iter is None and not is_large and not is_tall:
        length, judged, history = _rehearse(problem, hidden, length)

    plan = start.with_companions(cycles.plan("main", [length], start, config))
    like = replace(plan.stages[-1], n_steps=plans.n_steps(architecture, config, n_rows))
    upper = plans.upper_layers(like, problem.settings.architecture, config)
    plan = replace(plan, stages=(*plan.stages, *upper), history=history)
    finished = loop.run(loop.begin(plan), [reporting(problem.on_progress, _TASKS)])
    model = finished.model().with_usage(plan.short_sample)
    spread = hidden.spread(judged or stack.bottom(model)) if config.n_iter is None else 1.0
    return finished, model, Uncertainty.of(evidence, spread)


def _rehearse(problem: Problem, hidden: HiddenCells, longest: int) -> tuple[int, Model | None, History]:
    """The number of updates that the hidden cells allow, the rehearsed model, and the record of the search."""
    lengths = [longest // divisor for divisor in _SEARCH_CYCLES]
    if not hidden.hidden.any():
        return lengths[0], None, ()
    plan = cycles.plan("search", lengths, problem.start(hidden.rest), problem.settings.training)
    stopping = EarlyStopping(lengths, hidden.log_scores)
    finished = loop.run(loop.begin(plan), [reporting(problem.on_progress, _TASKS), stopping])
    assert stopping.kept
    return stopping.kept.n_steps if stopping.has_stopped else longest, stopping.kept, finished.history


def _completed(table: TableModel, cells: Evidence) -> np.ndarray:
    model = table.model
    evidence = table.evidence(cells)
    seed = model.config.random_state + model.n_steps
    if model.config.whiten:  # it learns from the latent values behind the zeros, which `draws` does not show
        return Completions(model.network, evidence, seed).draw(model.network)[:, 0]
    x = table.posterior(evidence, seed).draws(1)[0] if evidence.unknown.any() else evidence.lower
    return x.astype(np.float32)


def _filler(finished: Progress) -> Any:
    return finished.fetch(FILLER) if FILLER in finished.states else None
