"""Runs a command over many files, on all cores, and goes on past those that fail."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from gammabm.audio.io import inputs
from gammabm.cli import console, outputs
from gammabm.cli.ledger import Ledger
from gammabm.errors import InputError
from gammabm.reports import clips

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


@dataclass(frozen=True)
class Done:
    """An input whose output is finished."""

    source: Path
    target: Path
    result: Any
    is_new: bool
    """It is False if the output was kept from an earlier run."""


class Batch:
    """Turns each input file into one output file. Making it checks, before any work, that nothing would be lost.

    `settings` holds all that the outputs depend on beside the inputs. `also_read` must not be overwritten either.
    """

    def __init__(
        self,
        task: str,
        names: Sequence[str],
        output: Path,
        suffixes: outputs.Suffixes,
        *,
        settings: Any,
        also_read: Sequence[Path | None],
        force: bool,
        resume: bool,
        accepted: frozenset[str] = inputs.AUDIO_SUFFIXES,
    ) -> None:
        if force and resume:
            raise InputError("--force replaces the outputs that exist and --resume keeps them, so choose one")
        self._task = task
        self._ledger = Ledger(None if outputs.is_one_file(names, output) else output, task, settings)
        sources = self._without_outputs(inputs.find(names, accepted), names)
        if resume:
            sources = _without_targets(sources, names, output, suffixes)
        choices = outputs.choices(names, sources, output, suffixes)
        self.targets = {source.path: targets for source, targets in zip(sources, choices, strict=True)}
        """For each input, the names of which its output gets one."""
        self.protected = outputs.read_by(names, sources, *also_read)
        self._existing = outputs.check([path for targets in choices for path in targets], self.protected, force, resume)

    def run(
        self,
        convert: Callable[[Path, Sequence[Path]], Any],
        converted: Callable[[Done], object] = lambda _: None,
        finish: Callable[[list[InputError]], object] = lambda _: None,
    ) -> None:
        """`convert` writes one of an input's targets, in any thread, and returns a result that JSON can hold.

        `converted` is given every finished output in order, kept or new, and `finish` the failures at the end.
        """
        failures = []
        n_kept = 0
        with console.collecting_failures() as fail:
            for done in each(self._task, partial(self._keep_or_convert, convert), list(self.targets)):
                if isinstance(done, InputError):
                    failures.append(done)
                    fail(done)
                    continue
                converted(done)
                if done.is_new:
                    print(console.printable(str(done.target)))
                else:
                    n_kept += 1
            if n_kept:
                console.note(f"kept {n_kept} of {len(self.targets)} outputs from the earlier run")
            finish(failures)

    def _keep_or_convert(self, convert: Callable[[Path, Sequence[Path]], Any], source: Path) -> Done:
        targets = self.targets[source]
        existing = [target for target in targets if target in self._existing]
        finished = self._ledger.finished(source, existing)
        target, result = finished or self._ledger.make(partial(convert, source, targets), source, targets, existing)
        for other in targets:
            if other != target and other.exists():
                console.note(f"{other} is from an earlier run, and the output is now {target}")
        return Done(source, target, result, is_new=not existing)

    def _without_outputs(self, found: Sequence[inputs.Source], names: Sequence[str]) -> list[inputs.Source]:
        """Leave out the outputs and the report clips of earlier runs, which an input folder may hold."""
        named = set(map(Path, names))
        sources = [
            source
            for source in found
            if source.path in named or not (clips.is_clip(source.relative) or self._ledger.wrote(source.path))
        ]
        if not sources:
            raise InputError("the inputs hold only files that an earlier run wrote")
        if len(sources) < len(found):
            console.note(f"skipping {len(found) - len(sources)} files among the inputs, which an earlier run wrote")
        return sources


def _without_targets(
    sources: Sequence[inputs.Source], names: Sequence[str], output: Path, suffixes: outputs.Suffixes
) -> list[inputs.Source]:
    """Leave out the files in the output folder that have the name of another input's output, recorded or not."""
    folder = output.resolve()
    outside = [source for source in sources if not source.path.resolve().is_relative_to(folder)]
    if len(outside) in (0, len(sources)):
        return list(sources)
    targets = {path.resolve() for paths in outputs.choices(names, outside, output, suffixes) for path in paths}
    return [source for source in sources if source.path.resolve() not in targets]
