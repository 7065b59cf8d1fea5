"""The named models that an `AudioModel` consists of, and which of them does what.

Every bundle has a "main" model. A role that has no model of its own falls to the main one:

- "density" scores, samples and fills bands. Its temporal model takes over the first two, and its filler the last.
- "prior" describes clean sound. With its denoiser, it finds and removes noise. If it is a prior of speech, its
  detector keeps all repairs to the speech.
- "real" and "binary" make the codes of each type.

Such a companion is named after the model that it was trained with, as in "prior.denoiser".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gammabm.audio.repair.denoiser.model import DENOISER, Denoiser
from gammabm.audio.repair.restorer import Examiner
from gammabm.audio.repair.speech.model import DETECTOR, SpeechDetector
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks.detection import THRESHOLDS, Thresholds
from gammabm.audio.temporal import TEMPORAL, Temporal
from gammabm.errors import InputError
from gammabm.filling import storing
from gammabm.filling.model import FILLER, Filler
from gammabm.models.model import MAIN
from gammabm.storage.bundles import ModelFile
from gammabm.storage.entries import fingerprint


@dataclass(frozen=True)
class Bundle:
    models: Mapping[str, Any]

    @property
    def main(self) -> SpectralModel:
        return self.models[MAIN]

    @property
    def density(self) -> SpectralModel | None:
        found = self.in_role("density")
        return found if found.model.config.density else None

    @property
    def filler(self) -> Filler | None:
        return self.companion("density", FILLER)

    @property
    def temporal(self) -> Temporal | None:
        return self.companion("density", TEMPORAL)

    @property
    def denoiser(self) -> Denoiser | None:
        return self.companion("prior", DENOISER)

    @property
    def examiner(self) -> Examiner:
        return Examiner(self.in_role("prior"), self.denoiser, self.companion("prior", DETECTOR))

    def in_role(self, role: str) -> SpectralModel:
        return self.models.get(role, self.main)

    def companion(self, role: str, name: str) -> Any:
        """The model of this name that was trained beside the one in this role, or None."""
        owner = role if role in self.models else MAIN
        return self.models.get(f"{owner}.{name}")

    def maker_of(self, weights: str) -> SpectralModel | None:
        """The model that has this fingerprint."""
        spectral = (model for model in self.models.values() if isinstance(model, SpectralModel))
        return next((found for found in spectral if fingerprint(found.model) == weights), None)

    def joined(self, role: str, other: "Bundle") -> Self:
        """With the main model of `other`, and its companions, in this role."""
        added = {name.replace(MAIN, role, 1): model for name, model in other.models.items() if name.startswith(MAIN)}
        return type(self)({**self.models, **added})

    def to_file(self) -> ModelFile:
        stored = {}
        for name, model in self.models.items():
            stored[name] = storing.to_entry(model) if isinstance(model, Filler) else model.to_entry()
        return ModelFile(stored)

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        if stored.front_end is None:
            raise InputError("this model was trained on a table, so it has no audio front end")
        models: dict[str, Any] = {}
        for name, entry in sorted(stored.entries.items()):  # so a model comes before its companions
            owner, _, companion = name.partition(".")
            if not companion:
                models[name] = SpectralModel.from_entry(entry)
            elif companion == FILLER and owner in models:
                models[name] = storing.to_filler(entry, models[owner].model)
            elif companion == TEMPORAL and owner in models:
                models[name] = Temporal.from_entry(entry, models[owner].model)
            elif companion == THRESHOLDS and owner in models:
                models[name] = Thresholds.from_entry(entry, models[owner].model.n_columns)
            elif companion == DENOISER and owner in models:
                models[name] = Denoiser.from_entry(entry)
            elif companion == DETECTOR and owner in models:
                models[name] = SpeechDetector.from_entry(entry)
            else:
                raise InputError(f"the file is damaged: it holds an unknown model {name!r}")
        return cls({name: models[name] for name in stored.entries})
