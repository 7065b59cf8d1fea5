"""gammabm score and sample"""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Csv, Force, Inputs, Json, ModelPath, Seed
from gammabm.errors import InputError

_COLUMNS = {
    "score": ".2f",
    "mean": "+.2f",
    "snr_db": ".1f",
    "clipped": ".4f",
    "dropouts": "d",
    "bandwidth_hz": ".0f",
    "flaws": "",
}
"""What `score` prints after the name of the file, each with its format in a table."""


def score(
    inputs: Inputs,
    model: ModelPath = None,
    json: Json = False,
    as_csv: Csv = False,
    plot: Annotated[
        Path | None, Option(help="Plot how unusual each frame is, to a .png file or, for several inputs, a folder.")
    ] = None,
    force: Force = False,
) -> None:
    """List the flaws of each recording, and score how unusual it is. Sound like the training data scores near 0.

    Example: gammabm score recordings/ --csv > scores.csv
    """
    from gammabm.audio.io import inputs as finder
    from gammabm.cli import outputs
    from gammabm.cli.batch import each

    if json and as_csv:
        raise InputError("choose one of --json and --csv")
    loaded = runtime.load_model(model, "generative")
    sources = finder.find(inputs)
    loaded.check_can_score()
    if plot:
        loaded.require_density()
    pictures = outputs.for_each(inputs, sources, plot, ".png") if plot else []
    outputs.check(pictures, outputs.read_by(inputs, sources, model), force)
    rows: list[dict[str, Any]] = []
    with console.collecting_failures() as fail:
        results = each("Scoring", loaded.score_file, [source.path for source in sources])
        for index, (found, source) in enumerate(zip(results, sources, strict=True)):
            if isinstance(found, InputError):
                fail(found)
                continue
            if not found.scope.present.any():
                console.note(f"{source.path}: no speech found, so no flaw was looked for")
            rows.append({"file": str(source.path)} | {name: getattr(found, name) for name in _COLUMNS})
            if plot:
                from gammabm.reports import plots

                title = f"{console.printable(source.path.name)}: score {found.score:.2f}"
                plots.save(pictures[index], plots.timeline(found.timeline, found.frame_rate, title))
        header = ["file", *_COLUMNS]
        if json:
            console.print_json(rows)
        elif as_csv:
            lines = [[row["file"], *(_cell(row[name], "", "") for name in _COLUMNS)] for row in rows]
            console.print_csv([header, *lines])
        elif rows:
            lines = [[row["file"], *(_cell(row[name], form, "-") for name, form in _COLUMNS.items())] for row in rows]
            console.print_table([header, *lines])


def sample(
    output: Annotated[
        Path, Option("--output", "-o", help="A folder, or a .wav or .flac file. The spectrogram is saved beside it.")
    ],
    model: ModelPath = None,
    seconds: Annotated[float, Option(help="The duration of the sound.")] = 3.0,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Generate sound from a model, and plot it. The sound has the timbre of the training data, but no words.

    Example: gammabm sample -o dream.wav
    """
    import numpy as np

    from gammabm.audio.io import writing
    from gammabm.audio.io.sound import Sound
    from gammabm.cli import outputs
    from gammabm.reports import plots

    loaded = runtime.load_model(model, "generative")
    front_end = loaded.require_density().front_end
    is_file = output.suffix.lower() in (".wav", ".flac", ".png")
    base = output if is_file else output / "sample"
    sound = base.with_suffix(outputs.audio_suffix(output))
    picture = base.with_suffix(".png")
    outputs.check([sound, picture], outputs.read_by([], [], model), force)
    samples = loaded.sample(seconds, random_state=seed)[None]
    writing.write(sound, Sound(front_end.sample_rate, 1, [samples]))
    magnitudes = np.abs(front_end.stft.forward(samples))[0]
    plots.save(picture, plots.spectrograms({"Sample": magnitudes}, plots.Grid.of(front_end)))
    print(console.printable(str(sound)), console.printable(str(picture)), sep="\n")


def _cell(value: Any, form: str, empty: str) -> str:
    if isinstance(value, list):
        return " ".join(value) or empty
    return empty if math.isnan(value) else format(value, form)
