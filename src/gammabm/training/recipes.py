"""Named sets of options. A recipe fills in what the user leaves out, and has no other effect."""

import math
from collections.abc import Mapping
from typing import Any

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import ARCHITECTURES, Architecture, variants
from gammabm.models.config import Recipe, TrainingConfig
from gammabm.models.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.training.whitened import MAX_EXACT_UNITS

_DEFAULT = {"parametrisation": "adaptive", "n_iter": None, "decay": "cosine", "beta2": 0.99, "search": True}
_GENERATIVE = {"n_components": 400, "length_factor": 900.0, "persistent": True, "density": True, "imputer": True}

RECIPES: dict[str, dict[str, Any]] = {
    "paper": {},
    "default": _DEFAULT,
    "generative": _DEFAULT | _GENERATIVE,
    "restoration": _DEFAULT,
    "phase-free": _DEFAULT | {"n_components": 400, "finetune": True},
}
"""What each recipe sets wherever the architecture has the option. `Architecture.recipes` adds to it, and options
that neither sets keep the paper's values."""

_WITH_BINARY: dict[str, dict[str, Any]] = {"phase-free": {"n_components": 1600, "finetune": False}}
"""What a recipe sets differently if the user asks for binary codes."""

ROWS_FOR_A_UNIT = 100
"""With this many rows for each hidden unit, a whitened model is trained to the end without validation."""
_EXACT_VALUES = 40_000
"""The most hidden states times columns that a table's default model sums over at each update."""


def known_options() -> tuple[str, ...]:
    own = (name for variant in ARCHITECTURES for name in variant.names())
    return tuple(dict.fromkeys(["kind", "parametrisation", *own, *TrainingConfig.names()]))


def resolve(
    chosen: Mapping[str, Any], n_columns: int = 1, n_rows: int | None = None
) -> tuple[Architecture, TrainingConfig]:
    """Complete a user's options from their recipe. An option that would have no effect is refused.

    `n_rows` is given for a table, and not for audio.
    """
    chosen = {"kind": "gamma", "recipe": "default"} | options.given(chosen)
    options.refuse_unknown(chosen, known_options())
    recipe = options.convert("recipe", chosen["recipe"], Recipe)
    variant = _choose_variant(chosen, RECIPES[recipe].get("parametrisation", "paper"))
    if recipe not in variant.recipes:
        kinds = dict.fromkeys(other.kind for other in ARCHITECTURES if recipe in other.recipes)
        raise InputError(f"recipe {recipe!r} is for the kinds {', '.join(kinds)}, not {variant.kind!r}")
    for name, value in chosen.items():
        if name not in applicable(variant) and value is not False:
            raise _inapplicable(name, variant)
    defaults = RECIPES[recipe] | dict(variant.recipes[recipe])
    if chosen.get("binary"):
        defaults |= _WITH_BINARY.get(recipe, {})
    if n_columns > MAX_COVARIANCE_COLUMNS or n_rows:
        defaults.pop("imputer", None)
    if n_rows and defaults.get("density") and chosen.get("density") is not False:
        defaults |= _for_table(n_rows, n_columns, variant, chosen)
    if chosen.get("whiten") and not n_rows:
        raise InputError("option 'whiten' is for tables; the audio tasks need a model that keeps frequencies apart")
    values = {name: value for name, value in (defaults | chosen).items() if name in applicable(variant)}
    architecture = options.parse(variant, {name: values[name] for name in variant.names() if name in values})
    config = options.parse(TrainingConfig, {name: values[name] for name in TrainingConfig.names() if name in values})
    _check_together(config, chosen)
    return architecture, config


def applicable(variant: type[Architecture]) -> list[str]:
    """The options that have an effect on this architecture."""
    optional = frozenset().union(*(other.supports for other in ARCHITECTURES))
    training = [name for name in TrainingConfig.names() if name not in optional or name in variant.supports]
    return ["kind", *["parametrisation"] * (len(variants(variant.kind)) > 1), *variant.names(), *training]


def in_effect(architecture: Architecture, config: TrainingConfig) -> dict[str, Any]:
    """The options of a model, without those that its architecture ignores."""
    values = architecture.as_dict() | config.as_dict()
    values |= {"kind": architecture.kind, "parametrisation": architecture.parametrisation}
    unused = ["length_factor"] * (config.n_iter is not None)
    return {name: values[name] for name in applicable(type(architecture)) if name not in unused}


def _for_table(n_rows: int, n_columns: int, variant: type[Architecture], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """What a recipe for densities sets from the size of a table.

    A few units with exact gradients fit most tables better than many with sampled ones. Only a table that is both
    long and wide gains from many.
    """
    if "whiten" not in variant.supports or chosen.get("whiten") is False or n_columns > MAX_COVARIANCE_COLUMNS:
        return {"n_components": min(max(n_rows // 20, 8), 400)}
    if n_rows >= 10_000 and n_columns >= 64:
        units = min(n_rows // ROWS_FOR_A_UNIT, 400)
    else:
        affordable = int(math.log2(_EXACT_VALUES / n_columns))
        units = min(4 if n_rows < 100 else 8 if n_rows < 600 else MAX_EXACT_UNITS, affordable)
    exact = options.convert("n_components", chosen.get("n_components", units), int) <= MAX_EXACT_UNITS
    faster = {"learning_rate": 0.1 if n_rows >= 1000 else 0.05, "batch_size": 256}
    return {"whiten": True, "n_components": units} | (faster if exact else {})


def _choose_variant(chosen: Mapping[str, Any], preferred: str) -> type[Architecture]:
    """The parametrisation that was asked for, or else the recipe's, unless only another has the chosen options."""
    candidates = variants(chosen["kind"])
    if "parametrisation" not in chosen or len(candidates) == 1:
        return max(candidates, key=lambda c: (len(chosen.keys() & c.names()), c.parametrisation == preferred))
    for candidate in candidates:
        if candidate.parametrisation == chosen["parametrisation"]:
            return candidate
    listed = ", ".join(repr(candidate.parametrisation) for candidate in candidates)
    raise InputError(f"parametrisation={chosen['parametrisation']!r} is not allowed: choose from {listed}")


def _inapplicable(name: str, variant: type[Architecture]) -> InputError:
    owners = [other for other in ARCHITECTURES if name in applicable(other)]
    for owner in owners:
        if owner.kind == variant.kind:
            return InputError(f"option {name!r} needs parametrisation={owner.parametrisation!r}")
    kinds = dict.fromkeys(owner.kind for owner in owners)
    return InputError(f"option {name!r} is for the kinds {', '.join(kinds)}, not {variant.kind!r}")


def _check_together(config: TrainingConfig, chosen: Mapping[str, Any]) -> None:
    if config.finetune and config.binary:
        raise InputError("binary and finetune exclude each other: fine-tuned codes do not binarise")
    if config.finetune and (config.density or config.imputer):
        other = "density, which the generative recipe sets," if config.density else "imputer"
        raise InputError(
            f"finetune and {other} exclude each other: a fine-tuned model does not define a probability density"
        )
    if config.whiten and not config.density:
        raise InputError("whiten needs density: use recipe='generative', which sets both")
    if config.noise_steps and config.finetune:
        raise InputError("finetune and noise_steps exclude each other: a fine-tuned model cannot serve as a prior")
    if config.binary and chosen.get("search") is False:
        raise InputError("binary needs search: it fits the decoder to searched codes")
    if config.n_iter is not None and "length_factor" in chosen:
        raise InputError("n_iter and length_factor exclude each other: both set the length of training")
