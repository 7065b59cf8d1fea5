"""Decides where results go, and refuses before any work is done if something would be lost."""

import os
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from gammabm.audio.io import inputs
from gammabm.audio.io.inputs import Source
from gammabm.cli.console import note
from gammabm.errors import InputError
from gammabm.storage import atomic

Suffixes = Callable[[Path], list[str]]
"""Gives the suffix of an input's output, or several suffixes if the choice depends on the result."""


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
    for folder in filter(_exists, {target.resolve().parent for target in targets}):
        atomic.discard_abandoned(folder)
    return existing if resume else set()


def audio_suffix(output: Path) -> str:
    """The suffix of audio when --format is not given. It is .wav, unless `output` names a .flac file."""
    return ".flac" if output.suffix.lower() == ".flac" and not output.is_dir() else ".wav"


def audio_suffixes(output: Path, form: str | None, kept: Suffixes) -> Suffixes:
    """The suffixes for `form`, the value of --format. `kept` gives those for `keep`."""
    if form not in (None, "wav", "flac", "keep"):
        raise InputError(f"--format {form!r} is not allowed: choose from wav, flac, keep")
    if form == "keep":
        return kept
    suffix = f".{form}" if form else audio_suffix(output)
    return lambda _: [suffix]


def is_one_file(names: Sequence[str], output: Path) -> bool:
    """Whether `output` is the name of a file, and not of a folder."""
    one_input = len(names) == 1 and not Path(names[0]).is_dir() and not inputs.list_file(names[0])
    return one_input and bool(output.suffix) and not output.is_dir()


def for_each(names: Sequence[str], sources: Sequence[Source], output: Path, suffix: str) -> list[Path]:
    """The target of each source: `output` itself for one named file, or else the inputs' tree under `output`."""
    return [target for (target,) in choices(names, sources, output, lambda _: [suffix])]


def choices(names: Sequence[str], sources: Sequence[Source], output: Path, suffixes: Suffixes) -> list[list[Path]]:
    """As `for_each`, but with a target for each suffix that a source's output may get."""
    if is_one_file(names, output):
        return [[_checked_name(output, suffixes(sources[0].path))]]
    return _under(sources, output, suffixes)


def in_folder(sources: Sequence[Source], folder: Path, suffix: str) -> list[Path]:
    """As `for_each`, but `folder` is never taken for the name of a file."""
    if not folder.is_dir() and folder.suffix.lower() == suffix:
        raise InputError(f"{folder}: this must name a folder, which gets one {suffix} file for each input")
    return [target for (target,) in _under(sources, folder, lambda _: [suffix])]


def _under(sources: Sequence[Source], output: Path, suffixes: Suffixes) -> list[list[Path]]:
    wanted = {source: _suffixes_in_batch(source.path, suffixes) for source in sources}
    pairs = [(source, suffix) for source in sources for suffix in wanted[source]]
    if not output.is_dir() and any(suffix and output.suffix.lower() == suffix.lower() for _, suffix in pairs):
        raise InputError(f"{output}: a folder, a list or several inputs need a folder as output")
    targets = {}
    taken: set[str] = set()
    # An input that has the output's extension already keeps its name; others that clash keep their extension.
    for source, suffix in sorted(pairs, key=lambda pair: pair[0].relative.suffix.lower() != pair[1].lower()):
        name = next(name for name in _possible_names(source.relative, suffix) if _folded(name) not in taken)
        if name != next(_possible_names(source.relative, suffix)) and suffix == wanted[source][0]:
            note(f"{source.path} is written as {name}, because another input has its name")
        taken.add(_folded(name))
        targets[source, suffix] = output / name
    return [[targets[source, suffix] for suffix in wanted[source]] for source in sources]


def _checked_name(output: Path, suffixes: list[str]) -> Path:
    lowered = [suffix.lower() for suffix in suffixes]
    if output.suffix.lower() not in lowered:
        wanted = " or ".join(lowered)
        other = " (or in .flac, for FLAC)" if wanted == ".wav" else ""
        raise InputError(f"{output}: the output is a {wanted} file, so its name must end in {wanted}{other}")
    return output


def _suffixes_in_batch(path: Path, suffixes: Suffixes) -> list[str]:
    try:
        return suffixes(path)
    except (InputError, OSError):  # the same error comes again in its turn, where it does not stop the batch
        return [path.suffix]


def _possible_names(relative: Path, suffix: str) -> Iterator[str]:
    stem = relative.with_suffix("")
    yield f"{stem}{suffix}"
    if relative.suffix.lower() != suffix.lower():
        yield f"{relative}{suffix}"
    for number in count(2):
        yield f"{stem}-{number}{suffix}"


def _folded(name: str) -> str:
    """The name as the file systems of macOS and Windows compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises an error for a name that is too long)


def _nearest_existing_parent(path: Path) -> Path:
    return next(parent for parent in path.resolve().parents if _exists(parent))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
