"""gammabm reconstruct and demo"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Binary, Force, Format, Inputs, ModelPath, Output, Resume


def reconstruct(
    inputs: Inputs,
    output: Output,
    model: ModelPath = None,
    binary: Binary = False,
    form: Format = None,
    resume: Resume = False,
    force: Force = False,
) -> None:
    """Pass recordings through a model, which rebuilds their magnitudes and keeps their phase.

    Example: gammabm reconstruct speech.wav -o out.wav
    """
    from gammabm.audio.io.originals import Original
    from gammabm.cli import outputs
    from gammabm.cli.batch import Batch

    loaded = runtime.load_model(model)
    loaded.round_trip(binary)
    rates = set()

    def kept_suffixes(source: Path) -> list[str]:
        return [source.suffix if Original(source).metadata.encoding else ".wav"]

    def convert(source: Path, targets: Sequence[Path]) -> None:
        rates.add(loaded.reconstruct_file(source, targets[0], binary=binary, keep_format=form == "keep").rate)

    suffixes = outputs.audio_suffixes(output, form, kept_suffixes)
    settings = [runtime.model_digest(loaded), binary, form == "keep"]
    batch = Batch(
        "Reconstructing", inputs, output, suffixes, settings=settings, also_read=[model], force=force, resume=resume
    )
    try:
        batch.run(convert)
    finally:
        for note in runtime.upper_band_notes(rates, loaded.front_end.sample_rate):
            console.note(note)


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("gammabm-demo"),
    force: Force = False,
) -> None:
    """Repair a damaged recording. Then train on the bundled recordings and reconstruct one. Each step has a report.

    Example: gammabm demo -o demo/
    """
    from gammabm.audio.files import read
    from gammabm.audio.io import writing
    from gammabm.audio.model import DATA
    from gammabm.audio.repair import demonstration
    from gammabm.cli import outputs
    from gammabm.cli.evaluate import evaluate
    from gammabm.cli.restore import restore
    from gammabm.cli.train import train
    from gammabm.reports.repair import RepairReport

    *seen, unseen = map(str, sorted((DATA / "sample").glob("*.flac")))
    model, sound = output / "model.safetensors", output / "reconstruction.wav"
    damaged, repaired = output / "damaged.wav", output / "repaired.wav"
    written = [model, sound, damaged, repaired, output / "report.html", *RepairReport(output / "repair").paths(1)]
    outputs.check(written, [], force)
    writing.write(damaged, demonstration.damaged(*read(unseen)))
    restore([str(damaged)], repaired, report=output / "repair", force=True)
    train(seen, model, force=True)
    reconstruct([unseen], sound, model, force=True)
    evaluate([unseen], [model], report=output, force=True)
