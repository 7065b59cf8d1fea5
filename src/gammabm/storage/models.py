"""Model files."""

from dataclasses import dataclass
from typing import Annotated, Any

import jax
import msgspec
import numpy as np

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import architecture
from gammabm.models.correlation import Correlation
from gammabm.models.model import Model, Network
from gammabm.models.scaling import Scaling
from gammabm.models.settings import Schedule, Structure
from gammabm.storage import container
from gammabm.storage.atomic import PathLike

_SCALING = ("offset", "scale", "floor", "mean", "variance")
_CORRELATION = ("centre", "covariance")


@dataclass(frozen=True)
class ModelFile:
    """A model, with the front end of an audio model or the column names of a table model."""

    model: Model
    front_end: dict[str, Any] | None = None
    columns: list[str] | None = None


class _Header(msgspec.Struct):
    structure: dict[str, Any]
    schedule: dict[str, Any]
    n_rows: Annotated[int, msgspec.Meta(ge=1)]
    n_steps: Annotated[int, msgspec.Meta(ge=0)]
    front_end: dict[str, Any] | None
    columns: list[str] | None
    typical_energy: tuple[float, Annotated[float, msgspec.Meta(gt=0)]] | None = None


def save(path: PathLike, content: ModelFile) -> None:
    model = content.model
    settings = msgspec.to_builtins([model.structure, model.schedule])
    header = _Header(
        settings[0], settings[1], model.n_rows, model.n_steps, content.front_end, content.columns, model.typical_energy
    )
    container.write(path, "model", msgspec.structs.asdict(header), _tensors(model))


def load(path: PathLike) -> ModelFile:
    with container.reading(path, "model") as (fields, tensors):
        header = msgspec.convert(fields, _Header)
        if fields["format_version"] == 1:  # a setting of training only, so the weights mean the same without it
            header.schedule.pop("masked_weight", None)
        structure = options.parse(Structure, header.structure)
        schedule = options.parse(Schedule, header.schedule)
        _check(structure, schedule, tensors, header.columns)
        correlation = _correlation(tensors) if schedule.imputer else None
        arrays = jax.device_put(tensors)
        scaling = Scaling(architecture(structure).domain, *(arrays.pop(f"scaling.{name}") for name in _SCALING))
        network = Network(structure, arrays, scaling, correlation)
        model = Model(network, schedule, header.n_rows, header.n_steps, header.typical_energy)
        return ModelFile(model, header.front_end, header.columns)


def fingerprint(model: Model) -> str:
    """Identifies the weights. It leaves options out, so that a release that adds one does not change it."""
    return container.checksum({}, _tensors(model))[:32]


def _tensors(model: Model) -> container.Tensors:
    network = model.network
    arrays = network.params | {f"scaling.{name}": getattr(network.scaling, name) for name in _SCALING}
    if network.correlation:
        arrays |= {f"correlation.{name}": getattr(network.correlation, name) for name in _CORRELATION}
    return {name: np.asarray(array) for name, array in arrays.items()}


def _correlation(tensors: container.Tensors) -> Correlation:
    try:
        return Correlation.of(*(tensors.pop(f"correlation.{name}") for name in _CORRELATION))
    except np.linalg.LinAlgError:
        raise InputError("the file is damaged: its covariance is not positive definite") from None


def _check(structure: Structure, schedule: Schedule, tensors: container.Tensors, columns: list[str] | None) -> None:
    n_columns = tensors["scaling.scale"].size if "scaling.scale" in tensors else 0
    stored = sum(tensor.size for tensor in tensors.values())
    if not n_columns or structure.n_weights(n_columns) > stored or len(columns or [0] * n_columns) != n_columns:
        raise InputError("the file is damaged: its header does not fit its arrays")
    template = architecture(structure).initialise(np.random.default_rng(0), np.ones((1, n_columns)))
    copies = [""] + ["decoder."] * schedule.finetune + ["binary."] * schedule.binary
    copies += ["imputer.", "imputer.decoder."] * schedule.imputer
    expected = {prefix + name: p.shape for prefix in copies for name, p in template.items()}
    expected |= {f"scaling.{name}": (n_columns,) for name in _SCALING}
    if schedule.imputer:
        expected["imputer.gap_bias"] = n_columns, structure.n_components
        expected |= {"correlation.centre": (n_columns,), "correlation.covariance": (n_columns, n_columns)}
    if {name: tensor.shape for name, tensor in tensors.items()} != expected:
        raise InputError("the file is damaged: its arrays are not those of its kind of model")
    if not all(tensor.dtype == np.float32 and np.isfinite(tensor).all() for tensor in tensors.values()):
        raise InputError("the file is damaged: its weights are not finite float32 numbers")
