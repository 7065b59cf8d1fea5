"""Decides where results go, and refuses before any work is done if something would be lost."""

import tempfile
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from gammabm.audio.io import inputs
from gammabm.audio.io.inputs import Source
from gammabm.cli.console import note
from gammabm.errors import InputError


def read_by(names: Sequence[str], sources: Iterable[Source], *others: Path | None) -> list[Path]:
    """Every file that a command reads: its sources, the lists that name them, and others such as the model."""
    paths = [*(source.path for source in sources), *map(inputs.list_file, names), *others]
    return [path for path in paths if path is not None]


def check(targets: Sequence[Path], protected: Iterable[Path], force: bool) -> None:
    identities = {_identity(path) for path in protected if path.exists()}
    for target in targets:
        if not target.exists():
            continue
        if _identity(target) in identities:
            raise InputError(f"{target}: this is an input, and inputs are never overwritten")
        if not target.is_file():
            raise InputError(f"{target}: this is not a regular file, and a file is to be written there")
        if not force:
            raise InputError(f"{target}: already exists; use --force to replace it")
    for folder in {next(p for p in target.resolve().parents if p.exists()) for target in targets}:
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: cannot write here ({error.strerror})") from None


def for_each(names: Sequence[str], sources: Sequence[Source], output: Path, suffix: str) -> list[Path]:
    """`output` itself for a single named file; otherwise the inputs' tree under `output`."""
    one_file = len(names) == 1 and not Path(names[0]).is_dir() and not inputs.list_file(names[0])
    if one_file and output.suffix and not output.is_dir():
        if output.suffix.lower() != suffix:
            raise InputError(f"{output}: the output is a {suffix} file, so its name must end in {suffix}")
        return [output]
    if output.suffix.lower() == suffix and not output.is_dir():
        raise InputError(f"{output}: a folder, a list or several inputs need a folder as output")
    targets, taken = {}, set()
    # An input that has the output's extension already keeps its name; others that clash keep their extension.
    for source in sorted(sources, key=lambda source: source.relative.suffix.lower() != suffix):
        stem = source.relative.with_suffix("")
        fuller = [] if source.relative.suffix.lower() == suffix else [str(source.relative)]
        for name in chain([str(stem)], fuller, (f"{stem}-{number}" for number in count(2))):
            # Compared as the file systems of macOS and Windows would.
            folded = unicodedata.normalize("NFC", name).casefold()
            if folded not in taken:
                break
        if name != str(stem):
            note(f"{source.path} is written as {name}{suffix}, because another input has its name")
        taken.add(folded)
        targets[source] = output / f"{name}{suffix}"
    return [targets[source] for source in sources]


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
