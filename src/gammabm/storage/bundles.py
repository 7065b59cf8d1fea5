"""Model files. Each holds a bundle of named models, one of which is called "main".

A model that was trained beside another is named after it, as "main.filler" is. Its header has the `options` that
asked for it.
"""

from dataclasses import dataclass
from typing import Any, Self

import msgspec

from gammabm import options, recipes
from gammabm.errors import InputError
from gammabm.models.model import MAIN, Model
from gammabm.recipes import Companions, Settings
from gammabm.runtime import trees
from gammabm.storage import container, entries, serialiser
from gammabm.storage.entries import Entry
from gammabm.storage.migrations import models as migrations


class _Header(msgspec.Struct):
    models: dict[str, dict[str, Any]]


class _Origin(msgspec.Struct):
    """What an entry says about the data that its model was trained on."""

    front_end: dict[str, Any] | None = None
    columns: list[str] | None = None


@dataclass(frozen=True)
class ModelFile(container.File):
    entries: dict[str, Entry]

    file_type = "model"

    @property
    def main(self) -> Entry:
        return self.entries[MAIN]

    @property
    def front_end(self) -> dict[str, Any] | None:
        """The options of the front end, which only an audio model has."""
        return msgspec.convert(self.main.header, _Origin).front_end

    @property
    def columns(self) -> list[str] | None:
        names = msgspec.convert(self.main.header, _Origin).columns
        if names is not None and len(names) != self.main.header.get("n_columns"):
            raise InputError("the file is damaged: its column names do not fit its arrays")
        return names

    def parts(self) -> tuple[dict[str, Any], container.Tensors]:
        tensors: container.Tensors = {}
        for name, entry in self.entries.items():
            tensors |= serialiser.prefixed(f"{name}/", entry.tensors)
        return {"models": {name: entry.header for name, entry in self.entries.items()}}, tensors

    @classmethod
    def from_parts(cls, fields: dict[str, Any], tensors: container.Tensors) -> Self:
        if fields["format_version"] < 5:
            return cls(migrations.entries(fields, tensors))
        headers = msgspec.convert(fields, _Header).models
        found = {name: Entry(header, serialiser.under(f"{name}/", tensors)) for name, header in headers.items()}
        if MAIN not in found or sum(len(entry.tensors) for entry in found.values()) != len(tensors):
            raise InputError("the file is damaged: its header does not fit its arrays")
        return cls(found)

    def settings(self, model: Model) -> Settings:
        """The options that `model`, which is the main one, was trained with."""
        values = Companions.among(recipes.defaults({}))
        for entry in self._companions():
            values |= msgspec.convert(entry.header.get("options", {}), dict[str, Any])
        return Settings(model.architecture, model.config, options.parse(Companions, values))

    def describe(self) -> dict[str, Any]:
        model = entries.to_model(self.main)
        learned = [model.parameters(), *(trees.learned(entry.tensors) for entry in self._companions())]
        measured = model.architecture.measured
        facts = {"fingerprint": entries.fingerprint(model)} | self.settings(model).in_effect()
        facts |= {
            "n_columns": model.n_columns,
            "n_parameters": sum(a.size for part in learned for name, a in part.items() if not name.endswith(measured)),
            "training_rows": model.n_rows,
            "training_steps": model.n_steps,
        }
        if model.log_z:
            facts["log_z"] = model.log_z.value
        facts |= self.front_end or {"columns": self.columns}
        return facts | {"models": list(self.entries)}

    def _companions(self) -> list[Entry]:
        return [entry for name, entry in self.entries.items() if name.startswith(f"{MAIN}.")]
