"""The names under which the parts of a network are stored. They are part of the file format."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import jax
import numpy as np

from gammabm.errors import InputError
from gammabm.models import noise_estimator
from gammabm.models.architectures import Architecture
from gammabm.models.compute import to_device
from gammabm.models.config import TrainingConfig
from gammabm.models.gaussian import MultivariateGaussian
from gammabm.models.network import Imputer, Network, Parameters
from gammabm.models.scaling import ColumnScaling, Moments
from gammabm.models.whitening import Warp, Whitening, initial_mixing
from gammabm.storage.container import Tensors

_SCALING = ("scaling.offset", "scaling.scale", "scaling.floor")
_MOMENTS = ("scaling.mean", "scaling.variance")
_GAUSSIAN = ("correlation.centre", "correlation.covariance")
_WARP = tuple(f"warp.{field.name}" for field in fields(Warp))
_WHITENING = (*_WARP, "whitening.matrix", "whitening.shrinkage", "whitening.noise")
_LIMITS = "detection_limits"


def name_parameters(params: Parameters) -> dict[str, Any]:
    groups = {"": params.main, "decoder.": params.decoder, "binary.": params.binary_decoder}
    groups |= {"noise_estimator.": params.noise_estimator, "mixing.": params.mixing}
    if imputer := params.imputer:
        groups |= {"imputer.": imputer.up | {"gap_bias": imputer.gap_bias}, "imputer.decoder.": imputer.down}
    return {prefix + name: array for prefix, group in groups.items() for name, array in (group or {}).items()}


def rebuild(like: Parameters, named: Mapping[str, Any]) -> Parameters:
    """The inverse of `name_parameters`, for parameters that have the same parts as `like`."""
    leaves, layout = jax.tree.flatten(like)
    names = name_parameters(jax.tree.unflatten(layout, range(len(leaves))))
    return jax.tree.unflatten(layout, [named[name] for name in sorted(names, key=names.__getitem__)])


def to_tensors(network: Network) -> Tensors:
    scaling, moments, arrays = network.scaling, network.moments, name_parameters(network.params)
    arrays |= zip(_SCALING, (scaling.offset, scaling.scale, scaling.floor), strict=True)
    arrays |= zip(_MOMENTS, (moments.mean, moments.variance), strict=True)
    if gaussian := network.gaussian:
        arrays |= zip(_GAUSSIAN, (gaussian.mean, gaussian.covariance), strict=True)
    if network.whitening:
        arrays |= zip(_WHITENING, jax.tree.leaves(network.whitening), strict=True)
    if network.limits is not None:
        arrays[_LIMITS] = network.limits
    return {name: np.asarray(array) for name, array in arrays.items()}


def from_tensors(architecture: Architecture, config: TrainingConfig, tensors: Tensors) -> Network:
    """The network with these options, or an InputError that names the first array that does not fit them."""
    n_columns = tensors["scaling.scale"].size if "scaling.scale" in tensors else 0
    if not 0 < architecture.n_weights(n_columns) <= sum(tensor.size for tensor in tensors.values()) or not n_columns:
        raise InputError("the file is damaged: its header does not fit its arrays")
    like = _template(architecture, config, n_columns)
    shapes = {name: array.shape for name, array in name_parameters(like).items()}
    shapes |= dict.fromkeys(_SCALING + _MOMENTS, (n_columns,))
    if config.imputer:
        shapes |= zip(_GAUSSIAN, [(n_columns,), (n_columns, n_columns)], strict=True)
    if config.whiten:
        shapes |= dict.fromkeys(_WHITENING, (n_columns,))
        shapes |= dict.fromkeys(("whitening.matrix", "whitening.noise"), (n_columns, n_columns))
    if _LIMITS in tensors:
        shapes[_LIMITS] = (n_columns,)
    for name in sorted(shapes.keys() | tensors.keys()):
        if name not in tensors or tensors[name].shape != shapes.get(name):
            raise InputError(f"the file is damaged: the array {name!r} is missing, or does not fit its kind of model")
        if not (np.abs(tensors[name]) <= np.finfo(np.float32).max).all():
            raise InputError(f"the file is damaged: the array {name!r} holds numbers that are not finite")
    arrays = to_device(tensors)
    try:
        gaussian = MultivariateGaussian.of(*(tensors[name] for name in _GAUSSIAN)) if config.imputer else None
    except np.linalg.LinAlgError:
        raise InputError("the file is damaged: its covariance is not positive definite") from None
    scaling = ColumnScaling(architecture.domain, *(arrays[name] for name in _SCALING))
    moments, whitening = Moments(*(arrays[name] for name in _MOMENTS)), None
    if config.whiten:
        whitening = Whitening(Warp(*(arrays[n] for n in _WARP)), *(arrays[n] for n in _WHITENING[len(_WARP) :]))
    return Network(architecture, rebuild(like, arrays), scaling, moments, gaussian, whitening, arrays.get(_LIMITS))


def _template(architecture: Architecture, config: TrainingConfig, n_columns: int) -> Parameters:
    """Parameters with the parts and the shapes of a finished model that has these options."""
    main: Any = architecture.initialise(np.random.default_rng(0), np.ones((1, n_columns)))
    gap_bias: Any = np.empty((n_columns, architecture.n_components))
    return Parameters(
        main,
        decoder=main if config.finetune else None,
        binary_decoder=main if config.binary else None,
        imputer=Imputer(main, main, gap_bias) if config.imputer else None,
        noise_estimator=noise_estimator.initialise(0) if config.noise_steps else None,
        mixing=initial_mixing(n_columns) if config.whiten else None,
    )
