"""Model files."""

from dataclasses import dataclass
from typing import Annotated, Any, Self
from weakref import WeakKeyDictionary

import msgspec

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import variants
from gammabm.models.config import TrainingConfig
from gammabm.models.model import LogZ, Model, Usage
from gammabm.storage import arrays, container, history, migrations
from gammabm.storage.atomic import PathLike
from gammabm.training import recipes


class _Header(msgspec.Struct):
    structure: dict[str, Any]
    schedule: dict[str, Any]
    n_rows: Annotated[int, msgspec.Meta(ge=1)]
    n_steps: Annotated[int, msgspec.Meta(ge=0)]
    front_end: dict[str, Any] | None
    columns: list[str] | None
    typical_energy: tuple[float, Annotated[float, msgspec.Meta(gt=0)]] | None = None
    log_z: LogZ | None = None
    history: list[dict[str, Any]] = []
    usage: Usage | None = None


@dataclass(frozen=True)
class ModelFile:
    """A model, with what belongs to an audio model or to a table model."""

    model: Model
    front_end: dict[str, Any] | None = None
    typical_energy: tuple[float, float] | None = None
    """The calibration of `gammabm score`: the mean and standard deviation of the free energy in training."""
    columns: list[str] | None = None

    def save(self, path: PathLike) -> None:
        container.write(path, "model", *self.parts())

    def parts(self) -> tuple[dict[str, Any], container.Tensors]:
        """The header and the arrays."""
        model, architecture = self.model, self.model.architecture
        header = _Header(
            structure={"kind": architecture.kind, "parametrisation": architecture.parametrisation}
            | architecture.as_dict(),
            schedule=model.config.as_dict(),
            n_rows=model.n_rows,
            n_steps=model.n_steps,
            front_end=self.front_end,
            columns=self.columns,
            typical_energy=self.typical_energy,
            log_z=model.log_z,
            history=list(model.history),
            usage=model.usage,
        )
        return msgspec.structs.asdict(header), arrays.to_tensors(model.network)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with container.reading(path, "model") as (fields, tensors):
            return cls.from_parts(fields["format_version"], fields, tensors)

    @classmethod
    def from_parts(cls, version: int, fields: dict[str, Any], tensors: container.Tensors) -> Self:
        header = msgspec.convert(fields, _Header)
        structure, schedule = migrations.model_options(version, header.structure, header.schedule)
        candidates, parametrisation = variants(structure.pop("kind", None)), structure.pop("parametrisation", None)
        variant = next((c for c in candidates if c.parametrisation == parametrisation), None)
        if variant is None:
            raise InputError(f"the file is damaged: its kind of model has no parametrisation {parametrisation!r}")
        config = options.parse(TrainingConfig, schedule)
        network = arrays.from_tensors(options.parse(variant, structure), config, tensors)
        if header.columns is not None and len(header.columns) != network.n_columns:
            raise InputError("the file is damaged: its column names do not fit its arrays")
        if (usage := header.usage) and {len(usage.mean), len(usage.std)} != {network.architecture.n_components}:
            raise InputError("the file is damaged: its usage of hidden units does not fit its arrays")
        model = Model(
            network, config, header.n_rows, header.n_steps, header.log_z, history.checked(header.history), usage
        )
        return cls(model, header.front_end, header.typical_energy, header.columns)

    def describe(self) -> dict[str, Any]:
        model = self.model
        return {
            "fingerprint": fingerprint(model),
            **recipes.in_effect(model.architecture, model.config),
            "n_columns": model.n_columns,
            "n_parameters": model.n_parameters,
            "training_rows": model.n_rows,
            "training_steps": model.n_steps,
            **({"log_z": model.log_z.value} if model.log_z else {}),
            **(self.front_end or {"columns": self.columns}),
        }


_fingerprints = WeakKeyDictionary[Model, str]()


def fingerprint(model: Model) -> str:
    """Identifies the weights. It leaves options out, so that a release that adds one does not change it."""
    if model not in _fingerprints:
        _fingerprints[model] = container.checksum({}, arrays.to_tensors(model.network))[:32]
    return _fingerprints[model]
