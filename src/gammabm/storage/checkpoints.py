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
from gammabm.models.model import Model
from gammabm.models.network import Parameters
from gammabm.storage import container, migrations
from gammabm.storage.arrays import name_parameters, rebuild
from gammabm.storage.atomic import PathLike
from gammabm.storage.models import ModelFile, fingerprint
from gammabm.training import loop
from gammabm.training.devices import gather
from gammabm.training.loop import Progress
from gammabm.training.plan import Plan

INTERVAL_SECONDS = 5.0
_MODEL = "model."


class _Header(msgspec.Struct):
    run: str
    step: int
    n_steps: int
    format_version: int
    model: dict[str, Any] | None = None


@dataclass(frozen=True)
class Checkpoint:
    run: str
    """A hash of the options and the data."""
    step: int
    n_steps: int
    format_version: int
    arrays: list[np.ndarray] = field(repr=False)
    snapshot: ModelFile | None = field(default=None, repr=False)
    """The model as it stood, with the history so far. Checkpoints before format 4 have none."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with container.reading(path, "checkpoint") as (fields, tensors):
            header = msgspec.structs.asdict(msgspec.convert(fields, _Header))
            named = {name.removeprefix(_MODEL): tensors.pop(name) for name in list(tensors) if name.startswith(_MODEL)}
            model = header.pop("model")
            snapshot = ModelFile.from_parts(header["format_version"], model, named) if model else None
            return cls(**header, arrays=[tensor for _, tensor in sorted(tensors.items())], snapshot=snapshot)

    def describe(self) -> dict[str, Any]:
        return {"step": self.step, "n_steps": self.n_steps}


def save(path: Path, progress: Progress, front_end: dict[str, Any] | None = None) -> None:
    arrays = {f"{index:04}": array for index, array in enumerate(jax.tree.leaves(_named(progress.fetch())))}
    model = _so_far(progress)
    if jax.process_index() == 0:
        fields, named = ModelFile(model.with_usage(progress.plan.short_sample), front_end).parts()
        arrays |= {_MODEL + name: array for name, array in named.items()}
        header = {"run": _fingerprint(progress.plan), "step": progress.position, "n_steps": progress.plan.n_steps}
        container.write(path, "checkpoint", header | {"model": fields}, arrays)


def resume(path: Path, plan: Plan) -> Progress:
    """The progress stored at `path`, if it is that of this plan."""
    stored = Checkpoint.load(path)
    current = stored.format_version >= 3
    same = stored.run == _fingerprint(plan) if current else migrations.same_run(stored.format_version, stored.run, plan)
    if same and 0 <= stored.step <= stored.n_steps == plan.n_steps:
        progress = loop.begin(plan, stored.step)
        expected, layout = jax.tree.flatten(_named(progress.state))
        if [(a.shape, a.dtype) for a in stored.arrays] == [(a.shape, a.dtype) for a in expected]:

            def typed(part: Any, named: Any) -> Any:
                return rebuild(part, named) if isinstance(part, Parameters) else named

            named = jax.tree.unflatten(layout, stored.arrays)
            state = jax.tree.map(typed, progress.state, named, is_leaf=_is_parameters)
            return replace(progress, state=state, history=stored.snapshot.model.history if stored.snapshot else ())
    raise InputError(f"{path}: this checkpoint was made from other data or settings")


def saver(path: Path, front_end: dict[str, Any] | None = None) -> loop.Callback:
    """A callback that saves the run at the first end of a block after each interval."""
    last = time.monotonic()

    def save_if_due(progress: Progress) -> None:
        nonlocal last
        if gather(np.array(time.monotonic() - last >= INTERVAL_SECONDS))[0]:  # one clock decides for all hosts
            save(path, progress, front_end)
            last = time.monotonic()

    return save_if_due


def _so_far(progress: Progress) -> Model:
    """The model as it stands, with options that name only the stages that have begun."""
    model = progress.model()
    params, noise_steps = model.network.params, model.config.noise_steps
    begun: dict[str, Any] = {"finetune": bool(params.decoder), "binary": bool(params.binary_decoder)}
    return replace(model, config=replace(model.config, **begun, noise_steps=noise_steps * bool(params.noise_estimator)))


def _fingerprint(plan: Plan) -> str:
    architecture = plan.network.architecture
    settings = [architecture.kind, architecture.parametrisation, architecture.changed(), plan.config.changed()]
    settings += [fingerprint(plan.origin)] if plan.origin else []
    text = json.dumps([*settings, plan.layout and asdict(plan.layout)], sort_keys=True)
    return hashlib.sha256(text.encode() + plan.summary + plan.sample.tobytes()).hexdigest()


def _is_parameters(part: Any) -> bool:
    return isinstance(part, Parameters)


def _named(state: Any) -> Any:
    """The state with each set of parameters as a dictionary, which puts its arrays in the order of their names."""
    return jax.tree.map(lambda p: name_parameters(p) if _is_parameters(p) else p, state, is_leaf=_is_parameters)
