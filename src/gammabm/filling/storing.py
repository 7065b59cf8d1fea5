"""A filler as an entry of a model file."""

from gammabm.errors import InputError
from gammabm.filling.model import Filler
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.model import Model
from gammabm.storage import serialiser
from gammabm.storage.entries import Entry


def to_entry(filler: Filler) -> Entry:
    return Entry({"options": {"imputer": True}}, serialiser.to_tensors(filler))


def to_filler(entry: Entry, beside: Model) -> Filler:
    """`beside` is the model that the filler was trained with, whose architecture it shares."""
    architecture = beside.require_rbm("a network that fills gaps")
    if beside.n_columns > MAX_COVARIANCE_COLUMNS:
        raise InputError("the file is damaged: its header does not fit its arrays")
    return serialiser.from_tensors(Filler.template(architecture, beside.n_columns), entry.tensors)
