"""Trains a model on recordings."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax

from gammabm import options
from gammabm.audio import corpus, front_end, inputs
from gammabm.audio.corpus import OnError
from gammabm.audio.front_end import FrontEnd
from gammabm.audio.novelty import calibrated
from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.models.settings import Schedule, Structure
from gammabm.storage import checkpoints
from gammabm.training import recipes
from gammabm.training.run import Run, check_size
from gammabm.training.stages import Layout

log = logging.getLogger("gammabm")

OnProgress = Callable[[str, int, int], None]
"""Takes the name of a task, the work done and the total."""


def ignore_progress(task: str, done: int, total: int) -> None:
    pass


def stop(error: InputError) -> None:
    raise error


def split_options(chosen: Mapping[str, Any]) -> tuple[Structure, Schedule, dict[str, Any]]:
    """The model's settings, and the options that are left for the front end."""
    chosen = options.given(chosen)
    audio = {name: chosen.pop(name) for name in FrontEnd.__struct_fields__ if name in chosen}
    structure, schedule = recipes.resolve(chosen, also_known=FrontEnd.__struct_fields__)
    if structure.kind == "bernoulli":
        raise InputError("kind 'bernoulli' is for binary data, and magnitudes are not")
    return structure, schedule, audio


def train(
    recordings: inputs.Inputs,
    chosen: Mapping[str, Any],
    checkpoint: Path | None,
    resume: bool,
    on_progress: OnProgress,
    on_error: OnError,
) -> tuple[Model, FrontEnd]:
    structure, schedule, audio = split_options(chosen)
    paths, rates = corpus.survey([source.path for source in inputs.find(recordings)], on_error)
    front = front_end.choose(schedule.recipe, audio, rates)
    check_size(structure, schedule, front.n_columns)
    if len(paths) < jax.process_count():
        raise InputError(f"{jax.process_count()} hosts need at least as many files, and there are {len(paths)}")
    share = paths[jax.process_index() :: jax.process_count()]
    with corpus.prepared(share, front, on_error, lambda done: on_progress("Reading", done, len(share))) as data:
        kept = data.rows.shape[0]
        log.info(
            f"{len(data.paths)} files at {front.sample_rate} Hz: kept {kept:,} of {data.n_frames:,} frames "
            f"({kept / data.n_frames:.0%}); the rest is silence"
        )
        layout = Layout(repr(front), tuple(front.importance().tolist()), 2 * front.context + 1)
        run = Run(data.rows, structure, schedule, layout)
        if checkpoint and resume:
            checkpoints.resume(checkpoint, run)
            log.info(f"resuming at step {run.position:,} of {run.n_steps:,}")
        on_progress("Training", run.position, run.n_steps)
        for position in checkpoints.saving(checkpoint, run) if checkpoint else run:
            on_progress("Training", position, run.n_steps)
        model = run.finish()
        return (calibrated(model, data.rows) if schedule.recipe == "generative" else model), front
