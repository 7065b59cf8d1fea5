"""Files of unrestricted Boltzmann machines."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.models.records import History
from gammabm.storage import container, history


class _Header(msgspec.Struct):
    columns: list[str] | None
    history: list[dict[str, Any]] = []


@dataclass(frozen=True)
class MachineFile(container.File):
    """`couplings` is (statistics, units, units), `biases` (statistics, units) and `floor` (units,)."""

    couplings: np.ndarray
    biases: np.ndarray
    floor: np.ndarray
    columns: list[str] | None
    history: History = ()

    file_type = "machine"

    @property
    def units(self) -> str:
        return "gamma" if len(self.biases) == 2 else "binary"

    def parts(self) -> tuple[dict[str, Any], container.Tensors]:
        """The header and the arrays."""
        tensors = {"couplings": self.couplings, "biases": self.biases, "floor": self.floor}
        return {"columns": self.columns, "history": self.history}, tensors

    @classmethod
    def from_parts(cls, fields: dict[str, Any], tensors: container.Tensors) -> Self:
        header = msgspec.convert(fields, _Header)
        n = len(header.columns) if header.columns else tensors.get("floor", np.empty(0)).size
        layouts = [{"couplings": (k, n, n), "biases": (k, n), "floor": (n,)} for k in (1, 2)]
        if {name: tensor.shape for name, tensor in tensors.items()} not in layouts:
            raise InputError("the file is damaged: its arrays are not those of a Boltzmann machine")
        records = history.checked(header.history)
        return cls(tensors["couplings"], tensors["biases"], tensors["floor"], header.columns, records)

    def describe(self) -> dict[str, Any]:
        return {"units": self.units, "n_columns": len(self.floor), "columns": self.columns}
