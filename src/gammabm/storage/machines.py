"""Files of unrestricted Boltzmann machines."""

from dataclasses import dataclass

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.storage import container
from gammabm.storage.atomic import PathLike


@dataclass(frozen=True)
class MachineFile:
    """`couplings` is (statistics, units, units), `biases` (statistics, units) and `floor` (units,)."""

    couplings: np.ndarray
    biases: np.ndarray
    floor: np.ndarray
    columns: list[str] | None


class _Header(msgspec.Struct):
    columns: list[str] | None


def save(path: PathLike, content: MachineFile) -> None:
    tensors = {"couplings": content.couplings, "biases": content.biases, "floor": content.floor}
    container.write(path, "machine", {"columns": content.columns}, tensors)


def load(path: PathLike) -> MachineFile:
    with container.reading(path, "machine") as (fields, tensors):
        columns = msgspec.convert(fields, _Header).columns
        n = len(columns) if columns else tensors.get("floor", np.empty(0)).size
        layouts = [{"couplings": (k, n, n), "biases": (k, n), "floor": (n,)} for k in (1, 2)]
        if {name: tensor.shape for name, tensor in tensors.items()} not in layouts:
            raise InputError("the file is damaged: its arrays are not those of a Boltzmann machine")
        return MachineFile(tensors["couplings"], tensors["biases"], tensors["floor"], columns)
