"""gammabm reproduce and listen"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from gammabm.cli import console
from gammabm.cli.arguments import Force, Json
from gammabm.errors import InputError

if TYPE_CHECKING:
    from gammabm.paper.ratings import Ratings

listen = Typer(help="Make a blind listening test, and score its ratings.", no_args_is_help=True)


def reproduce(
    train: Annotated[str, Option(metavar="DIR", help="Training recordings.")],
    test: Annotated[str, Option(metavar="DIR", help="Test recordings.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for the runs and the report.")],
    many_train: Annotated[
        str | None, Option(metavar="DIR", help="Training recordings of many speakers, for Table IV.")
    ] = None,
    many_test: Annotated[
        str | None, Option(metavar="DIR", help="Test recordings of other speakers, for Table IV.")
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Run every part with fewer files, units and epochs. It gives no verdicts.")
    ] = False,
    only: Annotated[
        list[str] | None, Option(help='Update only this part, such as "Table I", and keep the rest. May be repeated.')
    ] = None,
    heavy_epochs: Annotated[
        int | None, Option(min=1, help="Epochs for the 3,200-unit and many-speaker models. Default: 100.")
    ] = None,
    key: Annotated[Path | None, Option(help="The key.json of the listening test that --ratings come from.")] = None,
    ratings: Annotated[
        list[str] | None, Option(help="A rating file, or a folder of them, to add to Table V. May be repeated.")
    ] = None,
    force: Force = False,
) -> None:
    """Reproduce the paper's tables and figures on a corpus. Run it again to continue after an interruption.

    Example: gammabm reproduce --train train/ --test test/ -o paper/ --quick
    """
    from gammabm.audio import files
    from gammabm.audio.evaluation import metrics
    from gammabm.audio.io import inputs
    from gammabm.cli import outputs
    from gammabm.paper import baselines, design
    from gammabm.paper.lab import Split
    from gammabm.paper.reproduce import reproduce as run
    from gammabm.paper.reproduce import select

    if bool(many_train) != bool(many_test) or bool(key) != bool(ratings):
        raise InputError("--many-train goes with --many-test, and --key with --ratings")
    chosen = design.QUICK if quick else design.Design()
    chosen = replace(chosen, heavy_epochs=heavy_epochs or chosen.heavy_epochs)
    rated = _read_ratings(key, ratings) if key and ratings else None
    parts = select(chosen, only or [], rated)
    folders = {"main": (train, test)}
    if many_train and many_test:
        folders["many"] = (many_train, many_test)
    if any(output.resolve().is_relative_to(Path(folder).resolve()) for pair in folders.values() for folder in pair):
        raise InputError(f"{output}: the output holds audio, so it must not be inside a folder of recordings")

    def paths_in(folder: str) -> list[Path]:
        return [source.path for source in inputs.find(folder)]

    splits = {name: Split(*map(paths_in, pair)) for name, pair in folders.items()}
    recordings = [path for split in splits.values() for path in split.train + split.test]
    results = output / "results.json"
    updating = bool(only or rated) and results.exists()  # `run` refuses an update that would lose results
    outputs.check([results, output / "report.html"], recordings, force, resume=updating)
    with console.collecting_failures() as fail:  # report unreadable files now, and not hours into the runs
        for path in recordings:
            try:
                files.read(path)
            except InputError as error:
                fail(error)
    if not metrics.has_pesq():
        console.note(metrics.PESQ_HINT)
    if not baselines.has_world():
        console.note(baselines.WORLD_HINT)
    with console.progress() as update:
        run(splits, output, chosen, parts, rated, update, force=force)
    print(console.printable(str(output / "report.html")))


@listen.command()
def make(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="One folder for each system. The file names must match.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder for site/ and key.json.")],
    force: Force = False,
) -> None:
    """Build a blind listening test. Give listeners the folder site/, and keep key.json to yourself.

    Example: gammabm listen make original/ gamma/ gauss-log/ world/ -o test/
    """
    from gammabm.cli import outputs
    from gammabm.paper import listening

    systems = {folder.resolve().name: folder for folder in folders}
    if len(systems) < max(2, len(folders)):
        raise InputError("give two or more folders with different names; each name labels a system")
    recordings = listening.shared_recordings(systems)
    page, key = output / "site" / "index.html", output / "key.json"
    outputs.check([page, key], [path for versions in recordings.values() for path in versions.values()], force)
    listening.make(recordings, page.parent, key)
    console.note(f"give listeners the folder {page.parent}, and keep {key} to yourself")
    print(console.printable(str(page)))


@listen.command()
def score(
    ratings: Annotated[list[str], Argument(metavar="RATINGS...", help="Rating files, or a folder of them.")],
    key: Annotated[Path, Option(help="The test's key.json.")],
    json: Json = False,
) -> None:
    """Compute each system's mean opinion score, with a 95% confidence interval.

    Example: gammabm listen score ratings/ --key test/key.json
    """
    read = _read_ratings(key, ratings)
    scores = {system: read.mos(system) for system in read.systems}
    count = len(read.sheets)
    if json:
        console.print_json(
            {system: {"mos": mos, "interval": margin, "listeners": count} for system, (mos, margin) in scores.items()}
        )
        return
    rows = [["system", "MOS", "±95%", "listeners"]]
    for system, (mos, margin) in scores.items():
        interval = f"{margin:.3f}" if count > 1 else "-"
        rows.append([system, f"{mos:.3f}", interval, str(count)])
    console.print_table(rows)


def _read_ratings(key: Path, names: list[str]) -> "Ratings":
    from gammabm.audio.io import inputs
    from gammabm.paper.ratings import Ratings

    read = Ratings.read(key, [source.path for source in inputs.find(names, frozenset({".json"}))])
    if read.replaced:
        console.note(f"these ratings are of an earlier test, which {key} has kept")
    return read
