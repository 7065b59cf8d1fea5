"""The list of commands, and the one place where errors become messages."""

import sys
from typing import Annotated

import typer

from gammabm.cli import (
    codes,
    console,
    detect,
    evaluate,
    generative,
    info,
    inspection,
    paper,
    reconstruct,
    restore,
    runtime,
    train,
)
from gammabm.cli.repeats import RefusingRepeats
from gammabm.errors import InputError, TrainingError

app = typer.Typer(
    cls=RefusingRepeats,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    reconstruct.demo,
    restore.restore,
    train.train,
    reconstruct.reconstruct,
    evaluate.evaluate,
    codes.encode,
    codes.decode,
    generative.score,
    generative.sample,
    detect.detect,
    info.info,
    inspection.inspect,
    paper.reproduce,
):
    app.command()(command)
app.add_typer(paper.listen, name="listen")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gammabm {version('gammabm')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Gamma Boltzmann machines for audio and other positive data.

    \b
    Examples:
      gammabm demo
      gammabm restore noisy.wav -o repaired.wav
      gammabm train corpus/ -o model.safetensors
      gammabm evaluate test/ -m model.safetensors
    """
    runtime.start()


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="gammabm")
    except (InputError, TrainingError, OSError, MemoryError) as error:
        console.note(f"error: {console.describe(error)}")
        sys.exit(1)
