"""One named model of a model file, and the entry of a `Model`."""

from dataclasses import dataclass
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import msgspec

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import Architecture, variants
from gammabm.models.architectures.stacked import stacked, widths_of
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model, Network, Parameters
from gammabm.models.records import LogZ, Usage
from gammabm.models.transforms import Scaling, Whitening
from gammabm.recipes import Recipe
from gammabm.storage import container, history, serialiser


@dataclass(frozen=True)
class Entry:
    """A header and arrays. The package that owns a kind of model turns it into an entry and back."""

    header: dict[str, Any]
    tensors: container.Tensors


class _Header(msgspec.Struct):
    structure: dict[str, Any]
    schedule: dict[str, Any]
    fingerprint: str
    n_columns: Annotated[int, msgspec.Meta(ge=1)]
    n_rows: Annotated[int, msgspec.Meta(ge=1)]
    n_steps: Annotated[int, msgspec.Meta(ge=0)]
    log_z: LogZ | None
    history: list[dict[str, Any]]
    usage: Usage | None


def to_entry(model: Model, **further: Any) -> Entry:
    """`further` is what an application adds to the header, such as the names of the columns."""
    architecture = model.architecture
    header = _Header(
        structure={"kind": architecture.kind, "parametrisation": architecture.parametrisation} | architecture.as_dict(),
        schedule=model.config.as_dict(),
        fingerprint=fingerprint(model),
        n_columns=model.n_columns,
        n_rows=model.n_rows,
        n_steps=model.n_steps,
        log_z=model.log_z,
        history=list(model.history),
        usage=model.usage,
    )
    return Entry(msgspec.structs.asdict(header) | further, serialiser.to_tensors(model.network))


def to_model(entry: Entry) -> Model:
    header = msgspec.convert(entry.header, _Header)
    architecture = architecture_of(entry)
    config = options.parse(TrainingConfig, header.schedule)
    options.convert("recipe", config.recipe, Recipe)
    n_values = sum(tensor.size for tensor in entry.tensors.values())
    if architecture.n_weights(header.n_columns) > n_values or (config.whiten and header.n_columns**2 > n_values):
        raise InputError("the file is damaged: its header does not fit its arrays")
    usage = header.usage
    if usage and {len(usage.mean), len(usage.std)} != {architecture.n_components}:
        raise InputError("the file is damaged: its usage of hidden units does not fit its arrays")
    network = serialiser.from_tensors(_template(architecture, config, header.n_columns), entry.tensors)
    records = history.checked(header.history)
    return Model(network, config, header.n_rows, header.n_steps, header.log_z, records, usage, header.fingerprint)


_fingerprints = WeakKeyDictionary[Model, str]()


def fingerprint(model: Model) -> str:
    """Identifies the weights. It is a hash of the arrays as they were named when they were first saved."""
    if model not in _fingerprints:
        _fingerprints[model] = model.fingerprint or container.fingerprint(serialiser.to_tensors(model.network))
    return _fingerprints[model]


def architecture_of(entry: Entry) -> Architecture:
    structure = dict(msgspec.convert(entry.header, _Header).structure)
    parametrisation = structure.pop("parametrisation", None)
    for variant in variants(structure.pop("kind", None)):
        if variant.parametrisation == parametrisation:
            first, *upper = widths_of(structure.get("n_components"))
            return stacked(options.parse(variant, structure | {"n_components": first}), upper)
    raise InputError(f"the file is damaged: its kind of model has no parametrisation {parametrisation!r}")


def _template(architecture: Architecture, config: TrainingConfig, n_columns: int) -> Network:
    """A network with the parts and the shapes of a finished model that has these options."""
    raw: Any = architecture.template(n_columns)
    params = Parameters(raw, decoder=raw if config.finetune else None, binary_decoder=raw if config.binary else None)
    if config.whiten:
        return Network(architecture, Whitening.template(architecture.domain, n_columns), params)
    return Network(architecture, Scaling.identity(architecture.domain, n_columns), params)
