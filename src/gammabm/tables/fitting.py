"""Fits a `TableModel` to the rows of a table, all at once or a few at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from gammabm.errors import InputError
from gammabm.filling.model import FILLER
from gammabm.filling.training import initial_filler, with_filler
from gammabm.inference import likelihood
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model
from gammabm.recipes import Settings
from gammabm.runtime import trees
from gammabm.runtime.blocks import BLOCK_ROWS
from gammabm.runtime.compilation import to_device
from gammabm.storage import serialiser
from gammabm.tables import cells, cycles, gaussian_em
from gammabm.tables.completions import Completions
from gammabm.tables.model import TableModel
from gammabm.training import loop, plans
from gammabm.training.callbacks import OnProgress, reporting
from gammabm.training.data import Data, check_size
from gammabm.training.plan import MAIN, Progress
from gammabm.training.rows import ArrayRows

_TASKS = {"search": "Choosing the length of training", "main": "Training", "finetune": "Fine-tuning"}
_USAGE_FROM_STEPS = 1000
"""A shorter run of an unwhitened model would be slowed noticeably by measuring how much each unit is used."""


def fit(x: np.ndarray, settings: Settings, limits: np.ndarray | None, on_progress: OnProgress) -> TableModel:
    config = settings.training
    report = reporting(on_progress, _TASKS)
    data, models = _initial_models(x, settings, limits, on_progress)
    if config.whiten:
        evidence = cells.to_evidence(x, limits, models[MAIN].transform.zero_bounds())
        start, steering = cycles.begin(models, data, evidence, config)
        finished = loop.run(start, [report, *steering])
        model = finished.model().with_usage(finished.plan.short_sample)
    else:
        plan = plans.whole_run(models[MAIN], data, config)
        if FILLER in models:
            plan = with_filler(plan, models[FILLER])
        finished = loop.run_and_check(loop.begin(plan), [report])
        model = finished.model()
        if plan.n_steps >= _USAGE_FROM_STEPS:
            model = model.with_usage(plan.short_sample[:BLOCK_ROWS])
    if config.density:
        on_progress("Computing log Z", 0, 1)
        model = replace(model, log_z=likelihood.log_z(model))
        on_progress("Computing log Z", 1, 1)
    n_epochs = config.n_iter or -(-model.n_steps * config.batch_size // model.n_rows)
    return TableModel(model, _filler(finished), limits, n_epochs)


def untrained(x: np.ndarray, settings: Settings, limits: np.ndarray | None, on_progress: OnProgress) -> TableModel:
    """A model whose transform has been fitted to `x`, and whose weights are random."""
    data, models = _initial_models(x, settings, limits, on_progress)
    model = Model(models[MAIN], settings.training, data.n_rows, n_steps=0)
    return TableModel(model, models.get(FILLER), limits, n_epochs=0)


def partial_fit(table: TableModel, x: np.ndarray, config: TrainingConfig, on_progress: OnProgress) -> TableModel:
    """The model after one more pass over `x`, in which each unknown value is drawn once from its posterior."""
    plan = plans.one_pass(table.model, config, _completed(table, x))
    if table.filler:
        plan = with_filler(plan, table.filler)
    start = loop.begin(plan)
    earlier = table.model.config
    if (config.batch_size, config.persistent) == (earlier.batch_size, earlier.persistent):  # so the chains still fit
        start = replace(start, states=trees.replaced(start.states, table.optimiser))
    finished = loop.run(start, [reporting(on_progress, _TASKS)])
    optimiser = serialiser.to_tensors({name: state._replace(model=None) for name, state in finished.states.items()})
    return TableModel(finished.model(), _filler(finished), table.limits, table.n_epochs + 1, optimiser)


def _initial_models(
    x: np.ndarray, settings: Settings, limits: np.ndarray | None, on_progress: OnProgress
) -> tuple[Data, dict[str, Any]]:
    """The rows, with each unknown value drawn once from a Gaussian that EM fits, and the models to start from."""
    architecture, config = settings.architecture, settings.training
    check_size(architecture, config.batch_size, x.shape[1])

    def data_of(rows: np.ndarray) -> Data:
        return Data(ArrayRows(np.ascontiguousarray(rows, np.float32)), architecture, config.random_state)

    unmeasured = cells.unmeasured(x, limits)
    if config.whiten or unmeasured.any():
        if x.shape[1] > MAX_COVARIANCE_COLUMNS:
            raise InputError(
                f"training with gaps or detection limits is for at most {MAX_COVARIANCE_COLUMNS:,} columns"
            )
        signed = architecture.domain == "real"
        evidence = cells.to_evidence(x, limits, zero_bounds=None if signed else np.zeros(x.shape[1]))
        whitening, latent = gaussian_em.fit(evidence, architecture.domain, config.random_state, on_progress)
        x = np.where(unmeasured, latent if signed else latent.clip(0), x)

    data = data_of(latent if config.whiten else x)
    models: dict[str, Any] = {MAIN: data.initial_network(to_device(whitening) if config.whiten else data.scaling())}
    if settings.companions.imputer:
        models[FILLER] = initial_filler(data_of(x))
    return data, models


def _completed(table: TableModel, x: np.ndarray) -> np.ndarray:
    model = table.model
    evidence = table.evidence(x)
    seed = model.config.random_state + model.n_steps
    if model.config.whiten:  # it learns from the latent values behind the zeros, which `draws` does not show
        return Completions(model.network, evidence, seed).draw(model.network)[:, 0]
    if evidence.unknown.any():
        x = table.posterior(evidence, seed).draws(1)[0]
    return x.astype(np.float32)


def _filler(finished: Progress) -> Any:
    return finished.fetch(FILLER) if FILLER in finished.states else None
