"""gammabm restore"""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Force, Format, Inputs, ModelPath, Output, Resume
from gammabm.errors import InputError


def restore(
    inputs: Inputs,
    output: Output,
    model: ModelPath = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="FLAW", help="Repair only this flaw: noise, clipping, dropouts or band. May be repeated."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="LOW-HIGH", help="Fill this band, in Hz. Used alone, it repairs no other flaw. May be repeated."
        ),
    ] = None,
    noise: Annotated[
        Path | None,
        Option(metavar="FILE", help="A recording of the noise alone, at the level that it has in the input."),
    ] = None,
    level: Annotated[
        float | None,
        Option(
            min=-60,
            max=20,
            help="The level of a filled band, in dB relative to its estimate. Default: -18, or -12 with --missing.",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="A folder for report.html, with spectrograms and audio.")
    ] = None,
    form: Format = None,
    resume: Resume = False,
    force: Force = False,
) -> None:
    """Find and repair noise, clipping, drop-outs and lost bands. If no flaw is found, the sound is left unchanged.

    Example: gammabm restore interview.wav -o repaired.wav --report report/
    """
    from gammabm.audio.io import decoding, writing
    from gammabm.audio.io import inputs as finder
    from gammabm.audio.repair.outcome import Outcome
    from gammabm.cli import outputs
    from gammabm.cli.batch import convert_each

    named = [_band(text) for text in missing or []]
    loaded = runtime.load_model(model, "restoration")
    restorer = loaded.restorer(only=only or None, missing=named, noise=noise, level_db=level)
    if report:
        from gammabm.audio.repair.excerpts import most_changed
        from gammabm.reports.repair import RepairReport

        page = RepairReport(report)
        sources = finder.find(inputs)
        outputs.check(page.paths(len(sources)), outputs.read_by(inputs, sources, model, noise), force or resume)

    def convert(source: Path, target: Path) -> Outcome:
        with restorer.restoring(lambda: decoding.opened(source)) as (sound, outcome):
            writing.write(target, sound)
        return outcome

    def converted(source: Path, target: Path, outcome: Outcome) -> None:
        console.note(f"{source}: {outcome}")
        if report:
            page.add(source, outcome, most_changed(source, target))

    def finish(failures: list[InputError]) -> None:
        if report:
            page.write(list(map(str, failures)))
            console.note(f"report: {page.page}")

    convert_each(
        "Restoring",
        convert,
        inputs,
        output,
        [model, noise],
        outputs.audio_suffix(output, form),
        force=force,
        resume=resume,
        converted=converted,
        finish=finish,
    )


def _band(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", text)
    if not match:
        raise InputError(f"--missing {text!r} is not a band in Hz, such as 3400-8000")
    return float(match[1]), float(match[2])
