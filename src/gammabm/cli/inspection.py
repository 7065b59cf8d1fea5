"""gammabm inspect"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gammabm.cli import console
from gammabm.cli.arguments import Force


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
    from gammabm.audio.evaluation import inspection
    from gammabm.audio.io import inputs as finder
    from gammabm.audio.packaged import PACKAGED
    from gammabm.cli import outputs

    path = PACKAGED[str(model)].path if str(model) in PACKAGED and not model.is_file() else model
    sources, page, arrays = finder.find(data) if data else [], output / "report.html", output / "parameters.npz"
    outputs.check([page, arrays], outputs.read_by(data or [], sources, path), force)
    with console.collecting_failures() as fail:
        inspection.inspect(path, [source.path for source in sources], fail).write(str(model), page, arrays)
        print(console.printable(str(page)))
