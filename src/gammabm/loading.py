"""Opens any stored file as the object that wrote it."""

from typing import Any

from gammabm.errors import InputError
from gammabm.storage import registry
from gammabm.storage.atomic import PathLike
from gammabm.storage.machines import MachineFile
from gammabm.storage.models import ModelFile


def load(path: PathLike) -> Any:
    """An `AudioModel`, a fitted estimator, `Codes` or a checkpoint. Only an estimator imports scikit-learn."""
    stored = registry.read(path)
    try:
        if isinstance(stored, ModelFile) and stored.front_end is not None:
            from gammabm.audio.model import AudioModel

            return AudioModel.from_file(stored)
        if isinstance(stored, ModelFile | MachineFile):
            from gammabm.estimators.loading import from_file

            return from_file(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return stored
