"""Trains a model on recordings."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax

from gammabm import options
from gammabm.audio.dsp import front_end
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io import inputs
from gammabm.audio.tasks import corpus, mixtures, novelty
from gammabm.audio.tasks.corpus import OnError
from gammabm.errors import InputError, TrainingError
from gammabm.models.architectures import Architecture
from gammabm.models.config import TrainingConfig
from gammabm.storage import checkpoints
from gammabm.storage.models import ModelFile
from gammabm.training import loop, noise, recipes
from gammabm.training.devices import Devices
from gammabm.training.plan import check_size, prepare
from gammabm.training.stages import Layout

log = logging.getLogger("gammabm")

OnProgress = Callable[[str, int, int], None]
"""Takes the name of a task, the work done and the total."""


def ignore_progress(task: str, done: int, total: int) -> None:
    pass


def stop(error: InputError) -> None:
    raise error


def split_options(chosen: Mapping[str, Any], n_columns: int = 1) -> tuple[Architecture, TrainingConfig, dict[str, Any]]:
    """The model's options, and those that are left for the front end."""
    chosen = options.given(chosen)
    options.refuse_unknown(chosen, recipes.known_options() + FrontEnd.names())
    audio = {name: chosen.pop(name) for name in FrontEnd.names() if name in chosen}
    architecture, config = recipes.resolve(chosen, n_columns)
    if architecture.domain == "binary":
        raise InputError(f"kind {architecture.kind!r} is for binary data, and magnitudes are not")
    return architecture, config, audio


def train(
    recordings: inputs.Inputs,
    chosen: Mapping[str, Any],
    checkpoint: Path | None,
    resume: bool,
    on_progress: OnProgress,
    on_error: OnError,
) -> ModelFile:
    _, config, audio = split_options(chosen)
    paths, rates = corpus.survey([source.path for source in inputs.find(recordings)], on_error)
    front = front_end.choose(config.recipe, audio, rates)
    architecture, config, _ = split_options(chosen, front.n_columns)
    check_size(architecture, config, front.n_columns)
    if len(paths) < jax.process_count():
        raise InputError(f"{jax.process_count()} hosts need at least as many files, and there are {len(paths)}")
    share = paths[jax.process_index() :: jax.process_count()]
    if prior := bool(config.noise_steps):
        mixtures.check_front_end(front)
    elif front.pauses is not None:
        raise InputError("option 'pauses' is for the restoration recipe")
    with corpus.prepared(share, front, on_error, lambda done: on_progress("Reading", done, len(share)), prior) as data:
        kept = data.rows.shape[0]
        log.info(
            f"{len(data.paths)} files at {front.sample_rate} Hz: kept {kept:,} of {data.n_frames:,} frames "
            f"({kept / data.n_frames:.0%}); the rest is silence"
        )
        layout = Layout(repr(front), tuple(front.importance().tolist()), 2 * front.context + 1)
        plan = prepare(data.rows, architecture, config, layout)
        if prior:
            examples = mixtures.Mixtures(data.paths, front, config.random_state, Devices(config.batch_size).count)
            front = replace(front, pauses=examples.pauses)
            plan = replace(plan, stages=[*plan.stages, noise.stage(examples, front.n_bins, config)])
        progress = checkpoints.resume(checkpoint, plan) if checkpoint and resume else loop.begin(plan)
        if progress.position:
            log.info(f"resuming at step {progress.position:,} of {plan.n_steps:,}")

        def show(progress: loop.Progress) -> None:
            # The noise estimator's steps take far longer than the RBM's, so each has its own estimate of the time.
            first = plan.n_steps - config.noise_steps
            if progress.position <= first:
                on_progress("Training", progress.position, first)
            else:
                on_progress("Training the noise estimator", progress.position - first, config.noise_steps)

        show(progress)
        try:
            model = loop.train(progress, [checkpoints.saver(checkpoint), show] if checkpoint else [show])
        except TrainingError:
            if checkpoint:
                checkpoint.unlink(missing_ok=True)  # resuming would only fail again
            raise
        return ModelFile(
            model, front.as_dict(), novelty.typical_energy(model, front, data.rows) if config.density else None
        )
