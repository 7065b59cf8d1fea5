"""gammabm restore, score and sample"""

import csv
import re
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gammabm.cli import console, runtime
from gammabm.cli.arguments import Force, Inputs, Json, ModelPath, Output, Seed
from gammabm.errors import InputError

if TYPE_CHECKING:
    from gammabm.audio.model import AudioModel


def restore(
    inputs: Inputs,
    output: Output,
    missing: Annotated[str, Option(metavar="LOW-HIGH", help="The lost band in Hz, such as 3400-8000.")],
    model: ModelPath = None,
    level: Annotated[
        float | None, Option(min=-60, max=20, help="Of the new band, in dB from the model's estimate. Default: -12.")
    ] = None,
    force: Force = False,
) -> None:
    """Fill a lost band, and leave the rest of each recording as it is.

    Example: gammabm restore telephone.wav -o wide.wav --missing 3400-8000
    """
    from gammabm.audio.tasks import bands
    from gammabm.cli.batch import convert_each

    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)", missing)):
        raise InputError(f"--missing {missing!r} is not a band in Hz, such as 3400-8000")
    band, loaded = (float(match[1]), float(match[2])), _load(model)
    bands.missing_bins(loaded.front_end, *band, loaded.front_end.sample_rate)
    if band[1] > (top := loaded.front_end.sample_rate / 2):
        console.note(f"the model ends at {top:g} Hz, so nothing above that is filled")
    convert = partial(loaded.restore_file, missing=band, level_db=bands.LEVEL_DB if level is None else level)
    convert_each("Restoring", convert, inputs, output, model, force)


def score(
    inputs: Inputs,
    model: ModelPath = None,
    json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV instead of a table.")] = False,
    plot: Annotated[Path | None, Option(help="Plot timelines: a .png file, or a folder for several.")] = None,
    force: Force = False,
) -> None:
    """Rate how unusual each recording is: near 0 for sound like the model's training data, and higher otherwise.

    Example: gammabm score recordings/ --csv > scores.csv
    """
    from gammabm.audio.io import inputs as finder
    from gammabm.cli import outputs

    if json and as_csv:
        raise InputError("choose one of --json and --csv")
    loaded, sources = _load(model), finder.find(inputs)
    pictures = outputs.for_each(inputs, sources, plot, ".png") if plot else []
    outputs.check(pictures, outputs.read_by(inputs, sources, model), force)
    rows = []
    with console.collecting_failures() as fail:
        for index, source in enumerate(console.track("Scoring", sources, len(sources))):
            try:
                found = loaded.score_file(source.path)
            except InputError as error:
                fail(console.naming(source.path, error))
                continue
            rows.append((str(source.path), found.score, found.mean))
            if plot:
                from gammabm.audio.evaluation import plots

                plots.save(pictures[index], plots.timeline(found, console.printable(source.path.name)))
        header = ("file", "score", "mean")
        if json:
            console.print_json([dict(zip(header, row, strict=True)) for row in rows])
        elif as_csv:
            lines = [(_inert(name), *numbers) for name, *numbers in rows]
            csv.writer(sys.stdout, lineterminator="\n").writerows([header, *lines])
        elif rows:
            console.print_table([header, *((name, f"{a:.2f}", f"{b:+.2f}") for name, a, b in rows)])


def sample(
    output: Annotated[Path, Option("--output", "-o", help="A folder, or a .wav file; the picture goes beside it.")],
    model: ModelPath = None,
    seconds: Annotated[float, Option(help="How long.")] = 3.0,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Draw sound from a model, with its spectrogram. It has the timbre of the training data, but no words.

    Example: gammabm sample -o dream.wav
    """
    import numpy as np

    from gammabm.audio.evaluation import plots
    from gammabm.audio.io import writing
    from gammabm.audio.io.sound import Sound
    from gammabm.cli import outputs

    loaded = _load(model)
    is_file = output.suffix.lower() in (".wav", ".png")
    sound, picture = ((output if is_file else output / "sample").with_suffix(end) for end in (".wav", ".png"))
    outputs.check([sound, picture], outputs.read_by([], [], model), force)
    front_end, samples = loaded.front_end, loaded.sample(seconds, random_state=seed)[None]
    writing.write(sound, Sound(front_end.sample_rate, 1, [samples]))
    plots.save(picture, plots.spectrograms({"Sample": np.abs(front_end.stft.forward(samples))[0]}, front_end))
    print(console.printable(str(sound)), console.printable(str(picture)), sep="\n")


def _load(path: Path | None) -> "AudioModel":
    loaded = runtime.load_model(path, "generative")
    loaded.require_density()
    return loaded


def _inert(name: str) -> str:
    """The same path in a form that a spreadsheet cannot take for a formula or a number."""
    return console.printable(name if re.match(r"[^\W\d]|/|\.\./", name) else f"./{name}")
