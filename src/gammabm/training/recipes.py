"""Named sets of options, and the length of a run."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures.balanced import beta_prior
from gammabm.models.settings import Schedule, Structure

_BASELINE = {"n_components": 100, "learning_rate": 0.001}
_ANNEALED = {"n_iter": None, "decay": "cosine", "beta2": 0.99}
_ADAPTIVE = {"parametrisation": "adaptive", "normalisation": "mean"}

# Options that no table here sets keep the paper's values, which are the defaults of the option groups.
_RECIPES: dict[str, dict[str, dict[str, Any]]] = {
    "paper": {
        "gamma": {},
        "gamma-balanced": {},
        "gamma-gamma": {},
        "gauss-log": {},
        "gauss-amp": {},
        "bernoulli": {"normalisation": "max"},
        "ae": _BASELINE,
        "vae": _BASELINE | {"decoder_variance": 0.1},
    },
    "default": {
        "gamma": _ANNEALED | _ADAPTIVE | {"learning_rate": 0.1},
        "gamma-balanced": _ANNEALED | {"learning_rate": 0.1},
        "gamma-gamma": _ANNEALED | _ADAPTIVE | {"learning_rate": 0.01, "n_components": 200},
        "gauss-log": _ANNEALED | {"learning_rate": 0.02},
        "gauss-amp": _ANNEALED | {"learning_rate": 0.02},
        "bernoulli": _ANNEALED | {"learning_rate": 0.02, "normalisation": "max"},
        "ae": _BASELINE | _ANNEALED | {"learning_rate": 0.003},
        "vae": _BASELINE | _ANNEALED | {"learning_rate": 0.003, "decoder_variance": 0.01},
    },
}
_RECIPES["generative"] = {
    kind: _RECIPES["default"][kind] | {"persistent": True} | changes
    for kind, changes in {
        "gamma": {"learning_rate": 0.03, "n_components": 400, "imputer": True},
        "gamma-gamma": {},
        "gauss-log": {"learning_rate": 0.01, "n_components": 400, "imputer": True},
        "gauss-amp": {"learning_rate": 0.005, "n_components": 400, "imputer": True},
        "bernoulli": {"learning_rate": 0.01, "n_components": 400},
    }.items()
}

_PAPER_PARAMETRISATION = {"biases", "rate_link", "shape_link", "epsilon", "decoder"}
_RBMS = ("gamma", "gamma-balanced", "gamma-gamma", "gauss-log", "gauss-amp", "bernoulli")
_KINDS_OF_OPTION = {
    **dict.fromkeys(_PAPER_PARAMETRISATION, ("gamma", "gamma-balanced")),
    **dict.fromkeys(("t", "s", "prior_weight"), ("gamma-balanced",)),
    **dict.fromkeys(("depth", "enhanced"), ("ae", "vae")),
    **dict.fromkeys(("gibbs_steps", "persistent"), _RBMS),
    "imputer": ("gamma", "gauss-log", "gauss-amp"),
    "decoder_variance": ("vae",),
    "parametrisation": ("gamma", "gamma-gamma"),
    "finetune": ("gamma", "gamma-balanced", "gamma-gamma", "gauss-log"),
    "binary": ("gamma", "gamma-balanced", "gauss-log"),
}


def resolve(chosen: Mapping[str, Any], also_known: tuple[str, ...] = ()) -> tuple[Structure, Schedule]:
    """Complete a user's options from their recipe. Options that would have no effect are refused."""
    chosen = {"kind": "gamma", "recipe": "default"} | options.given(chosen)
    known = Structure.__struct_fields__ + Schedule.__struct_fields__ + also_known
    if unknown := sorted(chosen.keys() - known):
        raise InputError(f"unknown option {unknown[0]!r}; known options: {', '.join(known)}")
    _split(chosen)
    kind, recipe = chosen["kind"], chosen["recipe"]
    if kind not in _RECIPES[recipe]:
        raise InputError(f"recipe {recipe!r} is for the kinds {', '.join(_RECIPES[recipe])}, not {kind!r}")
    for name in chosen.keys() & _KINDS_OF_OPTION.keys():
        if chosen[name] is not False and kind not in _KINDS_OF_OPTION[name]:
            raise InputError(f"option {name!r} is for the kinds {', '.join(_KINDS_OF_OPTION[name])}, not {kind!r}")
    values = _RECIPES[recipe][kind] | chosen
    if variants := sorted(chosen.keys() & _PAPER_PARAMETRISATION):
        if chosen.get("parametrisation") == "adaptive":
            raise InputError(f"option {variants[0]!r} needs parametrisation='paper'")
        values["parametrisation"] = "paper"
    if kind == "gamma" and values.get("parametrisation") != "adaptive":
        values["normalisation"] = chosen.get("normalisation", "std")
        if chosen.get("imputer"):
            raise InputError("option 'imputer' needs parametrisation='adaptive'")
        values["imputer"] = False  # its training diverges with these weights
    structure, schedule = _split(values)
    if schedule.binary and schedule.finetune:
        raise InputError("binary and finetune exclude each other: fine-tuned codes do not binarise")
    if schedule.finetune and (recipe == "generative" or schedule.imputer):
        other = "the generative recipe" if recipe == "generative" else "imputer"
        raise InputError(f"finetune and {other} exclude each other: a fine-tuned model is no density")
    if kind == "bernoulli" and structure.normalisation != "max":
        raise InputError(f"normalisation={structure.normalisation!r} is not possible for binary units")
    if kind == "gamma-balanced":
        beta_prior(structure.t, structure.s)
    return structure, schedule


def in_effect(structure: Structure, schedule: Schedule) -> dict[str, Any]:
    """The options of a model, without those that its kind ignores."""
    values = msgspec.structs.asdict(structure) | msgspec.structs.asdict(schedule)
    unused = _PAPER_PARAMETRISATION if structure.parametrisation != "paper" else set()
    return {
        name: value
        for name, value in values.items()
        if structure.kind in _KINDS_OF_OPTION.get(name, [structure.kind]) and name not in unused
    }


def _split(values: Mapping[str, Any]) -> tuple[Structure, Schedule]:
    structure = {name: value for name, value in values.items() if name in Structure.__struct_fields__}
    schedule = {name: value for name, value in values.items() if name not in structure}
    return options.parse(Structure, structure), options.parse(Schedule, schedule)


def n_steps(schedule: Schedule, n_rows: int) -> int:
    """`n_iter` epochs if that is set. Otherwise the number of updates matters more than that of epochs:
    it grows with the square root of the data, from 2,000, and always covers one epoch."""
    epoch = n_rows / schedule.batch_size
    if schedule.n_iter is not None:
        return -(-schedule.n_iter * n_rows // schedule.batch_size)
    return int(max(2000, (900 if schedule.recipe == "generative" else 130) * epoch**0.5, epoch + 1))
