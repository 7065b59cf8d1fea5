"""Checking of option values, whether they come from a caller, a config file or a stored model."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from gammabm.errors import InputError


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """A group of immutable options. The annotations of a subclass state the values it allows."""


T = TypeVar("T", bound=Options)


def parse(group: type[T], values: Mapping[str, Any]) -> T:
    """Build `group` from `values`, or raise an InputError that quotes the bad one."""
    fields = {field.name: field for field in msgspec.structs.fields(group)}
    checked = {}
    for name, value in values.items():
        if name not in fields:
            raise InputError(f"unknown option {name!r}; known options: {', '.join(fields)}")
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = msgspec.convert(plain, fields[name].type)
        except msgspec.ValidationError as error:
            choices = getattr(fields[name].type, "__args__", ())
            listed = choices and all(isinstance(choice, str) for choice in choices)
            reason = f"choose from {', '.join(map(repr, choices))}" if listed else str(error)
            raise InputError(f"{name}={value!r} is not allowed: {reason}") from None
    if missing := [name for name, field in fields.items() if field.required and name not in checked]:
        raise InputError(f"missing options: {', '.join(missing)}")
    return group(**checked)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were not left at None."""
    return {name: value for name, value in values.items() if value is not None}
