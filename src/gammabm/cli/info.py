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
    from gammabm.errors import InputError
    from gammabm.storage import container

    file_type = container.type_of(file)
    if file_type not in _DESCRIBERS:
        raise InputError(f"{file}: unknown type of file {file_type!r}")
    facts = {"type": file_type, "bytes": file.stat().st_size} | _DESCRIBERS[file_type](file)
    if json:
        console.print_json(facts)
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {console.printable(str(value))}")


def _model(file: Path) -> dict[str, Any]:
    from gammabm.storage import models
    from gammabm.training import recipes

    stored = models.load(file)
    model = stored.model
    return {
        "fingerprint": models.fingerprint(model),
        **recipes.in_effect(model.structure, model.schedule),
        "n_columns": model.n_columns,
        "n_parameters": model.n_parameters,
        "training_rows": model.n_rows,
        "training_steps": model.n_steps,
        **(stored.front_end or {"columns": stored.columns}),
    }


def _checkpoint(file: Path) -> dict[str, Any]:
    from gammabm.storage import checkpoints

    return dict(zip(("step", "n_steps"), checkpoints.progress(file), strict=True))


def _codes(file: Path) -> dict[str, Any]:
    import msgspec

    from gammabm.storage.codes import Codes

    codes = Codes.load(file)
    seconds = codes.header.length / codes.header.sample_rate
    return {
        **msgspec.structs.asdict(codes.header),
        "seconds": seconds,
        "frames": codes.gain.shape[1],
        "binary": codes.binary,
        "bits_per_second": round(8 * file.stat().st_size / seconds),
        **{f"bits_per_second_{name}": round(rate) for name, rate in codes.bit_rates().items()},
    }


_DESCRIBERS = {"codes": _codes, "model": _model, "checkpoint": _checkpoint}
