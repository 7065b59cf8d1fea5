"""The default of every option, in one table. A recipe only fills in the options that the user leaves out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta

from gammabm import options
from gammabm.errors import InputError
from gammabm.inference.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.architectures import ARCHITECTURES, Architecture, RBMArchitecture, variants
from gammabm.models.architectures.balanced import BalancedGammaBernoulli
from gammabm.models.architectures.conventional import GaussianBernoulli
from gammabm.models.architectures.gamma_biased import BiasedGammaBernoulli
from gammabm.models.architectures.stacked import stacked, widths_of
from gammabm.models.config import TrainingConfig

Recipe = Literal["default", "paper", "generative", "monitor", "restoration", "phase-free"]
RECIPES: tuple[str, ...] = get_args(Recipe)
Situation = Mapping[str, Any]
"""The user's options, the defaults so far, and the facts `data` ("audio" or "table"), `n_rows`, `n_columns`,
`is_stack` and, for audio, `n_stacked` and the user's own `whiten_frames`."""

Past = Annotated[int, Meta(ge=0, le=16)]
FalseAlarms = Annotated[float, Meta(ge=0, le=0.5)]

MAX_WINDOW_COLUMNS = 4096
"""The most values in a frame and its past together. The cost of their regression grows with the cube of that."""
ROWS_FOR_A_UNIT = 100
"""With this many rows for each hidden unit, a whitened model does not overfit, and needs no early stopping."""


def _has_room_for_a_covariance(situation: Situation) -> bool:
    return situation["n_columns"] <= MAX_COVARIANCE_COLUMNS


def _past(situation: Situation) -> int | None:
    """Three frames, unless the user has refused whitening, or the rows are too wide or hold several frames."""
    is_possible = (
        situation["density"] and situation["n_stacked"] == 1 and 4 * situation["n_columns"] <= MAX_WINDOW_COLUMNS
    )
    return 3 if is_possible and situation["whiten_frames"] is not False else None


def _unwhitened_units(situation: Situation) -> int:
    return min(max(situation["n_rows"] // 20, 8), 400)


def _whitened_units(situation: Situation) -> int:
    """A few units with exact gradients suit most tables. The size moves towards many as a table gets long and wide.

    The ends of the ramps were chosen by the held-out density of public tables and of speech frames.
    """
    n_rows, n_columns = situation["n_rows"], situation["n_columns"]
    affordable = math.log2(40_000 / n_columns)  # the hidden states times the columns that each update sums over
    few = min(np.interp(n_rows, [60, 140, 450, 750], [4, 8, 8, 12]), affordable)
    many = min(n_rows / ROWS_FOR_A_UNIT, 400)
    largeness = np.interp(n_rows, [5000, 10_000], [0, 1]) * np.interp(n_columns, [16, 64], [0, 1])
    return int(few ** (1 - largeness) * many**largeness + 1e-9)


def _whitened_learning_rate(situation: Situation) -> float:
    """The more rows there are for each column, the finer the structure that there is to reach."""
    tallness = situation["n_rows"] / situation["n_columns"]
    small = np.interp(np.log(tallness), np.log([30, 150, 1000]), [0.05, 0.1, 0.2])
    return _by_size(situation, small, large=0.03)


def _whitened_length_factor(situation: Situation) -> float:
    """A few units with exact gradients need far fewer updates than many with sampled ones."""
    return _by_size(situation, small=300, large=900)


def _whitened_batch_size(situation: Situation) -> int:
    return round(_by_size(situation, small=256, large=100))


def _by_size(situation: Situation, small: float, large: float) -> float:
    """From the value that did best up to 32 hidden units to the one that did best from 100 on."""
    n_units = options.convert("n_components", situation["n_components"], int)
    return float(np.interp(n_units, [32, 100], [small, large]))


_OURS = tuple(recipe for recipe in RECIPES if recipe != "paper")
_GAMMA = {"kind": "gamma", "parametrisation": "adaptive"}
_GENERATIVE_TABLE = {"recipe": "generative", "data": "table", "density": True}

# fmt: off
DEFAULTS: list[tuple[dict[str, Any], dict[str, Any]]] = [
    # The paper's settings (Section IV-A). It leaves `top_db` undefined.
    ({}, {"parametrisation": "paper", "n_components": 800, "normalisation": "std"}),
    ({}, {"n_iter": 100, "length_factor": 130.0, "batch_size": 100, "random_state": 0}),
    ({}, {"learning_rate": 0.01, "decay": "none", "beta1": 0.9, "beta2": 0.999, "gibbs_steps": 1, "persistent": False}),
    ({}, {"density": False, "whiten": False, "search": False, "binary": False, "finetune": False}),
    ({}, {"imputer": False, "noise_steps": 0, "past": None, "false_alarms": 0.0}),
    ({}, {"sample_rate": 16_000, "window": "blackman", "window_seconds": 0.016, "hops_in_a_window": 4}),
    ({}, {"highest_rate": math.inf}),
    ({}, {"gain": False, "top_db": 50.0, "n_mels": None, "context": 0, "context_step": 1, "smoothing": 1}),
    ({}, {"biases": "bd", "rate_link": "softplus", "shape_link": "softplus", "epsilon": 0.0, "decoder": "mean"}),
    ({"kind": "gamma-balanced"}, {"t": 0.5, "s": 0.01, "prior_weight": 1.0}),
    ({"kind": "bernoulli"}, {"normalisation": "max"}),
    ({"kind": ("ae", "vae")}, {"n_components": 100, "depth": 1, "enhanced": False, "decoder_variance": 0.1}),
    ({"kind": ("ae", "vae"), "recipe": "paper"}, {"learning_rate": 0.001}),

    # What all our recipes share. A sample rate of None stands for that of the recordings, up to `highest_rate`.
    ({"recipe": _OURS}, {"parametrisation": "adaptive", "n_iter": None, "decay": "cosine", "beta2": 0.99}),
    ({"recipe": _OURS}, {"search": True, "sample_rate": None, "gain": True, "top_db": 40.0}),
    ({"recipe": _OURS, "kind": ("gamma", "gamma-balanced")}, {"learning_rate": 0.1}),
    ({"recipe": _OURS, **_GAMMA}, {"normalisation": "mean"}),

    ({"recipe": "default", "kind": ("gauss-amp", "gauss-log", "bernoulli")}, {"learning_rate": 0.02}),
    ({"recipe": "default", "kind": ("ae", "vae")}, {"learning_rate": 0.003, "decoder_variance": 0.01}),

    ({"recipe": "generative"}, {"n_components": 400, "length_factor": 900.0, "persistent": True, "density": True}),
    ({"recipe": "generative", "kind": "gamma"}, {"learning_rate": 0.03}),
    ({"recipe": "generative", "kind": "gauss-amp"}, {"learning_rate": 0.005}),
    ({"recipe": "generative", "data": "audio"}, {"imputer": _has_room_for_a_covariance, "past": _past}),

    ({"recipe": "monitor"}, {"n_components": 128, "learning_rate": 0.01, "persistent": True, "density": True}),
    ({"recipe": "monitor"}, {"false_alarms": 0.05, "gain": False, "top_db": 300.0, "n_mels": 64, "smoothing": 8}),
    ({"recipe": "monitor"}, {"window": "hann", "window_seconds": 0.064, "hops_in_a_window": 2}),
    ({"recipe": "monitor"}, {"highest_rate": 32_000}),  # lossy codecs cut off what lies above 16 kHz

    ({"recipe": ("default", "generative"), "kind": "gamma-gamma"}, {"n_components": 200, "normalisation": "mean"}),

    (_GENERATIVE_TABLE, {"whiten": _has_room_for_a_covariance, "n_components": _unwhitened_units}),
    ({**_GENERATIVE_TABLE, "whiten": True}, {"n_components": _whitened_units}),
    ({**_GENERATIVE_TABLE, "whiten": True}, {"learning_rate": _whitened_learning_rate}),
    ({**_GENERATIVE_TABLE, "whiten": True}, {"batch_size": _whitened_batch_size}),
    ({**_GENERATIVE_TABLE, "whiten": True}, {"length_factor": _whitened_length_factor}),

    ({"recipe": "restoration"}, {"n_components": 256, "noise_steps": 600}),
    ({"recipe": "restoration"}, {"window": "hann", "window_seconds": 0.032, "gain": False, "top_db": 120.0}),

    ({"recipe": "phase-free"}, {"n_components": 400, "finetune": True, "window_seconds": 0.048, "hops_in_a_window": 6}),
    ({"recipe": "phase-free", "binary": True}, {"n_components": 1600, "finetune": False}),

    ({"is_stack": True}, {"imputer": False}),
    ({"is_stack": True, "binary": True}, {"finetune": True}),
]
"""Each row has conditions on the situation, and the defaults that hold if they are met. A later row overrides an
earlier one. A tuple in a condition lists alternatives, and a function computes its default from the situation."""
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Companions(options.Options):
    """The options that ask for further models, which are trained in the same run as the RBM."""

    imputer: bool
    """Whether to train a `Filler`."""
    noise_steps: Annotated[int, Meta(ge=0, le=10**6)]
    """The number of updates for a `Denoiser`. With 0, there is none."""
    past: Past | None
    """The frames from which a whitened density of audio predicts each frame. With None, there is no such density."""
    false_alarms: FalseAlarms
    """The share of normal recordings that `detect` is to flag. With 0, no threshold is set."""


@dataclass(frozen=True)
class Settings:
    """All the options of a run, other than those of an audio front end."""

    architecture: Architecture
    training: TrainingConfig
    companions: Companions

    def in_effect(self) -> dict[str, Any]:
        """The options by name, without those that have no effect on this model."""
        architecture = self.architecture
        values = {"kind": architecture.kind, "parametrisation": architecture.parametrisation}
        values |= architecture.as_dict() | self.training.as_dict() | self.companions.as_dict()
        names = applicable(type(architecture.layers[0]))
        if self.training.n_iter is not None:
            names.remove("length_factor")
        return {name: values[name] for name in names}

    def departures(self) -> list[Any]:
        """What sets this run apart from the paper's. It stays the same when a later release adds an option."""
        architecture = self.architecture
        paper = defaults({"kind": architecture.kind}) | {"recipe": "paper"}
        training = self.training.changed(paper) | self.companions.changed(paper)
        return [architecture.kind, architecture.parametrisation, architecture.changed(paper), training]


_RECIPE_ACCEPTS: dict[str, Callable[[type[Architecture]], bool]] = {
    "generative": lambda variant: issubclass(variant, RBMArchitecture) and variant is not BalancedGammaBernoulli,
    "monitor": lambda variant: variant is BiasedGammaBernoulli,
    "restoration": lambda variant: variant is BiasedGammaBernoulli,
    "phase-free": lambda variant: variant is BiasedGammaBernoulli,
}
_COMPANION_NEEDS = {
    "imputer": (BiasedGammaBernoulli, GaussianBernoulli),
    "noise_steps": (BiasedGammaBernoulli,),
    "past": (BiasedGammaBernoulli, GaussianBernoulli),
    "false_alarms": (BiasedGammaBernoulli,),
}


def defaults(given: Situation, unused: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The defaults for what is `given`. The `unused` options have no effect on the model, so no recipe changes them."""
    found: dict[str, Any] = {}
    for conditions, values in DEFAULTS:
        situation = found | dict(given)
        if not all(situation.get(name) in _alternatives(wanted) for name, wanted in conditions.items()):
            continue
        for name, value in values.items():
            if name not in unused or not conditions:
                found[name] = value(situation) if callable(value) else value
    return found


def resolve(chosen: Mapping[str, Any], n_columns: int = 1, n_rows: int | None = None, n_stacked: int = 1) -> Settings:
    """Complete a user's options from their recipe. An option that would have no effect is refused.

    `n_rows` is given for a table, and not for audio. `n_stacked` is the number of frames in a row of audio.
    """
    chosen = {"kind": "gamma", "recipe": "default"} | options.given(chosen)
    options.refuse_unknown(chosen, known_options())
    recipe = options.convert("recipe", chosen["recipe"], Recipe)
    variant = _choose_variant(chosen, defaults({"recipe": recipe})["parametrisation"])
    if not accepts(recipe, variant):
        kinds = dict.fromkeys(other.kind for other in ARCHITECTURES if accepts(recipe, other))
        raise InputError(f"recipe {recipe!r} is for the kinds {', '.join(kinds)}, not {variant.kind!r}")
    unused = frozenset(known_options()) - set(applicable(variant))
    for name, value in chosen.items():
        if name in unused and value is not False:
            raise _inapplicable(name, variant)
    # Codes and filled bands need a main model that keeps frequencies apart, so for audio a second one is whitened.
    whiten_frames = chosen.pop("whiten", None) if n_rows is None else None
    if whiten_frames:
        chosen.setdefault("past", 3)
    if whiten_frames is False and chosen.get("past") is not None:
        raise InputError("whiten=False and past exclude each other: the model that predicts each frame is whitened")

    chosen = {name: value for name, value in chosen.items() if name not in unused}
    facts = {"data": "audio" if n_rows is None else "table", "n_rows": n_rows, "n_columns": n_columns}
    facts |= {"n_stacked": n_stacked, "whiten_frames": whiten_frames}
    upper_widths: tuple[int, ...] = ()
    if "n_components" in chosen:  # the defaults are those of the first layer
        widths = widths_of(chosen["n_components"])
        chosen["n_components"], upper_widths = widths[0], widths[1:]
    facts["is_stack"] = bool(upper_widths)
    values = defaults(chosen | facts | {"parametrisation": variant.parametrisation}, unused)
    values |= variant.own_defaults() | chosen
    settings = Settings(
        stacked(options.parse(variant, variant.among(values)), upper_widths),
        options.parse(TrainingConfig, TrainingConfig.among(values)),
        options.parse(Companions, Companions.among(values)),
    )
    _check_together(settings, chosen)
    _check_past(settings.companions.past, n_columns, n_stacked)
    if n_columns > MAX_COVARIANCE_COLUMNS and (settings.companions.imputer or settings.training.whiten):
        name = "imputer" if settings.companions.imputer else "whiten"
        raise InputError(f"option {name!r} is for at most {MAX_COVARIANCE_COLUMNS:,} columns, not {n_columns:,}")
    return settings


def known_options() -> tuple[str, ...]:
    own = (name for variant in ARCHITECTURES for name in variant.names())
    return tuple(dict.fromkeys(["kind", "parametrisation", *own, *TrainingConfig.names(), *Companions.names()]))


def accepts(recipe: str, variant: type[Architecture]) -> bool:
    """Whether the recipe can train this architecture."""
    return recipe not in _RECIPE_ACCEPTS or _RECIPE_ACCEPTS[recipe](variant)


def applicable(variant: type[Architecture]) -> list[str]:
    """The options that have an effect on this architecture."""
    names = ["kind"]
    if len(variants(variant.kind)) > 1:
        names.append("parametrisation")
    names += variant.names()
    optional = frozenset().union(*(other.supports for other in ARCHITECTURES))
    names += [name for name in TrainingConfig.names() if name not in optional or name in variant.supports]
    names += [name for name, bases in _COMPANION_NEEDS.items() if issubclass(variant, bases)]
    return names


def _alternatives(wanted: Any) -> tuple[Any, ...]:
    return wanted if isinstance(wanted, tuple) else (wanted,)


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


def _check_past(past: int | None, n_columns: int, n_stacked: int) -> None:
    if past is not None and n_stacked > 1:
        raise InputError("past and context exclude each other: a row with context already holds the frames before it")
    if past is not None and ((past + 1) * n_columns > MAX_WINDOW_COLUMNS or n_columns > MAX_COVARIANCE_COLUMNS):
        raise InputError(f"past={past} is too much for frames of {n_columns:,} columns; use a shorter window")


def _check_together(settings: Settings, chosen: Mapping[str, Any]) -> None:
    config, companions = settings.training, settings.companions
    is_stack = settings.architecture.is_stack
    if is_stack and (companions.imputer or companions.noise_steps or companions.false_alarms):
        raise InputError(
            "a stack cannot fill gaps, denoise or monitor, because those need the exact posterior and free energy of "
            "a single RBM; give one number of hidden units"
        )
    if is_stack and config.binary and config.density:
        raise InputError("binary fine-tunes a stack, which then has no density; leave out the generative recipe")
    if config.finetune and config.binary and not is_stack:
        raise InputError("binary and finetune exclude each other in a single RBM: its fine-tuned codes do not binarise")
    if config.finetune and (config.density or companions.imputer):
        other = "density, which the generative recipe sets," if config.density else "imputer"
        raise InputError(
            f"finetune and {other} exclude each other: a fine-tuned model does not define a probability density"
        )
    if config.whiten and not config.density:
        raise InputError("whiten needs density: use recipe='generative', which sets both")
    if not config.density and (companions.past is not None or companions.false_alarms):
        raise InputError("whiten, past and false_alarms need density: use the recipe 'generative' or 'monitor'")
    if companions.past is not None and companions.false_alarms:
        raise InputError("past and false_alarms exclude each other: `detect` judges each frame by itself")
    if config.finetune and companions.noise_steps:
        raise InputError("finetune and noise_steps exclude each other: a fine-tuned model cannot serve as a prior")
    if config.binary and chosen.get("search") is False:
        raise InputError("binary needs search: it fits the decoder to searched codes")
    if config.n_iter is not None and "length_factor" in chosen:
        raise InputError("n_iter and length_factor exclude each other: both set the length of training")
