"""Opens any stored file as the object that wrote it."""

from typing import Any

from gammabm.storage import container, registry
from gammabm.storage.atomic import PathLike
from gammabm.storage.bundles import ModelFile
from gammabm.storage.machines import MachineFile


def load(path: PathLike) -> Any:
    """An `AudioModel`, a fitted estimator, `Codes` or a checkpoint. Only an estimator imports scikit-learn."""
    stored = registry.read(path)
    with container.blaming(path):
        if isinstance(stored, ModelFile) and stored.front_end is not None:
            from gammabm.audio.bundle import Bundle
            from gammabm.audio.model import AudioModel

            return AudioModel(Bundle.from_file(stored))
        if isinstance(stored, ModelFile | MachineFile):
            from gammabm.estimators.loading import from_file

            return from_file(stored)
    return stored
