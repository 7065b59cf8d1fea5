"""The density of sound over time: each frame is divided by its prediction, and a whitened RBM describes the rest."""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np

from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.models.transforms.prediction import Prediction
from gammabm.recipes import Past
from gammabm.storage import entries, serialiser
from gammabm.storage.entries import Entry

TEMPORAL = "temporal"
"""The name of this model among those of a run or of a file."""

_PREDICTION = "prediction."

MeanAndStd = tuple[float, Annotated[float, msgspec.Meta(gt=0)]]


class _Options(msgspec.Struct):
    past: Past


class _Header(msgspec.Struct):
    options: _Options
    typical: tuple[MeanAndStd, MeanAndStd] | None


@dataclass(frozen=True)
class Temporal:
    prediction: Prediction
    model: Model
    """Of the ratios of frames to their predictions."""
    typical: tuple[MeanAndStd, MeanAndStd] | None = None
    """Of the two `novelty.statistics` in training, which calibrate `score`."""

    def to_entry(self) -> Entry:
        options = {"past": self.prediction.past}
        entry = entries.to_entry(self.model, options=options, typical=self.typical)
        return Entry(
            entry.header, entry.tensors | serialiser.prefixed(_PREDICTION, serialiser.to_tensors(self.prediction))
        )

    @classmethod
    def from_entry(cls, entry: Entry, beside: Model) -> Self:
        """`beside` is the model of single frames that it was trained with."""
        header = msgspec.convert(entry.header, _Header)
        own = {name: tensor for name, tensor in entry.tensors.items() if not name.startswith(_PREDICTION)}
        model = entries.to_model(Entry(entry.header, own))
        n_columns = model.n_columns
        if n_columns != beside.n_columns or not model.config.whiten:
            raise InputError("the file is damaged: its models do not fit each other")
        template = Prediction(np.empty(n_columns), np.empty((header.options.past * n_columns, n_columns)))
        prediction = serialiser.filled(template, serialiser.under(_PREDICTION, entry.tensors))
        return cls(prediction, model, header.typical)


def frames_before(temporal: Temporal | None, n_columns: int) -> np.ndarray:
    """The (past, columns) that stand before the first frame of a recording. A model of single frames needs none."""
    return temporal.prediction.start() if temporal else np.empty((0, n_columns), np.float32)
