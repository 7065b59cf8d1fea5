"""The record, in an output folder, of what each output was made from."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from gammabm.errors import InputError
from gammabm.storage import atomic

NAME = ".gammabm-outputs.jsonl"


class Record(msgspec.Struct, frozen=True):
    """One line of the ledger. Files are known by the hash of their content, so folders may be moved."""

    task: str
    name: str
    """The path of the output within the folder."""
    content: str
    origin: str
    """A hash of the input, the options and the model."""
    finished: bool = False
    """An output is recorded just before it appears, and again with the result, so that a kill leaves none unknown."""
    result: Any = None


class Ledger:
    """With no `folder`, as for a single output file, nothing is known and nothing is recorded."""

    def __init__(self, folder: Path | None, task: str, settings: Any) -> None:
        self._folder = folder
        self._task = task
        self._settings = msgspec.json.encode(settings, order="sorted")
        self._lock = threading.Lock()
        self._records: dict[Path, list[Record]] = {}
        if folder and (folder / NAME).is_file():
            for record in _parsed((folder / NAME).read_bytes().splitlines()):
                if record.task == task:
                    self._records.setdefault(_place(folder / record.name), []).append(record)

    def wrote(self, path: Path) -> bool:
        """Whether an earlier run wrote this file, and it has not changed since."""
        return bool(self._records_of(path))

    def finished(self, source: Path, targets: Sequence[Path]) -> tuple[Path, Any] | None:
        """The target that was made from this input with these settings, if there is one, and its result."""
        for target in targets:
            records = [record for record in self._records_of(target) if record.finished]
            origin = self._origin(source) if records else None
            for record in records:
                if record.origin == origin:
                    return target, record.result
        return None

    def make(
        self, convert: Callable[[], Any], source: Path, targets: Sequence[Path], kept: Sequence[Path]
    ) -> tuple[Path, Any]:
        """Run `convert`, which writes one of `targets`, and record it. Return that target and the result.

        The `kept` targets exist and are never replaced. Raise `InputError` unless they are what `convert` writes.
        """
        origin = self._origin(source)
        written: dict[Path, str] = {}

        def approve(target: Path, partial: Path) -> bool:
            content = digest(partial)
            for earlier in kept:
                if earlier != target or digest(earlier) != content:
                    raise InputError(
                        f"{earlier} exists, but is not what this input gives with these options and this model; "
                        "move it away and resume, or use --force to replace it"
                    )
            written[target] = content
            self._append(target, content, origin)
            return not kept

        with atomic.approving(targets, approve):
            result = convert()
        ((target, content),) = written.items()
        self._append(target, content, origin, finished=True, result=result)
        return target, result

    def _records_of(self, path: Path) -> list[Record]:
        records = self._records.get(_place(path), [])
        content = digest(path) if records and path.is_file() else None
        return [record for record in records if record.content == content]

    def _origin(self, source: Path) -> str:
        if not source.is_file():
            raise InputError(f"{source}: no such file")
        return hashlib.sha256(self._settings + digest(source).encode()).hexdigest()

    def _append(self, target: Path, content: str, origin: str, **outcome: Any) -> None:
        if self._folder is None:
            return
        record = Record(self._task, target.relative_to(self._folder).as_posix(), content, origin, **outcome)
        line = json.dumps(msgspec.to_builtins(record))  # unlike msgspec, json takes names that are not UTF-8
        with self._lock, (self._folder / NAME).open("a") as file:
            file.write(f"\n{line}")  # a line that a kill cut short must not run into this one


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _place(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _parsed(lines: Iterable[bytes]) -> Iterator[Record]:
    for line in lines:
        with suppress(ValueError, msgspec.ValidationError):
            yield msgspec.convert(json.loads(line), Record)
