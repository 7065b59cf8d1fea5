"""Checkpoints before format 5, which numbered the arrays of one state that held the parameters of all models."""

import hashlib
import logging
from typing import Any

import msgspec

from gammabm.errors import InputError
from gammabm.recipes import Settings
from gammabm.runtime import trees
from gammabm.storage import container, serialiser
from gammabm.storage.checkpoints import Checkpoint
from gammabm.storage.migrations.models import old_name
from gammabm.training.plan import Progress

# Formats 1 and 2 hashed the options of every architecture, in this order. Those of other kinds had these values.
_STRUCTURE = {
    "kind": None, "n_components": None, "normalisation": None, "parametrisation": None, "biases": "bd",
    "rate_link": "softplus", "shape_link": "softplus", "epsilon": 0.0, "decoder": "mean", "t": 0.5, "s": 0.01,
    "prior_weight": 1.0, "depth": 1, "enhanced": False, "decoder_variance": 1.0,
}  # fmt: skip
_SCHEDULE = (
    "recipe", "n_iter", "batch_size", "learning_rate", "decay", "beta1", "beta2", "gibbs_steps", "persistent",
    "imputer", "binary", "finetune", "random_state",
)  # fmt: skip


def same_run(stored: Checkpoint, settings: Settings, layout: dict[str, Any] | None, data: bytes) -> bool:
    """Whether a checkpoint of format 1 or 2 was made with these options and this data."""
    if stored.format_version < 2:
        logging.getLogger("gammabm").warning(
            "a checkpoint of format 1 is matched only by its length and the shapes of its arrays"
        )
        return True
    architecture = settings.architecture
    structure = _STRUCTURE | {"kind": architecture.kind, "parametrisation": architecture.parametrisation}
    config = settings.training.as_dict() | settings.companions.as_dict()
    text = msgspec.json.encode([structure | architecture.as_dict(), {name: config[name] for name in _SCHEDULE}, layout])
    return stored.run == hashlib.sha256(text + data).hexdigest()


def named_states(stored: Checkpoint, fresh: Progress) -> container.Tensors:
    """The arrays of the states of `fresh`, with the values that the checkpoint has for them."""
    tensors = serialiser.to_tensors(fresh.states)
    places = _places(fresh)
    arrays = [array for _, array in sorted(stored.states.items())]
    if len(arrays) != len(places):
        raise InputError("this checkpoint was made from other data or settings")
    for names, array in zip(places, arrays, strict=True):
        for name in tensors.keys() & names:  # the optimiser no longer has moments for a model that it does not train
            if tensors[name].shape != array.shape:
                raise InputError("this checkpoint was made from other data or settings")
            tensors[name] = array
    return tensors


def _places(fresh: Progress) -> list[list[str]]:
    """For each numbered array, the names that it now has.

    The parameters came first, in the order of their old names. The state of the optimiser and any chains followed.
    """
    in_noise_stage = fresh.stage.name == "noise"
    models = [name for name in fresh.states if name != "denoiser" or in_noise_stage]
    learned = [(model, path) for model in models for path in trees.learned(fresh.states[model].model)]
    learned.sort(key=lambda place: old_name(*place))
    places = [[f"{model}.model.{path}"] for model, path in learned]
    if in_noise_stage:
        return places + [[f"denoiser.optimiser.{path}"] for path in trees.named(fresh.states["denoiser"].optimiser)]
    places.append([f"{model}.optimiser.count" for model in models])
    for moment in "mu", "nu":
        places += [[f"{model}.optimiser.{moment}.{path}"] for model, path in learned]
    if trees.named(fresh.states["main"].carry):
        places.append(["main.carry"])
    return places
