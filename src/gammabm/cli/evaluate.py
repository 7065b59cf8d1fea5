"""gammabm evaluate"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Binary, Force, Inputs, Json
from gammabm.errors import InputError

if TYPE_CHECKING:
    from gammabm.audio.evaluation.comparison import Comparison
    from gammabm.audio.model import AudioModel
    from gammabm.reports.evaluation import EvaluationReport


def evaluate(
    inputs: Inputs,
    model: Annotated[
        list[Path] | None,
        Option("--model", "-m", help="A model file; repeat it to compare models. Default: the packaged speech model."),
    ] = None,
    binary: Binary = False,
    json: Json = False,
    report: Annotated[Path | None, Option(help="A folder for report.html, with spectrograms and audio.")] = None,
    force: Force = False,
) -> None:
    """Score the reconstructions of one or more models: PESQ, STOI and the paper's two mean squared errors.

    Example: gammabm evaluate test/ -m small.safetensors -m large.safetensors --report report/
    """
    from gammabm.audio.evaluation import trials as evaluation
    from gammabm.audio.evaluation.comparison import Comparison
    from gammabm.audio.io import inputs as finder
    from gammabm.cli import outputs

    models = _load(model or [])
    sources = finder.find(inputs)
    transforms = {name: loaded.round_trip(binary) for name, loaded in models.items()}
    if report:
        outputs.check([report / "report.html"], outputs.read_by(inputs, sources, *model or []), force)
    paths = [source.path for source in sources]
    rates = set()
    results: dict[str, evaluation.Evaluation] = {}
    failures: list[InputError] = []
    with console.collecting_failures() as fail:

        def on_error(error: InputError) -> None:
            failures.append(error)
            fail(error)

        for name, loaded in models.items():
            trials = evaluation.trials(paths, loaded.front_end, transforms[name], on_error)
            scores = {}
            task = "Scoring" if len(models) == 1 else f"Scoring model {len(results) + 1} of {len(models)}"
            for trial in console.track(task, evaluation.scored(trials), len(paths)):
                scores[trial.name] = trial.scores
                rates.add(trial.rate)
            results[name] = evaluation.Evaluation(scores)
            paths = [path for path in paths if str(path) in scores]  # an unreadable file is named only once
        spectrograms = {(loaded.front_end.sample_rate, loaded.front_end.stft) for loaded in models.values()}
        result = Comparison(results, same_spectrogram=len(spectrograms) == 1)
        notes = _notes(models, rates, result.same_spectrogram)
        if paths:
            _print(result, json)
            for note in notes:
                console.note(note)
        if report and paths:
            _report(models, binary, result, notes, failures).write(report / "report.html")
            console.note(f"report: {report / 'report.html'}")


def _load(paths: list[Path]) -> dict[str, "AudioModel"]:
    if not paths:
        return {"speech (packaged)": runtime.load_model(None)}
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(f"{path}: this model was given twice")
    return {str(path): runtime.load_model(path) for path in paths}


def _report(
    models: Mapping[str, "AudioModel"], binary: bool, result: "Comparison", notes: list[str], failures: list[InputError]
) -> "EvaluationReport":
    from gammabm.audio.evaluation import examples
    from gammabm.reports.evaluation import EvaluationReport

    subjects = {name: (loaded.front_end, loaded.round_trip(binary)) for name, loaded in models.items()}
    ranked_by, worst = examples.worst(subjects, result)
    first, *others = result.models.values()
    ending = ", binary codes" if binary else ""
    return EvaluationReport(
        models=[(result.letters[name], name, repr(loaded) + ending) for name, loaded in models.items()],
        table=result.table() if others else first.table(),
        differences=result.difference_table() if others else None,
        remarks=result.remarks(),
        notes=notes,
        failures=list(map(str, failures)),
        ranked_by=ranked_by,
        examples=worst,
    )


def _notes(models: Mapping[str, "AudioModel"], rates: set[int], same_spectrogram: bool) -> list[str]:
    from gammabm.audio.evaluation import metrics

    notes = []
    for name, loaded in models.items():
        label = name if len(models) > 1 else "the model"
        notes += runtime.upper_band_notes(rates, loaded.front_end.sample_rate, label)
    if not same_spectrogram:
        notes.append("the models use different spectrograms, so MSE_amp and MSE_log cannot be compared between them")
    if not metrics.has_pesq():
        notes.append(metrics.PESQ_HINT)
    return notes


def _print(result: "Comparison", json: bool) -> None:
    first, *others = result.models.values()
    shown = result if others else first
    if json:
        console.print_json(shown.as_dict())
        return
    if others:
        for name, letter in result.letters.items():
            print(console.printable(f"{letter}: {name}"))
        print()
    console.print_table(shown.table())
    if others:
        print()
        console.print_table(result.difference_table())
    for remark in shown.remarks():
        print(console.printable(remark))
