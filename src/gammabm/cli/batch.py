"""Runs a command over many files, on all cores, and goes on past those that fail."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from gammabm.audio.io import inputs
from gammabm.cli import console, outputs
from gammabm.errors import InputError

T = TypeVar("T")

_SMALL_AUDIO, _SMALL_CODES = 2**21, 2**26
"""Files below these sizes, in bytes, are processed several at a time. A larger file keeps all cores busy by itself,
and must stop at once when the user interrupts."""


def each(task: str, function: Callable[[Path], T], paths: Sequence[Path]) -> Iterator[T | InputError]:
    """The result for each file in order, or its failure. Small files are taken several at a time."""
    from gammabm.runtime.threads import in_threads

    def attempt(path: Path) -> T | InputError:
        try:
            return function(path)
        except (InputError, OSError) as error:
            return console.naming(path, InputError(console.describe(error)))

    def is_small(path: Path) -> bool:
        limit = _SMALL_CODES if path.suffix == ".safetensors" else _SMALL_AUDIO
        return os.path.isfile(path) and path.stat().st_size < limit  # noqa: PTH113 (is_file fails on too long a name)

    def results() -> Iterator[T | InputError]:
        for small, run in groupby(paths, is_small):
            if small:
                yield from in_threads(attempt, run)
            else:
                yield from map(attempt, run)

    return console.track(task, results(), len(paths))


def convert_each(
    task: str,
    convert: Callable[[Path, Path], T],
    names: Sequence[str],
    output: Path,
    also_read: Sequence[Path | None],
    suffix: str,
    *,
    force: bool,
    resume: bool,
    accepted: frozenset[str] = inputs.AUDIO_SUFFIXES,
    converted: Callable[[Path, Path, T], object] = lambda *_: None,
    finish: Callable[[list[InputError]], object] = len,
) -> None:
    """Turn each input file into one output file. `also_read` are other files that must not be overwritten.

    `convert` may run in any thread. `converted` is given its results in order, and `finish` the failures at the end.
    """
    if force and resume:
        raise InputError("--force replaces the outputs that exist and --resume keeps them, so choose one")
    sources = inputs.find(names, accepted)
    jobs = list(zip(sources, outputs.for_each(names, sources, output, suffix), strict=True))
    protected = outputs.read_by(names, sources, *also_read)
    finished = outputs.check([target for _, target in jobs], protected, force, resume)
    if finished:  # every write is atomic, so an output that exists is whole
        console.note(f"keeping {len(finished)} of {len(jobs)} outputs from the earlier run")
    targets = {source.path: target for source, target in jobs if target not in finished}
    results = each(task, lambda source: convert(source, targets[source]), list(targets))
    failures = []
    with console.collecting_failures() as fail:
        for result, (source, target) in zip(results, targets.items(), strict=True):
            if isinstance(result, InputError):
                failures.append(result)
                fail(result)
            else:
                converted(source, target, result)
                print(console.printable(str(target)))
        finish(failures)
