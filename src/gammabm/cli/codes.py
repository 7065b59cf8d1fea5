"""gammabm encode and decode"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gammabm.cli import runtime
from gammabm.cli.arguments import Binary, Force, Inputs, ModelPath, Output

SUFFIX = ".safetensors"


def encode(
    inputs: Inputs,
    output: Output,
    model: ModelPath = None,
    binary: Binary = False,
    no_phase: Annotated[bool, Option("--no-phase", help="Leave out the phase and any band above the model's.")] = False,
    force: Force = False,
) -> None:
    """Write the codes of recordings as safetensors files.

    Example: gammabm encode corpus/ -o codes/ --binary --no-phase
    """
    from gammabm.cli.batch import convert_each

    loaded = runtime.load_model(model)
    loaded.round_trip(binary)

    def convert(source: Path, target: Path) -> None:
        loaded.encode_file(source, binary=binary, phase=not no_phase).save(target)

    convert_each("Encoding", convert, inputs, output, [model], force, suffix=SUFFIX)


def decode(
    codes: Annotated[list[str], Argument(metavar="CODE...", help="Code files, folders of them or @list.txt.")],
    output: Output,
    model: ModelPath = None,
    force: Force = False,
) -> None:
    """Turn code files back into float WAV, with the model that made them.

    Example: gammabm decode codes/ -o decoded/
    """
    from gammabm.cli.batch import convert_each
    from gammabm.storage.codes import Codes

    loaded = runtime.load_model(model)

    def convert(source: Path, target: Path) -> None:
        loaded.decode_to_file(Codes.load(source), target)

    convert_each("Decoding", convert, codes, output, [model], force, accepted=frozenset({SUFFIX}))
