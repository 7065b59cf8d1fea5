"""The options of a run on recordings: the user's, their recipe's, and those of a model that the run continues."""

from collections.abc import Mapping
from typing import Any

from gammabm import options, recipes
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.errors import InputError
from gammabm.models.architectures.stacked import widths_of
from gammabm.models.config import TrainingConfig
from gammabm.recipes import Settings

_LENGTHS = {"n_iter", "length_factor"}


def refuse_unknown(chosen: Mapping[str, Any]) -> None:
    options.refuse_unknown(chosen, recipes.known_options() + FrontEnd.names())


def of_model(chosen: Mapping[str, Any], front_end: FrontEnd | None = None) -> Settings:
    """The settings for these options, of which those of the front end are left out."""
    refuse_unknown(options.given(chosen))
    own = {name: chosen[name] for name in chosen.keys() - FrontEnd.names()}
    settings = (
        recipes.resolve(own, front_end.n_columns, None, front_end.n_stacked) if front_end else recipes.resolve(own)
    )
    if settings.architecture.domain == "binary":
        raise InputError(f"kind {settings.architecture.kind!r} is for binary data, and magnitudes are not")
    return settings


def inherited(settings: Settings, front_end: FrontEnd, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a finished model, with the chosen options of training. A change of the model is refused."""
    chosen = options.given(chosen)
    own = settings.in_effect() | front_end.as_dict()
    if "n_components" in chosen:
        _check_layers(settings, widths_of(chosen["n_components"]))
        own["n_components"] = chosen["n_components"]
    changeable = {*TrainingConfig.names(), "noise_steps", "false_alarms"} - {"recipe"}
    if settings.companions.past is None:
        changeable.add("past")
    if settings.training.finetune:
        changeable.remove("finetune")
    for name, value in chosen.items():
        if name in own and name not in changeable and value != own[name]:
            raise InputError(
                f"{name}={value!r} does not fit the initial model, which has {name}={own[name]!r}; "
                "training can go on with other settings, but not with another model"
            )
    dropped = set(_LENGTHS) if chosen.keys() & _LENGTHS else set()
    if settings.companions.past is not None and "whiten" not in chosen:
        dropped.add("whiten")  # it describes the main model, and as an option it would refuse the temporal one
    if len(widths_of(own["n_components"])) > 1:
        dropped.add("imputer")
        if not settings.training.finetune:
            dropped.add("finetune")  # `binary` then turns it on
    if (own | chosen).get("binary"):
        dropped.add("search")
    return {name: value for name, value in own.items() if name not in dropped} | chosen


def _check_layers(settings: Settings, widths: tuple[int, ...]) -> None:
    """Raise `InputError` unless the model has these layers, or can be given those that it lacks on top."""
    own = settings.architecture.widths
    asked, present = (",".join(map(str, sizes)) for sizes in (widths, own))
    if widths[: len(own)] != own:
        raise InputError(
            f"n_components={asked} does not fit the initial model, which has n_components={present}; "
            f"you can only add layers, as in {present},16"
        )
    if widths != own and settings.training.finetune:
        raise InputError("the initial model is fine-tuned, so no layer can be added to it")
