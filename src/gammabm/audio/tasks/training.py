"""Trains a model on recordings."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gammabm import options
from gammabm.audio.dsp import front_end
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.recordings import Recording
from gammabm.audio.tasks import corpus, mixtures, novelty
from gammabm.audio.tasks.corpus import OnError
from gammabm.errors import InputError, TrainingError
from gammabm.models.architectures import Architecture
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Record
from gammabm.storage import checkpoints
from gammabm.storage.models import ModelFile
from gammabm.training import continuation, loop, noise, recipes, validation
from gammabm.training.devices import Devices
from gammabm.training.plan import check_size, prepare
from gammabm.training.stages import Layout

log = logging.getLogger("gammabm")

OnProgress = Callable[[str, int, int], None]
"""Takes the name of a task, the work done and the total."""
OnRecord = Callable[[Record], object]


@dataclass(frozen=True)
class Job:
    recordings: list[Recording]
    options: Mapping[str, Any]
    validation: list[Recording]
    init: ModelFile | None
    checkpoint: Path | None
    resume: bool


def ignore_progress(task: str, done: int, total: int) -> None:
    pass


def stop(error: InputError) -> None:
    raise error


def refuse_unknown(chosen: Mapping[str, Any]) -> None:
    options.refuse_unknown(chosen, recipes.known_options() + FrontEnd.names())


def split_options(chosen: Mapping[str, Any], n_columns: int = 1) -> tuple[Architecture, TrainingConfig, dict[str, Any]]:
    """The model's options, and those that are left for the front end."""
    chosen = options.given(chosen)
    refuse_unknown(chosen)
    audio = {name: chosen.pop(name) for name in FrontEnd.names() if name in chosen}
    architecture, config = recipes.resolve(chosen, n_columns)
    if architecture.domain == "binary":
        raise InputError(f"kind {architecture.kind!r} is for binary data, and magnitudes are not")
    return architecture, config, audio


def train(job: Job, on_progress: OnProgress, on_record: OnRecord | None, on_error: OnError) -> ModelFile:
    chosen, checkpoint = job.options, job.checkpoint
    if job.init:
        chosen = continuation.inherit(job.init.model, job.init.front_end or {}, chosen)
    _, config, audio = split_options(chosen)
    _refuse_shared(job.recordings, job.validation)
    paths, rates = corpus.survey(job.recordings, on_error)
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
    held_out = _held_out(job.validation, front, prior, on_error) if job.validation else None
    with corpus.prepared(share, front, on_error, lambda done: on_progress("Reading", done, len(share)), prior) as data:
        kept = data.rows.shape[0]
        log.info(
            f"{len(data.paths)} files at {front.sample_rate} Hz: kept {kept:,} of {data.n_frames:,} frames "
            f"({kept / data.n_frames:.0%}); the rest is silence"
        )
        layout = Layout(repr(front), tuple(front.importance().tolist()), 2 * front.context + 1)
        plan = prepare(data.rows, architecture, config, layout)
        if job.init:
            plan = continuation.continuing(plan, job.init.model)
        if held_out is not None:
            plan = replace(plan, validation=validation.Validation(plan.short_sample, held_out))
        if prior:
            examples = mixtures.Mixtures(data.paths, front, config.random_state, Devices(config.batch_size).count)
            front = replace(front, pauses=examples.pauses)
            plan = replace(plan, stages=[*plan.stages, noise.stage(examples, front.n_bins, config)])
        progress = checkpoints.resume(checkpoint, plan) if checkpoint and job.resume else loop.begin(plan)
        if progress.position:
            log.info(f"resuming at step {progress.position:,} of {plan.n_steps:,}")

        def show(progress: loop.Progress) -> None:
            # The noise estimator's steps take far longer than the RBM's, so each has its own estimate of the time.
            first = plan.n_steps - config.noise_steps
            if progress.position <= first:
                on_progress("Training", progress.position, first)
            else:
                on_progress("Training the noise estimator", progress.position - first, config.noise_steps)

        callbacks: list[loop.Callback] = [checkpoints.saver(checkpoint, front.as_dict())] if checkpoint else []
        if on_record:
            callbacks.append(lambda progress: on_record(dict(progress.history[-1])))
        show(progress)
        try:
            model = loop.train(progress, [*callbacks, show]).with_usage(plan.short_sample)
        except TrainingError:
            if checkpoint:
                checkpoint.unlink(missing_ok=True)  # resuming would only fail again
            raise
        if plan.validation and (lines := list(filter(None, map(validation.summary, model.history)))):
            log.info(f"log-spectral {lines[-1]}")
        return ModelFile(
            model, front.as_dict(), novelty.typical_energy(model, front, data.rows) if config.density else None
        )


def _refuse_shared(recordings: list[Recording], held_out: list[Recording]) -> None:
    if unseen := {item.resolve() for item in held_out if isinstance(item, Path)}:
        for path in recordings:
            if isinstance(path, Path) and path.resolve() in unseen:
                raise InputError(f"{path}: this is given both for training and for validation, so it is not held out")


def _held_out(recordings: list[Recording], front: FrontEnd, unit_rms: bool, on_error: OnError) -> np.ndarray:
    try:
        return corpus.sample(recordings, front, on_error, unit_rms)
    except InputError as error:
        raise InputError(f"validation: {error}") from None
