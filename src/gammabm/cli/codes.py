"""gammabm encode and decode"""

from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gammabm.cli import runtime
from gammabm.cli.arguments import Binary, Force, Format, Inputs, ModelPath, Output, Resume

SUFFIX = ".safetensors"


def encode(
    inputs: Inputs,
    output: Output,
    model: ModelPath = None,
    binary: Binary = False,
    no_phase: Annotated[
        bool, Option("--no-phase", help="Leave out the phase, and any frequencies above the model's range.")
    ] = False,
    resume: Resume = False,
    force: Force = False,
) -> None:
    """Write the codes of recordings as safetensors files.

    Example: gammabm encode corpus/ -o codes/ --binary --no-phase
    """
    from gammabm.cli.batch import convert_each

    loaded = runtime.load_model(model, "phase-free" if no_phase else "speech")
    loaded.encoder(binary, not no_phase)

    def convert(source: Path, target: Path) -> None:
        loaded.encode_to_file(source, target, binary=binary, phase=not no_phase)

    convert_each("Encoding", convert, inputs, output, [model], SUFFIX, force=force, resume=resume)


def decode(
    codes: Annotated[list[str], Argument(metavar="CODE...", help="Code files, folders of them or @list.txt.")],
    output: Output,
    model: Annotated[
        Path | None,
        Option("--model", "-m", help="The model that made the codes. A packaged one is found automatically."),
    ] = None,
    form: Format = None,
    resume: Resume = False,
    force: Force = False,
) -> None:
    """Turn code files back into sound, with the model that made them.

    Example: gammabm decode codes/ -o decoded/
    """
    from gammabm.audio.model import AudioModel
    from gammabm.cli import outputs
    from gammabm.cli.batch import convert_each
    from gammabm.storage.codes import Codes

    given = AudioModel.load(model) if model else None
    packaged = cache(AudioModel.packaged_with)

    def convert(source: Path, target: Path) -> None:
        stored = Codes.open(source)
        loaded = given or packaged(stored.header.model)
        loaded.decode_to_file(stored, target)

    suffix = outputs.audio_suffix(output, form)
    accepted = frozenset({SUFFIX})
    convert_each("Decoding", convert, codes, output, [model], suffix, force=force, resume=resume, accepted=accepted)
