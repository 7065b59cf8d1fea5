"""What makes the files of earlier formats open. Format 4 only added parts, and each of those has a default."""

import hashlib
import logging
from typing import Any

import msgspec

from gammabm.models.architectures import variants
from gammabm.training import recipes
from gammabm.training.plan import Plan

# Formats 1 and 2 stored the options of every architecture, in this order. Those of other kinds had these values.
_STRUCTURE = {
    "kind": None, "n_components": None, "normalisation": None, "parametrisation": None, "biases": "bd",
    "rate_link": "softplus", "shape_link": "softplus", "epsilon": 0.0, "decoder": "mean", "t": 0.5, "s": 0.01,
    "prior_weight": 1.0, "depth": 1, "enhanced": False, "decoder_variance": 1.0,
}  # fmt: skip
_SCHEDULE = (
    "recipe", "n_iter", "batch_size", "learning_rate", "decay", "beta1", "beta2", "gibbs_steps", "persistent",
    "imputer", "binary", "finetune", "random_state",
)  # fmt: skip


def model_options(version: int, structure: dict[str, Any], schedule: dict[str, Any]) -> tuple[dict, dict]:
    """The two groups of options in a model's header, as the current format has them."""
    if version < 2:  # a setting of training only, so the weights mean the same without it
        schedule = {name: value for name, value in schedule.items() if name != "masked_weight"}
    if version < 3:
        candidates = variants(structure.get("kind"))
        variant = next((c for c in candidates if c.parametrisation == structure.get("parametrisation")), candidates[0])
        applicable = recipes.applicable(variant)
        structure = {name: value for name, value in structure.items() if name in (*applicable, "parametrisation")}
        # The name of the recipe decided these three, which are now options.
        generative = schedule.get("recipe") == "generative"
        schedule |= {"density": generative, "length_factor": 900.0 if generative else 130.0}
        schedule |= {"search": schedule.get("recipe") != "paper" and "search" in applicable}
    return structure, schedule


def same_run(version: int, fingerprint: str, plan: Plan) -> bool:
    """Whether a checkpoint of an earlier format, with this hash of its options and data, belongs to `plan`."""
    if version < 2:
        logging.getLogger("gammabm").warning(
            "a checkpoint of format 1 is matched only by its length and the shapes of its arrays"
        )
        return True
    architecture, config = plan.network.architecture, plan.config.as_dict()
    own = {"kind": architecture.kind, "parametrisation": architecture.parametrisation} | architecture.as_dict()
    settings = msgspec.json.encode([_STRUCTURE | own, {name: config[name] for name in _SCHEDULE}, plan.layout])
    return fingerprint == hashlib.sha256(settings + plan.summary + plan.sample.tobytes()).hexdigest()
