"""Trains a bundle of models on recordings."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gammabm import options
from gammabm.audio.bundle import Bundle
from gammabm.audio.dsp import front_end as front_ends
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.recordings import Recording
from gammabm.audio.io.sound import Sound
from gammabm.audio.packaged import FILES
from gammabm.audio.repair.denoiser import mixtures
from gammabm.audio.repair.denoiser.model import DENOISER, Denoiser
from gammabm.audio.repair.denoiser.training import with_denoiser
from gammabm.audio.repair.speech.model import DETECTOR, SpeechDetector
from gammabm.audio.repair.speech.search import find_speech
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import novelty
from gammabm.audio.tasks.detection import THRESHOLDS
from gammabm.audio.temporal import TEMPORAL
from gammabm.audio.training import corpus, thresholds, validation
from gammabm.audio.training import settings as audio_settings
from gammabm.audio.training.corpus import Corpus
from gammabm.audio.training.temporal import TemporalTraining
from gammabm.errors import InputError, OnError, TrainingError, stop
from gammabm.filling.model import FILLER
from gammabm.filling.training import initial_filler, with_filler
from gammabm.models.model import MAIN
from gammabm.models.records import Record
from gammabm.recipes import Settings
from gammabm.runtime.devices import Devices
from gammabm.storage import resuming
from gammabm.storage.bundles import ModelFile
from gammabm.storage.checkpoints import Checkpoint
from gammabm.storage.entries import fingerprint
from gammabm.training import loop, plans
from gammabm.training.callbacks import OnProgress, measuring, reporting
from gammabm.training.data import Data, check_size
from gammabm.training.plan import Callback, Plan, Progress

log = logging.getLogger("gammabm")

_TASKS = {
    "main": "Training",
    "finetune": "Training",
    "binary": "Training",
    "noise": "Training the denoiser",
    TEMPORAL: "Training the temporal model",
}
"""The steps of another model take longer than the main one's, so they have their own estimate of the time left."""
_JUDGED_PIECES, _SPEECH_SHARE = 10, 0.9
"""A corpus counts as speech if the detector finds speech in this share of so many pieces of it."""


@dataclass(frozen=True)
class Job:
    """The arguments of `AudioModel.train`."""

    recordings: list[Recording]
    options: Mapping[str, Any]
    validation: list[Recording]
    noise: list[Recording]
    init: Bundle | None
    checkpoint: Path | None
    resume: bool
    on_progress: OnProgress
    on_record: Callable[[Record], object] | None
    on_error: OnError


def train(job: Job) -> Bundle:
    _refuse_shared(job.recordings, job.validation, "for validation, so it is not held out")
    _refuse_shared(job.recordings, job.noise, "as noise")
    settings, front_end, readable = _settle(job)
    if len(readable) < jax.process_count():
        raise InputError(f"{jax.process_count()} hosts need at least as many files, and there are {len(readable)}")
    share = readable[jax.process_index() :: jax.process_count()]
    unit_rms = settings.companions.noise_steps > 0  # a prior for denoising describes sound with an RMS of 1
    held_out = _held_out(job, front_end, unit_rms)

    def on_file(done: int) -> None:
        job.on_progress("Reading", done, len(share))

    with ExitStack() as files:
        prepared = files.enter_context(corpus.prepared(share, front_end, job.on_error, on_file, unit_rms))
        kept = prepared.rows.shape[0]
        n_files = "1 file" if len(prepared.paths) == 1 else f"{len(prepared.paths)} files"
        log.info(
            f"{n_files} at {front_end.sample_rate} Hz: {kept:,} of {prepared.n_frames:,} frames "
            f"({kept / prepared.n_frames:.0%}) are not silent, and are kept"
        )
        data = Data(prepared.rows, settings.architecture, settings.training.random_state)
        plan = _plan(settings, front_end, data, job.init)
        layout = _layout(front_end)
        detectors = {}
        if settings.companions.noise_steps:
            examples = _mixtures(job, settings, front_end, prepared)
            plan = with_denoiser(plan, _initial_denoiser(settings, job.init), examples)
            front_end = replace(front_end, pauses=examples.pauses)
            detectors = _detectors(examples, front_end)
            if job.noise:
                layout["noise"] = examples.noise_checksum
        temporal = _temporal(job, settings, front_end, prepared, files)
        if temporal:
            plan = temporal.added_to(plan)
        false_alarms = settings.companions.false_alarms
        pieces = thresholds.Pieces.of(prepared.paths, front_end) if false_alarms else None
        origin = fingerprint(job.init.main.model) if job.init else None
        run = resuming.Run(settings, data, layout, origin)
        finished = _run(job, run, plan, partial(_bundle, front_end, temporal), held_out)
        models = {**_bundle(front_end, temporal, finished).models, **detectors}
        if temporal:
            models[f"{MAIN}.{TEMPORAL}"] = temporal.finished(finished, models[MAIN])
        if pieces:
            limits = thresholds.fit(models[MAIN], pieces, false_alarms, job.on_progress)
            models[f"{MAIN}.{THRESHOLDS}"] = limits
        bundle = Bundle(models)
        return _calibrated(bundle, prepared) if settings.training.density else bundle


def _settle(job: Job) -> tuple[Settings, FrontEnd, list[Recording]]:
    """The settings, the front end, and the recordings that can be opened."""
    chosen = options.given(job.options)
    if job.init:
        main = job.init.main
        chosen = audio_settings.inherited(job.init.to_file().settings(main.model), main.front_end, chosen)
    if job.checkpoint and job.resume and Checkpoint.load(job.checkpoint).format_version < 5:
        chosen.setdefault("whiten", False)  # such a run had no temporal model
    recipe = audio_settings.of_model(chosen).training.recipe
    readable, rates = corpus.survey(job.recordings, job.on_error)
    front_end = front_ends.choose(recipe, options.given(FrontEnd.among(chosen)), rates)
    settings = audio_settings.of_model(chosen, front_end)
    check_size(settings.architecture, settings.training.batch_size, front_end.n_columns)
    if settings.companions.false_alarms and jax.process_count() > 1:
        raise InputError("a threshold for `detect` is set on one host only; train this model without --coordinator")
    if settings.companions.noise_steps:
        mixtures.check_front_end(front_end)
    elif front_end.pauses is not None:
        raise InputError("option 'pauses' is for the restoration recipe")
    elif job.noise:
        raise InputError("recordings of noise are for the restoration recipe")
    return settings, front_end, readable


def _plan(settings: Settings, front_end: FrontEnd, data: Data, init: Bundle | None) -> Plan:
    """The stages that train the network, and any filler beside it."""
    network = init.main.model.network if init else data.initial_network(data.scaling())
    importance = tuple(front_end.importance().tolist())
    plan = plans.whole_run(network, data, settings.training, importance)
    if settings.training.binary:
        plan = plans.with_binary_refit(plan, importance)
    if init:
        plan = plans.starting_from(plan, init.main.model)
    if init and init.companion(MAIN, FILLER) and settings.architecture.is_stack:
        log.info("a stack cannot fill bands, so the new model does not get the initial model's filler")
    if settings.companions.imputer:
        filler = init.companion(MAIN, FILLER) if init else initial_filler(data)
        plan = with_filler(plan, filler, front_end.n_stacked)
    return plan


def _temporal(
    job: Job, settings: Settings, front_end: FrontEnd, prepared: Corpus, files: ExitStack
) -> TemporalTraining | None:
    """It reads the recordings a second time, into a temporary file that lasts as long as `files`."""
    past, config = settings.companions.past, settings.training
    if past is None:
        return None
    windows = files.enter_context(corpus.prepared(prepared.paths, front_end, stop, past=past))
    data = Data(windows.rows, settings.architecture, config.random_state)
    earlier = job.init.companion(MAIN, TEMPORAL) if job.init else None
    return TemporalTraining.begin(data, past, config, earlier, job.on_progress)


def _mixtures(job: Job, settings: Settings, front_end: FrontEnd, prepared: Corpus) -> mixtures.Mixtures:
    config = settings.training
    noises = corpus.survey(job.noise, job.on_error)[0] if job.noise else []
    return mixtures.Mixtures(prepared.paths, noises, front_end, config.random_state, Devices(config.batch_size).count)


def _initial_denoiser(settings: Settings, init: Bundle | None) -> Denoiser:
    n_steps = settings.companions.noise_steps
    earlier = init.companion(MAIN, DENOISER) if init else None
    return replace(earlier, n_steps=n_steps) if earlier else Denoiser.untrained(settings.training.random_state, n_steps)


def _detectors(examples: mixtures.Mixtures, front_end: FrontEnd) -> dict[str, SpeechDetector]:
    """The packaged speech detector under its name in a bundle, if the clean sound is speech."""
    detector = Bundle.from_file(ModelFile.load(FILES["restoration"])).companion(MAIN, DETECTOR)
    pieces = examples.clean_pieces(_JUDGED_PIECES)
    speech = find_speech(detector, Sound(front_end.sample_rate, len(pieces), [pieces]))
    if speech.present.mean() < _SPEECH_SHARE:
        return {}
    log.info("the recordings are speech, so this model will leave other sound alone")
    return {f"{MAIN}.{DETECTOR}": detector}


def _run(
    job: Job, run: resuming.Run, plan: Plan, snapshot: Callable[[Progress], Bundle], held_out: np.ndarray | None
) -> Progress:
    callbacks: list[Callback] = []
    if held_out is not None:  # the other stages leave the RBM as it is
        callbacks.append(measuring(validation.Validation(plan.short_sample, held_out), stages=("main", "finetune")))
    if job.checkpoint:
        callbacks.append(resuming.saver(job.checkpoint, run, lambda now: snapshot(now).to_file()))
    if job.on_record:
        on_record = job.on_record
        callbacks.append(lambda now: on_record(dict(now.history[-1])))
    report = reporting(job.on_progress, _TASKS)

    start = resuming.resume(job.checkpoint, run, plan) if job.checkpoint and job.resume else loop.begin(plan)
    if start.position:
        log.info(f"resuming at step {start.position:,} of {plan.n_steps:,}")
    report(start)
    try:
        finished = loop.run_and_check(start, [*callbacks, report])
    except TrainingError:
        if job.checkpoint:
            job.checkpoint.unlink(missing_ok=True)  # resuming would only fail again
        raise
    summaries = [line for line in map(validation.summary, finished.history) if line]
    if held_out is not None and summaries:
        log.info(f"log-spectral {summaries[-1]}")
    return finished


def _bundle(front_end: FrontEnd, temporal: TemporalTraining | None, progress: Progress) -> Bundle:
    """The models as they stand. The options of the main one name only the stages that have begun."""
    model = progress.model()
    params = model.network.params
    config = replace(model.config, finetune=bool(params.decoder), binary=bool(params.binary_decoder))
    model = replace(model, config=config).with_usage(progress.plan.short_sample)
    companions = {f"{MAIN}.{name}": progress.fetch(name) for name in progress.plan.models if name != MAIN}
    if temporal:
        companions[f"{MAIN}.{TEMPORAL}"] = temporal.as_it_stands(progress)
    return Bundle({MAIN: SpectralModel(model, front_end)} | companions)


def _calibrated(bundle: Bundle, prepared: Corpus) -> Bundle:
    main = bundle.main
    typical_energy = novelty.typical_energy(main.model, main.front_end, prepared.rows)
    return Bundle({**bundle.models, MAIN: replace(main, typical_energy=typical_energy)})


def _layout(front_end: FrontEnd) -> dict[str, Any]:
    """What a checkpoint must know of the front end."""
    return {
        "description": repr(front_end),
        "importance": front_end.importance().tolist(),
        "n_frames": front_end.n_stacked,
    } | ({"smoothing": front_end.smoothing} if front_end.smoothing > 1 else {})


def _refuse_shared(recordings: list[Recording], others: list[Recording], other_use: str) -> None:
    unseen = {item.resolve() for item in others if isinstance(item, Path)}
    if not unseen:
        return
    for path in recordings:
        if isinstance(path, Path) and path.resolve() in unseen:
            raise InputError(f"{path}: this is given both for training and {other_use}")


def _held_out(job: Job, front_end: FrontEnd, unit_rms: bool) -> np.ndarray | None:
    if not job.validation:
        return None
    try:
        return corpus.sample(job.validation, front_end, job.on_error, unit_rms)
    except InputError as error:
        raise InputError(f"validation: {error}") from None
