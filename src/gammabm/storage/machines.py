"""Files of unrestricted Boltzmann machines."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.models.model import History
from gammabm.storage import container, history
from gammabm.storage.atomic import PathLike


class _Header(msgspec.Struct):
    columns: list[str] | None
    history: list[dict[str, Any]] = []


@dataclass(frozen=True)
class MachineFile:
    """`couplings` is (statistics, units, units), `biases` (statistics, units) and `floor` (units,)."""

    couplings: np.ndarray
    biases: np.ndarray
    floor: np.ndarray
    columns: list[str] | None
    history: History = ()

    @property
    def units(self) -> str:
        return "gamma" if len(self.biases) == 2 else "binary"

    def save(self, path: PathLike) -> None:
        tensors = {"couplings": self.couplings, "biases": self.biases, "floor": self.floor}
        container.write(path, "machine", {"columns": self.columns, "history": self.history}, tensors)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with container.reading(path, "machine") as (fields, tensors):
            header = msgspec.convert(fields, _Header)
            columns, records = header.columns, history.checked(header.history)
            n = len(columns) if columns else tensors.get("floor", np.empty(0)).size
            layouts = [{"couplings": (k, n, n), "biases": (k, n), "floor": (n,)} for k in (1, 2)]
            if {name: tensor.shape for name, tensor in tensors.items()} not in layouts:
                raise InputError("the file is damaged: its arrays are not those of a Boltzmann machine")
            return cls(tensors["couplings"], tensors["biases"], tensors["floor"], columns, records)

    def describe(self) -> dict[str, Any]:
        return {"units": self.units, "n_columns": len(self.floor), "columns": self.columns}
