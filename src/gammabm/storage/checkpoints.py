"""Checkpoint files, which hold the state of a training run so that it can go on exactly."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from gammabm.storage import container, serialiser
from gammabm.storage.bundles import ModelFile

_MODEL = "model."


class _Header(msgspec.Struct):
    run: str
    step: int
    n_steps: int
    format_version: int
    model: dict[str, Any] | None = None


@dataclass(frozen=True)
class Checkpoint(container.File):
    run: str
    """A hash of the options and the data."""
    step: int
    n_steps: int
    states: container.Tensors = field(repr=False)
    """The arrays of the models, their optimisers and their chains. Before format 5, they are numbered."""
    snapshot: ModelFile | None = field(repr=False)
    """The models as they stood, with the history so far. Checkpoints before format 4 have none."""
    format_version: int = container.FORMAT_VERSION

    file_type = "checkpoint"

    def parts(self) -> tuple[dict[str, Any], container.Tensors]:
        assert self.snapshot, "only checkpoints of the current format are written"
        model, tensors = self.snapshot.parts()
        header = {"run": self.run, "step": self.step, "n_steps": self.n_steps, "model": model}
        return header, self.states | serialiser.prefixed(_MODEL, tensors)

    @classmethod
    def from_parts(cls, fields: dict[str, Any], tensors: container.Tensors) -> Self:
        header = msgspec.convert(fields, _Header)
        snapshot = None
        if header.model:
            model = header.model | {"format_version": header.format_version}
            snapshot = ModelFile.from_parts(model, serialiser.under(_MODEL, tensors))
        states = {name: tensor for name, tensor in tensors.items() if not name.startswith(_MODEL)}
        return cls(header.run, header.step, header.n_steps, states, snapshot, header.format_version)

    def describe(self) -> dict[str, Any]:
        return {"step": self.step, "n_steps": self.n_steps}
