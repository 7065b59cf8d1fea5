"""The one driver of training. It keeps the history, and everything else that watches or steers a run is a callback."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import optax

from gammabm.runtime import random
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.devices import Devices
from gammabm.training import health, history, step
from gammabm.training.plan import Callback, Plan, Progress, Stage
from gammabm.training.rows import Examples
from gammabm.training.step import State

_MOST_STEPS, _MOST_VALUES, _MOST_WORK = 512, 2**21, 2**33
"""The limits of one block of steps, which keep it to 8 MB of rows and a second or two of work."""


class _Block(NamedTuple):
    """Every block of a stage has the same shape, and only its first `n_steps` batches are used."""

    batches: jax.Array
    n_steps: int


def begin(plan: Plan, position: int = 0) -> Progress:
    """The start of a run. For a later `position`, the states have the right layout to be filled from a checkpoint."""
    last, _ = plan.locate(max(position - 1, 0))
    states = {name: State(model) for name, model in plan.models.items()}
    for stage in plan.stages[: last + 1]:
        states = _initial_states(plan, stage, {name: state.model for name, state in states.items()})
    return Progress(plan, position, states, plan.history)


def run(progress: Progress, callbacks: Sequence[Callback] = ()) -> Progress:
    """Train to the end of the plan. Raise `TrainingError` if the model diverges."""
    while progress.position < progress.plan.n_steps:
        progress = _run_stage(progress, callbacks)
    health.check_finite(progress)
    return progress


def run_and_check(progress: Progress, callbacks: Sequence[Callback] = ()) -> Progress:
    """Train to the end of the plan. Raise `TrainingError` if the model diverges or its hidden units are dead."""
    progress = run(progress, callbacks)
    health.check_alive(progress.plan, progress.model())
    return progress


def rates_at(schedule: optax.Schedule, steps: np.ndarray) -> np.ndarray:
    """The learning rates at these steps. Compiled code takes them as numbers, so that it serves any schedule."""

    def of_block(block: np.ndarray) -> np.ndarray:
        return np.full(len(block), np.asarray(schedule(block)), np.float32)

    with jax.enable_x64(False):
        return map_rows(of_block, steps.astype(np.float32), _MOST_STEPS)


def _run_stage(progress: Progress, callbacks: Sequence[Callback]) -> Progress:
    """Train to the end of the next stage, or until a callback changes the plan."""
    plan, config = progress.plan, progress.plan.config
    index, start = plan.locate(progress.position)
    stage = plan.stages[index]
    if stage.objectives != progress.stage.objectives:
        models = {name: progress.fetch(name) for name in progress.states}
        progress = replace(progress, states=_initial_states(plan, stage, models))

    devices = Devices(config.batch_size)
    examples = stage.source(progress)
    progress = replace(progress, states=devices.replicate(progress.states))
    names, objectives = tuple(stage.objectives), tuple(stage.objectives.values())
    run_block = step.compiled_block(objectives[0].tuning(progress.states[names[0]].model, stage.batch_size))
    size = _block_size(stage, examples, progress)
    blocks = _blocks(examples, stage.batch_size, size, devices, progress.position, start + stage.n_steps)
    betas = config.beta1, config.beta2
    key = random.key(config.random_state)

    block = next(blocks, None)
    while block is not None and progress.plan is plan:
        rates = rates_at(stage.schedule, progress.position - start + np.arange(_MOST_STEPS))
        first = plan.earlier_steps + progress.position
        states = [progress.states[name] for name in names]
        states, loss = run_block(objectives, states, block.batches, rates, betas, key, first, block.n_steps)
        following = next(blocks, None)  # it is read while the steps are being taken

        record = {
            "step": first + block.n_steps,
            "stage": stage.name,
            "loss": float(loss),
            "learning_rate": float(rates[: block.n_steps].mean()),
        }
        if not np.isfinite(loss):
            raise health.failure(plan, f"training diverged within {first + block.n_steps:,} steps")
        updated = {**progress.states, **dict(zip(names, states, strict=True))}
        progress = Progress(
            plan, progress.position + block.n_steps, updated, history.extended(progress.history, record)
        )
        progress = _called_back(progress, callbacks)
        block = following
    return progress


def _called_back(progress: Progress, callbacks: Sequence[Callback]) -> Progress:
    for callback in callbacks:
        answer = callback(progress)
        if isinstance(answer, Progress):
            progress = answer
    return progress


def _initial_states(plan: Plan, stage: Stage, models: dict[str, object]) -> dict[str, State]:
    batch = np.resize(plan.sample, (stage.batch_size, plan.sample.shape[1]))
    states = {name: State(model) for name, model in models.items()}
    for name, objective in stage.objectives.items():
        states[name] = step.init(objective, models[name], batch)
    return states


def _block_size(stage: Stage, examples: Examples, progress: Progress) -> int:
    values = stage.batch_size * examples.n_columns
    work = sum(objective.work(progress.states[name].model) for name, objective in stage.objectives.items())
    return max(1, min(_MOST_STEPS, _MOST_VALUES // values, int(_MOST_WORK // (stage.batch_size * work))))


def _blocks(
    examples: Examples, batch_size: int, size: int, devices: Devices, start: int, stop: int
) -> Iterator[_Block]:
    """The batches of steps `start` to `stop`, in blocks of `size` steps."""
    share = batch_size // devices.n_hosts
    for position in range(start, stop, size):
        count = min(size, stop - position)
        batches = examples.slice(position * share, count * share).reshape(count, share, -1)
        if count < size:
            padded = np.empty((size, *batches.shape[1:]), np.float32)
            padded[:count] = batches
            batches = padded
        yield _Block(devices.split(batches), count)
