"""Checkpoint files: the state of a training run, from which it can go on exactly."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import jax
import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.models.network import Parameters
from gammabm.storage import container, migrations
from gammabm.storage.arrays import name_parameters, rebuild
from gammabm.storage.atomic import PathLike
from gammabm.training import loop
from gammabm.training.devices import gather
from gammabm.training.loop import Progress
from gammabm.training.plan import Plan

INTERVAL_SECONDS = 5.0


class _Header(msgspec.Struct):
    run: str
    step: int
    n_steps: int
    format_version: int


@dataclass(frozen=True)
class Checkpoint:
    run: str
    """A hash of the options and the data."""
    step: int
    n_steps: int
    format_version: int
    arrays: list[np.ndarray] = field(repr=False)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with container.reading(path, "checkpoint") as (fields, tensors):
            header = msgspec.structs.asdict(msgspec.convert(fields, _Header))
            return cls(**header, arrays=[tensor for _, tensor in sorted(tensors.items())])

    def describe(self) -> dict[str, Any]:
        return {"step": self.step, "n_steps": self.n_steps}


def save(path: Path, progress: Progress) -> None:
    arrays = {f"{index:04}": array for index, array in enumerate(jax.tree.leaves(_named(progress.fetch())))}
    if jax.process_index() == 0:
        header = {"run": _fingerprint(progress.plan), "step": progress.position, "n_steps": progress.plan.n_steps}
        container.write(path, "checkpoint", header, arrays)


def resume(path: Path, plan: Plan) -> Progress:
    """The progress stored at `path`, if it is that of this plan."""
    stored = Checkpoint.load(path)
    current = stored.format_version == container.FORMAT_VERSION
    same = stored.run == _fingerprint(plan) if current else migrations.same_run(stored.format_version, stored.run, plan)
    if same and 0 <= stored.step <= stored.n_steps == plan.n_steps:
        progress = loop.begin(plan, stored.step)
        expected, layout = jax.tree.flatten(_named(progress.state))
        if [(a.shape, a.dtype) for a in stored.arrays] == [(a.shape, a.dtype) for a in expected]:

            def typed(part: Any, named: Any) -> Any:
                return rebuild(part, named) if isinstance(part, Parameters) else named

            named = jax.tree.unflatten(layout, stored.arrays)
            return replace(progress, state=jax.tree.map(typed, progress.state, named, is_leaf=_is_parameters))
    raise InputError(f"{path}: this checkpoint was made from other data or settings")


def saver(path: Path) -> loop.Callback:
    """A callback that saves the run at the first end of a block after each interval."""
    last = time.monotonic()

    def save_if_due(progress: Progress) -> None:
        nonlocal last
        if gather(np.array(time.monotonic() - last >= INTERVAL_SECONDS))[0]:  # one clock decides for all hosts
            save(path, progress)
            last = time.monotonic()

    return save_if_due


def _fingerprint(plan: Plan) -> str:
    architecture = plan.network.architecture
    settings = [architecture.kind, architecture.parametrisation, architecture.changed(), plan.config.changed()]
    text = json.dumps([*settings, plan.layout and asdict(plan.layout)], sort_keys=True)
    return hashlib.sha256(text.encode() + plan.summary + plan.sample.tobytes()).hexdigest()


def _is_parameters(part: Any) -> bool:
    return isinstance(part, Parameters)


def _named(state: Any) -> Any:
    """The state with each set of parameters as a dictionary, which puts its arrays in the order of their names."""
    return jax.tree.map(lambda p: name_parameters(p) if _is_parameters(p) else p, state, is_leaf=_is_parameters)
