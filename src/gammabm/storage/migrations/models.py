"""Model files before format 5, which held one network with optional parts and named each array by hand."""

from typing import Annotated, Any

import msgspec
import numpy as np

from gammabm import recipes
from gammabm.errors import InputError
from gammabm.models.architectures import variants
from gammabm.storage import container, serialiser
from gammabm.storage.entries import Entry

# The old prefix of an array's name, the model that now has the array, and its new prefix. The first match applies.
_PREFIXES = (
    ("imputer.gap_bias", "filler", "params.gap_bias"),
    ("imputer.decoder.", "filler", "params.down."),
    ("imputer.", "filler", "params.up."),
    ("correlation.centre", "filler", "gaussian.mean"),
    ("correlation.", "filler", "gaussian."),
    ("noise_estimator.", "denoiser", "params."),
    ("mixing.", "main", "transform.params."),
    ("warp.", "main", "transform.marginals."),
    ("whitening.", "main", "transform."),
    ("decoder.", "main", "params.decoder."),
    ("binary.", "main", "params.binary_decoder."),
    ("", "main", "params.main."),
)


class _Header(msgspec.Struct):
    format_version: int
    structure: dict[str, Any]
    schedule: dict[str, Any]
    n_rows: Annotated[int, msgspec.Meta(ge=1)]
    n_steps: Annotated[int, msgspec.Meta(ge=0)]
    front_end: Any
    columns: Any
    typical_energy: Any = None
    log_z: Any = None
    history: Any = []
    usage: Any = None


class _Length(msgspec.Struct):
    n_iter: int | None
    batch_size: int


def new_name(old: str) -> tuple[str, str]:
    """The model that has this array now, and the array's path in it."""
    prefix, model, new = next(row for row in _PREFIXES if old.startswith(row[0]))
    return model, new + old.removeprefix(prefix)


def old_name(model: str, path: str) -> str:
    """The inverse of `new_name`."""
    old, _, prefix = next(row for row in _PREFIXES if row[1] == model and path.startswith(row[2]))
    return old + path.removeprefix(prefix)


def entries(fields: dict[str, Any], tensors: container.Tensors) -> dict[str, Entry]:
    header = msgspec.convert(fields, _Header)
    structure, schedule = _options(header.format_version, header.structure, header.schedule)
    scaling = serialiser.under("scaling.", tensors)
    if not {"scale", "floor"} <= scaling.keys():
        raise InputError("the file is damaged: its header does not fit its arrays")
    arrays: dict[str, container.Tensors] = {"main": {}, "filler": {}, "denoiser": {}}
    for name, tensor in tensors.items():
        if not name.startswith("scaling.") and name != "detection_limits":
            model, path = new_name(name)
            arrays[model][path] = tensor

    # A whitened network used its scaling only for its filler, and for the floor of the columns without zeros.
    linear = tensors.get("warp.linear")
    if linear is None or linear.shape != scaling["floor"].shape:
        arrays["main"] |= serialiser.prefixed("transform.", scaling)
    else:
        arrays["main"]["transform.floor"] = np.where(linear > 0, 0, scaling["floor"])
        arrays["main"]["transform.log_std"] = np.array(0.15, np.float32)  # it was a constant

    companions = {}
    if schedule.pop("imputer") or arrays["filler"]:
        filler = arrays["filler"] | serialiser.prefixed("scaling.", scaling)
        filler["gaussian.precision"] = _precision(filler.get("gaussian.covariance", np.empty(0)))
        companions["main.filler"] = Entry({"options": {"imputer": True}}, filler)
    noise_steps = schedule.pop("noise_steps")
    if noise_steps or arrays["denoiser"]:
        companions["main.denoiser"] = Entry({"options": {"noise_steps": noise_steps}}, arrays["denoiser"])

    main = msgspec.structs.asdict(header) | {"structure": structure, "schedule": schedule}
    del main["format_version"]
    main |= {"fingerprint": container.fingerprint(tensors), "n_columns": scaling["scale"].size}
    if header.front_end is None:
        limits = tensors.get("detection_limits")
        main |= {"detection_limits": None if limits is None else limits.tolist(), "n_epochs": _epochs(header)}
    return {"main": Entry(main, arrays["main"])} | companions


def _options(version: int, structure: dict[str, Any], schedule: dict[str, Any]) -> tuple[dict, dict]:
    """The two groups of options, as format 4 has them."""
    schedule = {"imputer": False, "whiten": False, "noise_steps": 0} | schedule
    if version < 2:  # a setting of training only, so the weights mean the same without it
        schedule.pop("masked_weight", None)
    if version < 3:  # these formats stored the options of every architecture
        candidates = variants(structure.get("kind"))
        variant = next((c for c in candidates if c.parametrisation == structure.get("parametrisation")), candidates[0])
        applicable = recipes.applicable(variant)
        structure = {name: value for name, value in structure.items() if name in (*applicable, "parametrisation")}
        # The name of the recipe decided these three, which are now options.
        generative = schedule.get("recipe") == "generative"
        schedule |= {"density": generative, "length_factor": 900.0 if generative else 130.0}
        schedule |= {"search": schedule.get("recipe") != "paper" and "search" in applicable}
    return structure, schedule


def _precision(covariance: np.ndarray) -> np.ndarray:
    try:
        root = np.linalg.inv(np.linalg.cholesky(covariance.astype(np.float64)))
    except np.linalg.LinAlgError:
        raise InputError("the file is damaged: its covariance is not positive definite") from None
    return (root.mT @ root).astype(np.float32)


def _epochs(header: _Header) -> int:
    """These formats did not count epochs. A model from `partial_fit` may have had fewer than its `n_iter`."""
    length = msgspec.convert(header.schedule, _Length)
    taken = -(-header.n_steps * length.batch_size // header.n_rows)
    return min(taken, length.n_iter or taken)
