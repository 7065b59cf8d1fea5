"""The layers of a network, each as a network of its own. A single RBM counts as a stack of one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures import Params
from gammabm.models.architectures.stacked import named_for, of_layer, stacked
from gammabm.models.model import Model, Network, Parameters
from gammabm.models.transforms import Scaling
from gammabm.runtime.blocks import map_rows
from gammabm.runtime.compilation import jit


def layer(network: Network, index: int) -> Network:
    """One RBM. The rows of an upper one are the hidden units of the layer below it."""
    architectures = network.architecture.layers
    index %= len(architectures)
    transform = network.transform if index == 0 else _of_binary_units(architectures[index - 1].n_components)
    return Network(architectures[index], transform, _each_copy(network.params, partial(of_layer, index)))


def layers(network: Network) -> list[Network]:
    return [layer(network, index) for index in range(len(network.architecture.layers))]


def lower(network: Network, depth: int) -> Network:
    """The first `depth` layers."""
    first, *upper = network.architecture.layers[:depth]

    def kept(params: Params) -> Params:
        found: Params = {}
        for index in range(depth):
            found |= named_for(index, of_layer(index, params))
        return found

    architecture = stacked(first, [own.n_components for own in upper])
    return Network(architecture, network.transform, _each_copy(network.params, kept))


def grown(network: Network, params: Params) -> Network:
    """With one more layer on top, which has these parameters."""
    first, *_ = network.architecture.layers
    widths = network.architecture.widths
    architecture = stacked(first, [*widths[1:], len(params["hidden_bias"])])
    return Network(architecture, network.transform, Parameters(network.params.main | named_for(len(widths), params)))


def bottom(model: Model) -> Model:
    """The first RBM, which is a model of the user's rows by itself."""
    return _part(model, layer(model.network, 0))


def top(model: Model) -> Model:
    """The last RBM, whose Z is that of the whole stack."""
    return _part(model, layer(model.network, -1))


def up_to(model: Model, number: int | None) -> Model:
    """The model whose codes are those of this layer, counted from 1. None stands for the top one."""
    depth = len(model.architecture.layers)
    if number is None:
        return model
    if not 1 <= options.convert("layer", number, int) <= depth:
        raise InputError(f"there is no layer {number}: layers are counted from 1, and this model has {depth}")
    return _part(model, lower(model.network, int(number)))


def raised(model: Model, codes: np.ndarray, number: int) -> np.ndarray:
    """The codes of the top layer, from those of the layer with this number."""
    return map_rows(partial(_raised, model.network, number), codes)


def decode(model: Model, codes: np.ndarray, number: int | None) -> np.ndarray:
    """The rows that the codes of this layer stand for. A fine-tuned decoder understands only the top layer."""
    if number is not None and model.network.params.decoder:
        return model.decode(raised(model, codes, number))
    return up_to(model, number).decode(codes)


@partial(jit, static_argnums=1)
def _raised(network: Network, number: int, codes: Array) -> Array:
    for upper in layers(network)[number:]:
        codes = upper.encode(codes)
    return codes


def _part(model: Model, network: Network) -> Model:
    if network.architecture == model.architecture:
        return model
    return replace(model, network=network, log_z=None, usage=None, fingerprint=None)


def _each_copy(params: Parameters, change: Callable[[Params], Params]) -> Parameters:
    copies: list[Any] = [copy and change(copy) for copy in (params.main, params.decoder, params.binary_decoder)]
    return Parameters(*copies)


def _of_binary_units(n_units: int) -> Scaling:
    half: Any = np.full(n_units, 0.5, np.float32)
    return replace(Scaling.identity("binary", n_units), mean=half, variance=half**2)
