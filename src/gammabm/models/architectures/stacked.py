"""A deep belief network: an RBM of any kind with binary hidden units, and binary RBMs on top of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from jax import Array
from msgspec import Meta

from gammabm import options
from gammabm.errors import InputError
from gammabm.models.architectures.base import MAX_UNITS, Architecture, Params, RBMArchitecture
from gammabm.models.architectures.conventional import BernoulliBernoulli

_MAX_LAYERS = 8
_UPPER_PREFIXES = tuple(f"layer{number}." for number in range(2, _MAX_LAYERS + 1))
_Width = Annotated[int, Meta(ge=1, le=MAX_UNITS)]
_Widths = Annotated[tuple[_Width, ...], Meta(min_length=1, max_length=_MAX_LAYERS)]


@dataclass(frozen=True, kw_only=True)
class Stack(Architecture):
    """The code is the top layer. Each layer hands the means of its units to the next, both upwards and downwards.

    The parameters of the first layer keep their names, and those of the others are named like "layer2.weights".
    """

    rbms: tuple[RBMArchitecture, ...]

    @property
    def layers(self) -> tuple[RBMArchitecture, ...]:
        return self.rbms

    # These are facts about the visible units, so they are those of the first layer.
    kind = property(lambda self: self.rbms[0].kind)
    parametrisation = property(lambda self: self.rbms[0].parametrisation)
    domain = property(lambda self: self.rbms[0].domain)
    measured = property(lambda self: self.rbms[0].measured)

    def as_dict(self) -> dict[str, Any]:
        return self.rbms[0].as_dict() | {"n_components": self.widths}

    def changed(self, baseline: Mapping[str, Any]) -> dict[str, Any]:
        return self.rbms[0].changed(baseline) | {"n_components": self.widths}

    def initialise(self, rng: np.random.Generator, rows: np.ndarray) -> dict[str, np.ndarray]:
        params: dict[str, np.ndarray] = {}
        for index, layer in enumerate(self.rbms):
            params |= named_for(index, layer.initialise(rng, rows))
            rows = np.full((1, layer.n_components), 0.5)
        return params

    def encode(self, params: Params, rows: Array) -> Array:
        for index, layer in enumerate(self.rbms):
            rows = layer.encode(of_layer(index, params), rows)
        return rows

    def decode(self, params: Params, codes: Array) -> Array:
        for index in reversed(range(len(self.rbms))):
            codes = self.rbms[index].decode(of_layer(index, params), codes)
        return codes

    def n_weights(self, n_columns: int) -> int:
        return sum(below * above for below, above in pairwise([n_columns, *self.widths]))

    def softened(self, params: Params) -> Params:
        soft: Params = {}
        for index, layer in enumerate(self.rbms):
            soft |= named_for(index, layer.softened(of_layer(index, params)))
        return soft


def widths_of(n_components: Any) -> tuple[int, ...]:
    """The option `n_components`, which is one number or a number for each layer."""
    is_list = isinstance(n_components, Sequence | np.ndarray) and not isinstance(n_components, str)
    given = list(n_components) if is_list else [n_components]
    try:
        return options.convert("n_components", [options.convert("", width, int) for width in given], _Widths)
    except InputError:
        raise InputError(
            f"n_components={n_components!r} is not allowed: give a whole number from 1 to {MAX_UNITS:,}, or for a "
            f"stack, a list of up to {_MAX_LAYERS} such numbers"
        ) from None


def stacked(first: Architecture, upper_widths: Sequence[int]) -> Architecture:
    """`first` with binary layers of these widths on top, or without any, `first` itself."""
    if not upper_widths:
        return first
    if not isinstance(first, RBMArchitecture) or not first.binary_hidden:
        raise InputError(f"a stack needs an RBM with binary hidden units, which kind {first.kind!r} is not")
    upper = [BernoulliBernoulli(n_components=width, normalisation="max") for width in upper_widths]
    return Stack(n_components=upper_widths[-1], normalisation=first.normalisation, rbms=(first, *upper))


def named_for(index: int, params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of the layer with this index, under their names in a stack."""
    prefix = f"layer{index + 1}." if index else ""
    return {prefix + name: array for name, array in params.items()}


def of_layer(index: int, params: Params) -> Params:
    """The inverse of `named_for`, among the parameters of all layers."""
    if index == 0:
        return {name: array for name, array in params.items() if not name.startswith(_UPPER_PREFIXES)}
    prefix = f"layer{index + 1}."
    return {name.removeprefix(prefix): array for name, array in params.items() if name.startswith(prefix)}
