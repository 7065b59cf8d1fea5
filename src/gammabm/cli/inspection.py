"""gammabm inspect"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gammabm.cli import console
from gammabm.cli.arguments import Force
from gammabm.errors import InputError, OnError

if TYPE_CHECKING:
    from gammabm.reports.inspection import Inspection


def inspect(
    model: Annotated[Path, Argument(help="A model or checkpoint file, or a packaged model's name, such as speech.")],
    output: Annotated[Path, Option("--output", "-o", help="The folder for report.html and parameters.npz.")],
    data: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Measure how much each unit is used on these recordings. May be repeated."),
    ] = None,
    force: Force = False,
) -> None:
    """Write a page with a model's training curves, the weights of its hidden units, and how much each is used.

    Example: gammabm inspect model.safetensors -o inside/
    """
    from gammabm.audio.io import inputs as finder
    from gammabm.audio.packaged import FILES
    from gammabm.cli import outputs

    path = FILES[str(model)] if str(model) in FILES and not model.is_file() else model
    sources = finder.find(data) if data else []
    page, arrays = output / "report.html", output / "parameters.npz"
    outputs.check([page, arrays], outputs.read_by(data or [], sources, path), force)
    with console.collecting_failures() as fail:
        report = _inspection(path, [source.path for source in sources], fail)
        report.write(str(model), page, arrays)
        print(console.printable(str(page)))


def _inspection(path: Path, recordings: list[Path], on_error: OnError) -> "Inspection":
    from gammabm.audio import inspection as audio
    from gammabm.audio.bundle import Bundle
    from gammabm.reports import inspection
    from gammabm.storage import container, entries, registry
    from gammabm.storage.bundles import ModelFile
    from gammabm.storage.checkpoints import Checkpoint
    from gammabm.storage.machines import MachineFile

    stored: object = registry.read(path, lazily=True)
    with container.blaming(path):
        facts = {}
        if isinstance(stored, Checkpoint):
            if stored.snapshot is None:
                raise InputError(
                    f"a checkpoint of format {stored.format_version} does not describe its model; "
                    "go on with `gammabm train --resume`, and inspect the next checkpoint or the finished model"
                )
            facts["checkpoint"] = f"step {stored.step:,} of {stored.n_steps:,}"
            stored = stored.snapshot
        if not isinstance(stored, ModelFile | MachineFile):
            raise InputError("this is a code file, and a model or a checkpoint is needed")
        if recordings and (isinstance(stored, MachineFile) or stored.front_end is None):
            raise InputError("this model was trained on a table, so it cannot be given recordings")
        if isinstance(stored, MachineFile):
            return inspection.of_machine(stored)
        facts |= stored.describe()
        if stored.front_end is None:
            subject = inspection.Subject.of_table(entries.to_model(stored.main), stored.columns)
            return inspection.of_model(subject, facts)
        bundle = Bundle.from_file(stored)
    return inspection.of_model(audio.subject(bundle, recordings, on_error), facts)
