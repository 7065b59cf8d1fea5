"""Results go to stdout; progress, notes and errors go to stderr."""

import csv
import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import typer

from gammabm.errors import InputError

T = TypeVar("T")

_LOG_SECONDS = 2
"""Lines of progress in a log are at least this many seconds apart, and at least a tenth of the task's time so far."""


def note(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def naming(path: object, error: InputError) -> InputError:
    """`error`, with the file that it is about in front."""
    return error if str(error).startswith(str(path)) else InputError(f"{path}: {error}")


def printable(text: str) -> str:
    """The text on one line, with every character that a terminal would act on escaped."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_csv(rows: Sequence[Sequence[Any]]) -> None:
    """Each row after the header starts with a path, which is written so that a spreadsheet keeps it as text."""
    header, *lines = rows
    paths = [printable(path if re.match(r"[^\W\d]|/|\.\./", path) else f"./{path}") for path, *_ in lines]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([header, *([path, *line[1:]] for path, line in zip(paths, lines, strict=True))])


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Align the first column to the left and the others to the right. No cell is ever cut to fit the terminal."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")


def print_json(value: Any) -> None:
    def strict(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: strict(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [strict(inner) for inner in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(strict(value), indent=2))


@contextmanager
def progress(detail: Callable[[], str] = str) -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function of (task, done, total) that shows a bar for each task or, in a log, an occasional line.

    `detail` gives the latest figures, which are shown beside the work done.
    """
    if not sys.stderr.isatty():
        starts: dict[str, tuple[float, int]] = {}
        last = time.monotonic()

        def log(task: str, done: int, total: int) -> None:
            nonlocal last
            now = time.monotonic()
            since, first = starts.setdefault(task, (now, done))
            elapsed = now - since
            if first < done < total and now - last > max(_LOG_SECONDS, elapsed / 10):
                left = timedelta(seconds=round(elapsed * (total - done) / (done - first)))
                line = f"{task}: {done / total:.0%}, about {left} left"
                figures = detail()
                note(f"{line}; {figures}" if figures else line)
                last = now

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = [*Progress.get_default_columns(), TextColumn("{task.fields[detail]}")]
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, speed_estimate_period=3600) as bars:
        tasks = {}

        def update(task: str, done: int, total: int) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total, detail="")
            bars.update(tasks[task], completed=done, total=total, detail=detail())

        yield update


def track(task: str, items: Iterable[T], total: int) -> Iterator[T]:
    with progress() as update:
        update(task, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            update(task, done, total)


@contextmanager
def collecting_failures() -> Iterator[Callable[[Exception], None]]:
    """Lets a batch go on past bad files, then names them all and exits with status 1."""
    failures: list[Exception] = []
    try:
        yield failures.append
    finally:
        for failure in failures:
            note(f"error: {describe(failure)}")
    if failures:
        raise typer.Exit(1)
