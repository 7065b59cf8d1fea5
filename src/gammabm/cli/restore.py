"""gammabm restore"""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Force, Format, Inputs, ModelPath, Output, Resume
from gammabm.errors import InputError

if TYPE_CHECKING:
    from gammabm.audio.repair.diagnosis import Diagnosis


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
    always: Annotated[
        bool,
        Option(
            "--always",
            help="Denoise any sound, even if no noise is found. With --only, look for those flaws outside speech too.",
        ),
    ] = False,
    attenuation: Annotated[
        float | None,
        Option(min=0, max=100, metavar="DB", help="The most by which denoising lowers the noise. Default: 34."),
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
    """Find and repair noise, clipping, drop-outs and lost bands in speech. Stretches of other sound are left alone.

    Example: gammabm restore interview.wav -o repaired.wav --report report/
    """
    from gammabm.audio.io.originals import Original
    from gammabm.cli import ledger, outputs
    from gammabm.cli.batch import Batch, Done

    loaded = runtime.load_model(model, "restoration")
    options: dict[str, Any] = {
        "only": only or None,
        "missing": [_band(text) for text in missing or []],
        "level_db": level,
        "always": always,
        "attenuation_db": attenuation,
    }
    restorer = loaded.restorer(noise=noise, **options)
    keep_format = form == "keep"
    batch = Batch(
        "Restoring",
        inputs,
        output,
        outputs.audio_suffixes(output, form, _kept_suffixes),
        settings=[runtime.model_digest(loaded), options, noise and ledger.digest(noise), keep_format],
        also_read=[model, noise],
        force=force,
        resume=resume,
    )
    if report:
        from gammabm.audio.repair.excerpts import most_changed
        from gammabm.reports.repair import RepairReport

        page = RepairReport(report)
        outputs.check(page.paths(len(batch.targets)), batch.protected, force or resume)

    def convert(source: Path, targets: Sequence[Path]) -> dict[str, Any]:
        original = Original(source)
        with restorer.restoring(original.opened) as (sound, outcome):
            notes = original.write_or_copy(targets, sound, keep_format, changed=bool(outcome.repairs))
        return {"said": str(outcome), "measures": _measures(outcome.diagnosis), "notes": notes}

    def converted(done: Done) -> None:
        if done.is_new:
            console.note(f"{done.source}: {done.result['said']}")
        if report:
            page.add(done.source, ledger.digest(done.source), most_changed(done.source, done.target), **done.result)

    def finish(failures: list[InputError]) -> None:
        if not report:
            return
        if resume and page.would_lose_entries():
            raise InputError(
                f"{page.page} was left as it is, because it holds something that this run's report does not; "
                "give --report another folder"
            )
        page.write(list(map(str, failures)))
        console.note(f"report: {page.page}")

    batch.run(convert, converted, finish)


def _kept_suffixes(source: Path) -> list[str]:
    """A file whose format cannot be written is copied if it needs no repair, and otherwise becomes a WAV file."""
    from gammabm.audio.io.originals import Original

    if Original(source).metadata.encoding or source.suffix.lower() == ".wav":
        return [source.suffix]
    return [source.suffix, ".wav"]


def _measures(found: "Diagnosis | None") -> list[tuple[str, str]]:
    """The rows of the report's table."""
    if found is None:
        return []
    return [
        ("Signal-to-noise ratio", "–" if math.isnan(found.snr_db) else f"{found.snr_db:.1f} dB"),
        ("Clipped samples", f"{found.clipped:.2%}"),
        ("Drop-outs", str(found.dropouts)),
        ("Bandwidth", f"{found.bandwidth_hz:.0f} Hz"),
    ]


def _band(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", text)
    if not match:
        raise InputError(f"--missing {text!r} is not a band in Hz, such as 3400-8000")
    return float(match[1]), float(match[2])
