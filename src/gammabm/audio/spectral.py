"""A model together with the front end that makes its rows."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.storage import entries
from gammabm.storage.entries import Entry


class _Header(msgspec.Struct):
    front_end: dict[str, Any]
    typical_energy: tuple[float, Annotated[float, msgspec.Meta(gt=0)]] | None


@dataclass(frozen=True)
class SpectralModel:
    model: Model
    front_end: FrontEnd
    typical_energy: tuple[float, float] | None = None
    """For a density, the mean and the standard deviation of the free energy in training, which calibrate `score`."""

    def to_entry(self) -> Entry:
        return entries.to_entry(self.model, front_end=self.front_end.as_dict(), typical_energy=self.typical_energy)

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        header = msgspec.convert(entry.header, _Header)
        model = entries.to_model(entry)
        front_end = options.parse(FrontEnd, header.front_end)
        if front_end.n_columns != model.n_columns:
            raise InputError("the file is damaged: its front end does not fit its model")
        return cls(model, front_end, header.typical_energy)
