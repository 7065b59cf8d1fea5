"""Checkpoint files, and training that writes them as it goes."""

import time
from collections.abc import Iterator
from pathlib import Path

import jax
import msgspec
import numpy as np

from gammabm.errors import InputError, TrainingError
from gammabm.storage import container
from gammabm.training.devices import gather
from gammabm.training.run import Run

INTERVAL_SECONDS = 5.0


class _Header(msgspec.Struct):
    run: str
    step: int
    n_steps: int


def save(path: Path, run: Run) -> None:
    leaves = {f"{index:04}": leaf for index, leaf in enumerate(run.snapshot())}
    if jax.process_index() == 0:
        header = _Header(run.fingerprint, run.position, run.n_steps)
        container.write(path, "checkpoint", msgspec.structs.asdict(header), leaves)


def resume(path: Path, run: Run) -> None:
    with container.reading(path, "checkpoint") as (fields, tensors):
        header = msgspec.convert(fields, _Header)
        if header.run != run.fingerprint:
            raise InputError("this checkpoint was made from other data or settings")
        run.restore(header.step, [tensor for _, tensor in sorted(tensors.items())])


def progress(path: Path) -> tuple[int, int]:
    """The steps taken, and the steps of the whole run."""
    with container.reading(path, "checkpoint") as (fields, _):
        header = msgspec.convert(fields, _Header)
        return header.step, header.n_steps


def saving(path: Path, run: Run) -> Iterator[int]:
    """Iterate over `run`, saving it at the first end of a block after each interval."""
    last = time.monotonic()
    try:
        for position in run:
            # Hosts save together, so one clock decides for all.
            if gather(np.array(time.monotonic() - last >= INTERVAL_SECONDS))[0]:
                save(path, run)
                last = time.monotonic()
            yield position
    except TrainingError:
        path.unlink(missing_ok=True)  # resuming would only fail again
        raise
