"""Saves a run to a checkpoint while it goes, and takes it up again from there."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from gammabm.errors import InputError
from gammabm.recipes import Settings
from gammabm.runtime.devices import Devices, gather
from gammabm.storage import container, entries, serialiser
from gammabm.storage.bundles import ModelFile
from gammabm.storage.checkpoints import Checkpoint
from gammabm.storage.migrations import checkpoints as migrations
from gammabm.training import loop
from gammabm.training.data import Data
from gammabm.training.plan import Callback, Plan, Progress

INTERVAL_SECONDS = 5.0


@dataclass(frozen=True)
class Run:
    """What a checkpoint must have been made with, if it is to be resumed."""

    settings: Settings
    data: Data
    layout: dict[str, Any] | None = None
    """What a front end knows about the columns."""
    origin: str | None = None
    """The fingerprint of the model that the run started from."""

    @property
    def data_bytes(self) -> bytes:
        return self.data.summaries.tobytes() + self.data.sample.tobytes()

    def digest(self) -> str:
        described = self.settings.departures()
        if self.origin:
            described.append(self.origin)
        text = json.dumps([*described, self.layout], sort_keys=True)
        return hashlib.sha256(text.encode() + self.data_bytes).hexdigest()

    def wrote(self, stored: Checkpoint) -> bool:
        if stored.format_version < 3:
            return migrations.same_run(stored, self.settings, self.layout, self.data_bytes)
        return stored.run == self.digest()


def save(path: Path, run: Run, progress: Progress, snapshot: ModelFile) -> None:
    """With several hosts, all must call this together."""
    states = serialiser.to_tensors(Devices(progress.plan.config.batch_size).fetch(progress.states))
    checkpoint = Checkpoint(run.digest(), progress.position, progress.plan.n_steps, states, snapshot)
    if jax.process_index() == 0:
        checkpoint.save(path)


def saver(path: Path, run: Run, snapshot: Callable[[Progress], ModelFile]) -> Callback:
    """A callback that saves the run at the first end of a block after each interval."""
    last = time.monotonic()

    def save_if_due(progress: Progress) -> None:
        nonlocal last
        if gather(np.array(time.monotonic() - last >= INTERVAL_SECONDS))[0]:  # one clock decides for all hosts
            save(path, run, progress, snapshot(progress))
            last = time.monotonic()

    return save_if_due


def resume(path: Path, run: Run, plan: Plan) -> Progress:
    """The progress that is stored at `path`. Raise `InputError` if it belongs to another run."""
    stored = Checkpoint.load(path)
    with container.blaming(path):
        if not run.wrote(stored) or not 0 <= stored.step <= stored.n_steps == plan.n_steps:
            raise InputError("this checkpoint was made from other data or settings")
        progress = loop.begin(plan, stored.step)
        tensors = stored.states if stored.format_version >= 5 else migrations.named_states(stored, progress)
        history = entries.to_model(stored.snapshot.main).history if stored.snapshot else ()
        return replace(progress, states=serialiser.from_tensors(progress.states, tensors), history=history)
