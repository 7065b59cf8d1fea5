"""Decides where results go, and refuses before any work is done if something would be lost."""

import os
import tempfile
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path

from gammabm.audio.io import inputs
from gammabm.audio.io.inputs import Source
from gammabm.cli.console import note
from gammabm.errors import InputError
from gammabm.storage import atomic


def read_by(names: Sequence[str], sources: Iterable[Source], *others: Path | None) -> list[Path]:
    """Every file that a command reads: its sources, the lists that name them, and others such as the model."""
    paths = [*(source.path for source in sources), *map(inputs.list_file, names), *others]
    return [path for path in paths if path is not None]


def check(targets: Sequence[Path], protected: Iterable[Path], force: bool, resume: bool = False) -> set[Path]:
    """Raise `InputError` unless the targets may be written. With `resume`, return those that exist already.

    A path that cannot exist passes this check, and fails when it is written.
    """
    identities = {_identity(path) for path in protected if _exists(path)}
    existing = set(filter(_exists, targets))
    for target in targets:
        if target not in existing:
            continue
        if _identity(target) in identities:
            raise InputError(f"{target}: this is an input, and inputs are never overwritten")
        if not target.is_file():
            raise InputError(f"{target}: this is not a regular file, and a file is to be written there")
        if not (force or resume):
            raise InputError(f"{target}: already exists; use --force to replace it")
    if not force:
        atomic.keep_existing(target for target in targets if target not in existing)
    for folder in {_nearest_existing_parent(target) for target in targets}:
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise InputError(f"{folder}: cannot write here ({error.strerror})") from None
    return existing if resume else set()


def audio_suffix(output: Path, form: str | None) -> str:
    """The suffix for `form`, the value of --format. By default it is .wav, unless `output` names a .flac file."""
    if form not in (None, "wav", "flac"):
        raise InputError(f"--format {form!r} is not allowed: choose from wav, flac")
    if form:
        return f".{form}"
    return ".flac" if output.suffix.lower() == ".flac" and not output.is_dir() else ".wav"


def for_each(names: Sequence[str], sources: Sequence[Source], output: Path, suffix: str) -> list[Path]:
    """The target of each source: `output` itself for one named file, or else the inputs' tree under `output`."""
    one_file = len(names) == 1 and not Path(names[0]).is_dir() and not inputs.list_file(names[0])
    if one_file and output.suffix and not output.is_dir():
        if output.suffix.lower() != suffix:
            other = " (or in .flac, for FLAC)" if suffix == ".wav" else ""
            raise InputError(f"{output}: the output is a {suffix} file, so its name must end in {suffix}{other}")
        return [output]
    if output.suffix.lower() == suffix and not output.is_dir():
        raise InputError(f"{output}: a folder, a list or several inputs need a folder as output")
    targets = {}
    taken = set()
    # An input that has the output's extension already keeps its name; others that clash keep their extension.
    for source in sorted(sources, key=lambda source: source.relative.suffix.lower() != suffix):
        stem = source.relative.with_suffix("")
        fuller = [] if source.relative.suffix.lower() == suffix else [str(source.relative)]
        numbered = (f"{stem}-{number}" for number in count(2))
        for name in chain([str(stem)], fuller, numbered):
            # Compared as the file systems of macOS and Windows would.
            folded = unicodedata.normalize("NFC", name).casefold()
            if folded not in taken:
                break
        if name != str(stem):
            note(f"{source.path} is written as {name}{suffix}, because another input has its name")
        taken.add(folded)
        targets[source] = output / f"{name}{suffix}"
    return [targets[source] for source in sources]


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises an error for a name that is too long)


def _nearest_existing_parent(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if _exists(parent))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
