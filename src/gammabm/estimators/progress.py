"""What `verbose=True` prints."""

import time
from typing import Any

from gammabm.training.callbacks import OnProgress

_INTERVAL_SECONDS = 2.0


def printer(estimator: Any) -> OnProgress:
    """Prints a line when a task begins and when it ends, and every few seconds in between."""
    if not estimator.verbose:
        return lambda task, done, total: None
    start = last_time = time.monotonic()
    last_task = None

    def show(task: str, done: int, total: int) -> None:
        nonlocal last_task, last_time
        now = time.monotonic()
        if task != last_task or done == total or now - last_time >= _INTERVAL_SECONDS:
            print(f"[{type(estimator).__name__}] {task}: {done:,} of {total:,}, after {now - start:.1f} s", flush=True)
            last_task, last_time = task, now

    return show
