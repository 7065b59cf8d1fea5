"""gammabm reconstruct, evaluate and demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Binary, Force, Format, Inputs, Json, ModelPath, Output, Resume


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
    from gammabm.cli import outputs
    from gammabm.cli.batch import convert_each

    loaded, rates = runtime.load_model(model), set()
    loaded.round_trip(binary)

    def convert(source: Path, target: Path) -> None:
        rates.add(loaded.reconstruct_file(source, target, binary=binary).rate)

    try:
        convert_each(
            "Reconstructing",
            convert,
            inputs,
            output,
            [model],
            outputs.audio_suffix(output, form),
            force=force,
            resume=resume,
        )
    finally:
        _mention_upper_band(rates, loaded.front_end.sample_rate)


def evaluate(
    inputs: Inputs,
    model: ModelPath = None,
    binary: Binary = False,
    json: Json = False,
    report: Annotated[Path | None, Option(help="A folder for report.html, with spectrograms and audio.")] = None,
    force: Force = False,
) -> None:
    """Score a model's reconstructions: PESQ, STOI and the paper's two mean squared errors.

    Example: gammabm evaluate test/ -m model.safetensors --report report/
    """
    from gammabm.audio.evaluation import metrics
    from gammabm.audio.evaluation import trials as evaluation
    from gammabm.audio.io import inputs as finder
    from gammabm.cli import outputs

    loaded, sources = runtime.load_model(model), finder.find(inputs)
    transform, results, rates = loaded.round_trip(binary), {}, set()
    with console.collecting_failures() as fail:
        trials = evaluation.trials([source.path for source in sources], loaded.front_end, transform, fail)
        if report:
            from gammabm.audio.evaluation.report import Report

            outputs.check([report / "report.html"], outputs.read_by(inputs, sources, model), force)
            page = Report(repr(loaded) + ", binary codes" * binary, loaded.front_end, transform)
            trials = page.watching(trials)
        for trial in console.track("Scoring", evaluation.scored(trials), len(sources)):
            results[trial.name] = trial.scores
            rates.add(trial.rate)
        if not results:
            return
        result = evaluation.Evaluation(results)
        if json:
            console.print_json(result.as_dict())
        else:
            console.print_table(result.table())
            for remark in result.remarks():
                print(console.printable(remark))
        _mention_upper_band(rates, loaded.front_end.sample_rate)
        if not metrics.has_pesq():
            console.note(metrics.PESQ_HINT)
        if report:
            page.write(report / "report.html", result)
            console.note(f"report: {report / 'report.html'}")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write.")] = Path("gammabm-demo"),
    force: Force = False,
) -> None:
    """Repair a damaged recording. Then train on the bundled recordings and reconstruct one. Each step has a report.

    Example: gammabm demo -o demo/
    """
    from gammabm.audio.evaluation import demonstration
    from gammabm.audio.evaluation.repair_report import RepairReport
    from gammabm.audio.files import read
    from gammabm.audio.io import writing
    from gammabm.audio.model import DATA
    from gammabm.cli import outputs
    from gammabm.cli.restore import restore
    from gammabm.cli.train import train

    *seen, unseen = map(str, sorted((DATA / "sample").glob("*.flac")))
    model, sound = output / "model.safetensors", output / "reconstruction.wav"
    damaged, repaired = output / "damaged.wav", output / "repaired.wav"
    written = [model, sound, damaged, repaired, output / "report.html", *RepairReport(output / "repair").paths(1)]
    outputs.check(written, [], force)
    writing.write(damaged, demonstration.damaged(*read(unseen)))
    restore([str(damaged)], repaired, report=output / "repair", force=True)
    train(seen, model, force=True)
    reconstruct([unseen], sound, model, force=True)
    evaluate([unseen], model, report=output, force=True)


def _mention_upper_band(rates: set[int], model_rate: int) -> None:
    if any(rate > model_rate for rate in rates):
        console.note(f"the band above {model_rate / 2:g} Hz is outside the model and passed through untouched")
