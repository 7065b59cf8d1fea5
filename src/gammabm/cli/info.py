"""gammabm info"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from gammabm.cli import console
from gammabm.cli.arguments import Json


def info(file: Annotated[Path, Argument(help="A model, code or checkpoint file.")], json: Json = False) -> None:
    """Describe a model, code or checkpoint file.

    Example: gammabm info model.safetensors
    """
    from gammabm.storage import container, registry

    facts: dict[str, Any] = {"type": container.type_of(file), "bytes": file.stat().st_size}
    stored = registry.read(file, lazily=True)
    with container.blaming(file):
        facts |= stored.describe()
    if "seconds" in facts:
        facts["bits_per_second"] = round(8 * facts["bytes"] / facts["seconds"])
    if json:
        console.print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {console.printable(str(value))}")
