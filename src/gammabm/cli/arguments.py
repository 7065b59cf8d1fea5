"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders (searched recursively) or @list.txt.")]
Output = Annotated[
    Path, Option("--output", "-o", help="The output folder, or a file name if there is only one input file.")
]
ModelPath = Annotated[
    Path | None, Option("--model", "-m", help="A model file. Without it, a packaged speech model is used.")
]
Binary = Annotated[bool, Option("--binary", help="Use binary codes: one bit for each hidden unit.")]
Force = Annotated[bool, Option("--force", help="Replace existing output (but never an input).")]
Resume = Annotated[
    bool, Option("--resume", help="Keep the outputs that the same command finished, and write the rest.")
]
Format = Annotated[
    str | None,
    Option(
        "--format",
        help="Write wav or flac, or keep each input's format. Default: wav, unless the output ends in .flac.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Csv = Annotated[bool, Option("--csv", help="Print CSV instead of a table.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
