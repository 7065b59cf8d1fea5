"""The one list of the types of stored file, which `gammabm.load` and `gammabm info` both use."""

from typing import Any, Protocol, Self

from gammabm.errors import InputError
from gammabm.storage import container
from gammabm.storage.atomic import PathLike
from gammabm.storage.bundles import ModelFile
from gammabm.storage.checkpoints import Checkpoint
from gammabm.storage.codes import Codes
from gammabm.storage.machines import MachineFile


class Stored(Protocol):
    """The checked content of a file."""

    @classmethod
    def load(cls, path: PathLike) -> Self: ...

    def describe(self) -> dict[str, Any]:
        """The facts that `gammabm info` prints."""


FILE_TYPES: dict[str, type[Stored]] = {
    "model": ModelFile,
    "codes": Codes,
    "machine": MachineFile,
    "checkpoint": Checkpoint,
}


def read(path: PathLike, lazily: bool = False) -> Stored:
    """With `lazily`, a type whose files can be large is opened by its `open`, which leaves the arrays on disk."""
    file_type = container.type_of(path)
    if file_type not in FILE_TYPES:
        raise InputError(f"{path}: unknown type of file {file_type!r}")
    found = FILE_TYPES[file_type]
    if lazily and hasattr(found, "open"):
        return found.open(path)
    return found.load(path)
