"""Files of unrestricted Boltzmann machines."""

from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
import numpy as np
from jax.tree_util import register_dataclass

from gammabm.errors import InputError
from gammabm.models.records import History
from gammabm.storage import container, history, serialiser


class _Header(msgspec.Struct):
    columns: list[str] | None
    history: list[dict[str, Any]] = []


@register_dataclass
@dataclass(frozen=True)
class MachineFile(container.File):
    """`couplings` is (statistics, units, units), `biases` (statistics, units) and `floor` (units,)."""

    couplings: np.ndarray
    biases: np.ndarray
    floor: np.ndarray
    columns: list[str] | None = field(metadata={"static": True})
    history: History = field(default=(), metadata={"static": True})

    file_type = "machine"

    @property
    def units(self) -> str:
        return "gamma" if len(self.biases) == 2 else "binary"

    def parts(self) -> tuple[dict[str, Any], container.Tensors]:
        """The header and the arrays."""
        return {"columns": self.columns, "history": self.history}, serialiser.to_tensors(self)

    @classmethod
    def from_parts(cls, fields: dict[str, Any], tensors: container.Tensors) -> Self:
        header = msgspec.convert(fields, _Header)
        shape = np.shape(tensors.get("biases", ()))
        if len(shape) != 2 or shape[0] not in (1, 2) or (header.columns and len(header.columns) != shape[1]):
            raise InputError("the file is damaged: its arrays are not those of a Boltzmann machine")
        biases = np.empty(shape)
        couplings = np.broadcast_to(biases[..., None], (*shape, shape[1]))
        template = cls(couplings, biases, biases[0], header.columns, history.checked(header.history))
        return serialiser.filled(template, tensors)

    def describe(self) -> dict[str, Any]:
        return {"units": self.units, "n_columns": len(self.floor), "columns": self.columns}
