"""Training on rows as they arrive, through the same loop as any other run."""

from collections.abc import Iterable
from dataclasses import replace

import jax
import numpy as np

from gammabm.errors import InputError
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model
from gammabm.training import health, loop, stages
from gammabm.training.plan import Plan
from gammabm.training.rows import ArrayRows, Shuffled
from gammabm.training.step import State


def partial_fit(
    model: Model, config: TrainingConfig, state: State | None, rows: np.ndarray, callbacks: Iterable[loop.Callback] = ()
) -> tuple[Model, State]:
    """One pass over `rows`, from `model` and the optimiser's `state` after the last pass, if there was one.

    No end is known, so the rate is constant: a fifth of the peak of a schedule that would decay.
    """
    stage, *later = stages.plan(model.architecture, config, len(rows))
    if later:
        raise InputError("partial_fit is not possible with binary or finetune, which follow a whole fit")
    rate = stage.learning_rate / (5 if stage.cosine else 1)
    steady = replace(stage, n_steps=-(-len(rows) // config.batch_size), learning_rate=rate, cosine=False)
    shuffled = Shuffled(ArrayRows(rows), config.random_state + model.n_steps)
    n_rows = len(rows) + (model.n_rows if model.n_steps else 0)
    plan = Plan(model.network, config, [steady], shuffled, n_rows, rows[:2048], model.n_steps)
    same_chains = (config.batch_size, config.persistent) == (model.config.batch_size, model.config.persistent)
    start = loop.Progress(plan, 0, state) if state and same_chains else loop.begin(plan)
    finished = loop.run(replace(start, history=model.history), callbacks)
    model = finished.model()
    health.check_finite(plan, model)
    return model, jax.device_get(finished.state)
