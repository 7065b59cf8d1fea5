"""gammabm detect"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Csv, Force, Inputs, Json
from gammabm.errors import InputError

if TYPE_CHECKING:
    from gammabm.audio.tasks.detection import Event

_MOST_LISTED = 3
"""The events of a recording that the table lists."""


def detect(
    inputs: Inputs,
    model: Annotated[Path, Option("--model", "-m", help="A model from `gammabm train --recipe monitor`.")],
    json: Json = False,
    as_csv: Csv = False,
    labels: Annotated[
        Path | None, Option(metavar="DIR", help="Write each recording's events as a label file for Audacity.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page that shows and plays each flagged recording.")
    ] = None,
    force: Force = False,
) -> None:
    """Flag the recordings that sound unlike a working machine, and list their unusual moments.

    Example: gammabm detect today/ -m pump.safetensors --report report
    """
    from gammabm.audio.io import inputs as finder
    from gammabm.cli import outputs
    from gammabm.cli.batch import each
    from gammabm.reports import clips
    from gammabm.storage.atomic import write_text

    if json and as_csv:
        raise InputError("choose one of --json and --csv")
    loaded = runtime.load_model(model)
    loaded.require_thresholds()
    sources = [source for source in finder.find(inputs) if not clips.is_clip(source.relative)]
    targets = outputs.in_folder(sources, labels, ".txt") if labels else []
    if report:
        from gammabm.audio.findings import finding
        from gammabm.reports.detection import DetectionReport

        page = DetectionReport(report)
    pages = page.paths(len(sources)) if report else []
    outputs.check([*targets, *pages], outputs.read_by(inputs, sources, model), force)

    rows: list[dict[str, Any]] = []
    failures = []
    with console.collecting_failures() as fail:
        results = each("Detecting", loaded.detect_file, [source.path for source in sources])
        for index, (found, source) in enumerate(zip(results, sources, strict=True)):
            if isinstance(found, InputError):
                failures.append(str(found))
                fail(found)
                continue
            events = list(map(asdict, found.events))
            rows.append(
                {"file": str(source.path), "score": found.score, "anomalous": found.anomalous, "events": events}
            )
            if labels:
                write_text(targets[index], "".join(_label(event, len(found.timeline)) for event in found.events))
            if report:
                shown = finding(loaded.bundle.main, source.path, found) if found.anomalous else None
                page.add(source.path, found.score, shown)
        _print(rows, json, as_csv)
        if report:
            page.write(failures)
            console.note(f"report: {page.page}")


def _label(event: "Event", n_channels: int) -> str:
    channel = f", channel {event.channel + 1}" if n_channels > 1 else ""
    return f"{event.start:.3f}\t{event.end:.3f}\tscore {event.score:.2f}{channel}\n"


def _print(rows: list[dict[str, Any]], json: bool, as_csv: bool) -> None:
    header = ["file", "score", "anomalous", "events"]
    if json:
        console.print_json(rows)
    elif as_csv:
        lines = [[row["file"], row["score"], row["anomalous"], " ".join(_spans(row))] for row in rows]
        console.print_csv([header, *lines])
    elif rows:
        lines = [
            [row["file"], f"{row['score']:.2f}", "yes" if row["anomalous"] else "no", _listed(row)] for row in rows
        ]
        console.print_table([header, *lines])


def _spans(row: dict[str, Any]) -> list[str]:
    return [f"{event['start']:.2f}-{event['end']:.2f}s" for event in row["events"]]


def _listed(row: dict[str, Any]) -> str:
    spans = _spans(row)
    more = f" and {len(spans) - _MOST_LISTED} more" if len(spans) > _MOST_LISTED else ""
    return " ".join(spans[:_MOST_LISTED]) + more or "-"
