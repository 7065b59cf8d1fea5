"""gammabm encode and decode"""

from collections.abc import Sequence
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
    layer: Annotated[
        int | None, Option(help="For a stack, the layer whose codes to write, counted from 1. Default: the top one.")
    ] = None,
    resume: Resume = False,
    force: Force = False,
) -> None:
    """Write the codes of recordings as safetensors files.

    Example: gammabm encode corpus/ -o codes/ --binary --no-phase
    """
    from gammabm.cli.batch import Batch
    from gammabm.models import stack

    loaded = runtime.load_model(model, "phase-free" if no_phase else "speech")
    stack.up_to(loaded.encoder(binary, not no_phase).model, layer)  # a wrong option is refused once, not for each file

    def convert(source: Path, targets: Sequence[Path]) -> None:
        loaded.encode_to_file(source, targets[0], binary=binary, phase=not no_phase, layer=layer)

    settings = [runtime.model_digest(loaded), binary, no_phase]
    if layer is not None:
        settings.append(layer)
    batch = Batch(
        "Encoding", inputs, output, lambda _: [SUFFIX], settings=settings, also_read=[model], force=force, resume=resume
    )
    batch.run(convert)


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
    from gammabm.audio.io import encodings
    from gammabm.audio.model import AudioModel
    from gammabm.cli import outputs
    from gammabm.cli.batch import Batch
    from gammabm.storage.codes import Codes

    given = AudioModel.load(model) if model else None
    packaged = cache(AudioModel.packaged_with)

    def kept_suffixes(source: Path) -> list[str]:
        encoding = Codes.open(source).metadata.encoding
        return [encodings.suffix(encoding) if encoding else ".wav"]

    def convert(source: Path, targets: Sequence[Path]) -> None:
        stored = Codes.open(source)
        loaded = given or packaged(stored.header.model)
        loaded.decode_to_file(stored, targets[0], keep_format=form == "keep")

    batch = Batch(
        "Decoding",
        codes,
        output,
        outputs.audio_suffixes(output, form, kept_suffixes),
        settings=[form == "keep"],  # a code file names its model
        also_read=[model],
        force=force,
        resume=resume,
        accepted=frozenset({SUFFIX}),
    )
    batch.run(convert)
