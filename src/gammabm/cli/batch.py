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
    suffix: str,
    *,
    force: bool,
    resume: bool,
    accepted: frozenset[str] = inputs.AUDIO_SUFFIXES,
    finish: Callable[[list[InputError]], object] = len,
) -> None:
    """`also_read` are other files that must not be overwritten. `finish` is given the failures at the end."""
    if force and resume:
        raise InputError("--force replaces the outputs that exist and --resume keeps them, so choose one")
    sources, failures = inputs.find(names, accepted), []
    jobs = list(zip(sources, outputs.for_each(names, sources, output, suffix), strict=True))
    finished = outputs.check([target for _, target in jobs], outputs.read_by(names, sources, *also_read), force, resume)
    if finished:  # every write is atomic, so an output that exists is whole
        console.note(f"keeping {len(finished)} of {len(jobs)} outputs from the earlier run")
    jobs = [job for job in jobs if job[1] not in finished]
    with console.collecting_failures() as fail:
        for source, target in console.track(task, jobs, len(jobs)):
            try:
                convert(source.path, target)
            except (InputError, OSError) as error:
                failures.append(console.naming(source.path, InputError(console.describe(error))))
                fail(failures[-1])
            else:
                print(console.printable(str(target)))
        finish(failures)
