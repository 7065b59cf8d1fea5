"""Goes on training a finished model, on the same data or on new data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model
from gammabm.training import recipes
from gammabm.training.plan import Plan


def inherit(model: Model, front_end: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `model`, with the chosen options of training. A change of the model itself is refused."""
    chosen, own = options.given(chosen), recipes.in_effect(model.architecture, model.config) | dict(front_end)
    fixed = {"recipe", "imputer", *["finetune"] * model.config.finetune} | (own.keys() - TrainingConfig.names())
    for name, value in chosen.items():
        if name in fixed and name in own and value != own[name]:
            raise InputError(
                f"{name}={value!r} does not fit the initial model, which has {name}={own[name]!r}; "
                "training can go on with other settings, but not with another model"
            )
    replaced = ["n_iter", "length_factor"] * bool(chosen.keys() & {"n_iter", "length_factor"})
    replaced += ["search"] * bool((own | chosen).get("binary"))
    return {name: value for name, value in own.items() if name not in replaced} | chosen


def continuing(plan: Plan, model: Model) -> Plan:
    """`plan`, from the weights and the transform of `model`.

    A fine-tuned model is no longer an RBM, so it only goes on with fine-tuning. A decoder for binary codes belongs to
    the weights that it was fitted to, so it is fitted afresh.
    """
    network = model.network.with_params(decoder=None, binary_decoder=None, noise_estimator=None)
    stages = plan.stages[1:] if model.network.params.decoder else plan.stages
    return replace(plan, network=network, stages=stages, earlier_steps=model.n_steps, origin=model)
