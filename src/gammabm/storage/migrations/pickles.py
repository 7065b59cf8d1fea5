"""Pickles before format 5, which held the internal objects of a model in place of its file.

`pickle.load` looks those objects' classes up by module and name. Importing this module makes the retired names
resolve to an empty class, whose instances only keep their attributes until they have been converted here.
"""

import sys
from types import ModuleType
from typing import Any

import msgspec
import numpy as np

from gammabm.storage import container, serialiser
from gammabm.storage.bundles import ModelFile
from gammabm.storage.entries import Entry
from gammabm.storage.migrations.models import new_name

RETIRED = {
    "gammabm.models.gaussian": ("MultivariateGaussian",),
    "gammabm.models.network": ("Imputer", "Network", "Parameters"),
    "gammabm.models.scaling": ("ColumnScaling", "Moments"),
    "gammabm.models.whitening": ("Warp", "Whitening"),
}


class _Retired:
    def __init__(self, *args: Any, **kwargs: Any) -> None:  # unpickling does not call this
        raise TypeError("this class has been removed, and its name remains only so that old pickles load")


for _module, _names in RETIRED.items():
    sys.modules[_module] = ModuleType(_module, "Names that old pickles refer to.")
    vars(sys.modules[_module]).update(dict.fromkeys(_names, _Retired))


def of_estimator(state: dict[str, Any]) -> dict[str, Any]:
    """The pickled state of a fitted table estimator, as it is now."""
    state = dict(state)
    names = state.get("feature_names_in_")
    header = {"columns": None if names is None else names.tolist()}
    if "history_" in state:  # in format 3, the estimator and not its model kept the history
        header["history"] = [{"stage": "main"} | record for record in state.pop("history_")]
    stored = _model_file(state.pop("model_"), **header).entries
    last_pass = state.pop("_state")
    if last_pass:
        stored["optimiser"] = Entry({}, _optimiser(last_pass))
    return state | {"model_file": ModelFile(stored).to_bytes()}


def of_audio_model(state: dict[str, Any]) -> tuple[ModelFile, str | None]:
    """The file of a pickled `AudioModel`, and the name of the packaged model that filled its other role."""
    header = {"front_end": vars(state["front_end"]), "typical_energy": state["typical_energy"]}
    return _model_file(state["model"], **header), state["partner"]


def _model_file(model: Any, **header: Any) -> ModelFile:
    """The file of an old `Model`. `header` has its `front_end` and `typical_energy`, or its `columns`."""
    network = model.network
    architecture = network.architecture
    fields = {
        "format_version": 4,
        "structure": {"kind": architecture.kind, "parametrisation": architecture.parametrisation} | vars(architecture),
        "schedule": vars(model.config),
        "front_end": None,
        "columns": None,
    }
    fields |= {name: getattr(model, name) for name in ("n_rows", "n_steps", "log_z", "history", "usage")}
    tensors = _parameters(network.params)
    tensors |= serialiser.prefixed("scaling.", vars(network.scaling) | vars(network.moments))
    del tensors["scaling.domain"]
    if network.gaussian:
        tensors |= {"correlation.centre": network.gaussian.mean, "correlation.covariance": network.gaussian.covariance}
    if network.whitening:
        tensors |= serialiser.prefixed("whitening.", vars(network.whitening))
        tensors |= serialiser.prefixed("warp.", vars(tensors.pop("whitening.warp")))
    if network.limits is not None:
        tensors["detection_limits"] = network.limits
    arrays = {name: np.asarray(array) for name, array in tensors.items()}
    return ModelFile.from_parts(msgspec.to_builtins(fields | header), arrays)


def _optimiser(state: Any) -> container.Tensors:
    """The moments and the chains of an old `State`, under the names that they have in a run's states."""
    _, adam, carry = state
    tensors = {} if isinstance(carry, tuple) else {"main.carry": carry}
    for moment in "mu", "nu":
        for name, array in _parameters(getattr(adam, moment)).items():
            model, path = new_name(name)
            tensors[f"{model}.optimiser.{moment}.{path}"] = array
            tensors[f"{model}.optimiser.count"] = adam.count
    return {name: np.asarray(array) for name, array in tensors.items()}


def _parameters(params: Any) -> container.Tensors:
    """The arrays of old `Parameters`, under the names that format 4 gave them."""
    groups = {
        "": params.main,
        "decoder.": params.decoder,
        "binary.": params.binary_decoder,
        "noise_estimator.": params.noise_estimator,
        "mixing.": params.mixing,
    }
    if params.imputer:
        groups["imputer."] = params.imputer.up | {"gap_bias": params.imputer.gap_bias}
        groups["imputer.decoder."] = params.imputer.down
    return {prefix + name: array for prefix, group in groups.items() for name, array in (group or {}).items()}
