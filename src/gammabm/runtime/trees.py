"""Pytrees whose arrays are named by their paths, such as "params.main.weights".

A model is any pytree of arrays. Whatever it keeps in a field called `params`, at any depth, is learned by gradient
descent, and all its other arrays are fixed.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")
Arrays = dict[str, Any]
"""Arrays by the names of their paths."""


def named(tree: Any) -> Arrays:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def learned(tree: Any) -> Arrays:
    """The arrays that training changes."""
    return {name: leaf for name, leaf in named(tree).items() if "params" in name.split(".")}


def replaced(tree: Tree, arrays: Mapping[str, Any]) -> Tree:
    """A copy of `tree` in which each array that `arrays` names has its new value."""
    return jax.tree.map_with_path(lambda path, leaf: arrays.get(_name(path), leaf), tree)


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
