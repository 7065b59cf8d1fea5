"""The shape of every command that turns each input file into one output file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gammabm.audio.io import inputs
from gammabm.cli import console, outputs
from gammabm.errors import InputError


def convert_each(
    task: str,
    convert: Callable[[Path, Path], object],
    names: Sequence[str],
    output: Path,
    also_read: Sequence[Path | None],
    force: bool,
    suffix: str = ".wav",
    accepted: frozenset[str] = inputs.AUDIO_SUFFIXES,
    finish: Callable[[list[InputError]], object] = len,
) -> None:
    """`also_read` are other files that must not be overwritten. `finish` is given the failures at the end."""
    failures = []
    sources = inputs.find(names, accepted)
    targets = outputs.for_each(names, sources, output, suffix)
    outputs.check(targets, outputs.read_by(names, sources, *also_read), force)
    with console.collecting_failures() as fail:
        for source, target in console.track(task, zip(sources, targets, strict=True), len(sources)):
            try:
                convert(source.path, target)
            except InputError as error:
                failures.append(console.naming(source.path, error))
                fail(failures[-1])
            else:
                print(console.printable(str(target)))
        finish(failures)
