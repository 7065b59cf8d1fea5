"""The one serialiser, which stores any pytree of arrays under the names of their paths."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from gammabm.errors import InputError
from gammabm.runtime import trees
from gammabm.runtime.compilation import to_device
from gammabm.storage.container import Tensors

Tree = TypeVar("Tree")


def to_tensors(tree: Any) -> Tensors:
    return {name: np.asarray(array) for name, array in trees.named(tree).items()}


def from_tensors(template: Tree, tensors: Mapping[str, np.ndarray]) -> Tree:
    """The result of `filled`, on the default device and in 32 bits."""
    return to_device(filled(template, tensors))


def filled(template: Tree, tensors: Mapping[str, np.ndarray]) -> Tree:
    """The tree with the structure of `template` and the values of `tensors`.

    Raise an `InputError` that names the first array which is missing, is left over or does not fit.
    """
    shapes = {name: np.shape(array) for name, array in trees.named(template).items()}
    for name in sorted(shapes.keys() | tensors.keys()):
        if name not in tensors or tensors[name].shape != shapes.get(name):
            raise InputError(f"the file is damaged: the array {name!r} is missing, or does not fit its kind of model")
        if not (np.abs(tensors[name]) <= np.finfo(np.float32).max).all():
            raise InputError(f"the file is damaged: the array {name!r} holds numbers that are not finite")
    return trees.replaced(template, tensors)


def prefixed(prefix: str, tensors: Mapping[str, Any]) -> Tensors:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Any]) -> Tensors:
    """The tensors whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
