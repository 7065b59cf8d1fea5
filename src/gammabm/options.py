"""Checking of option values, whether they come from a caller, a config file or a stored model."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from gammabm.errors import InputError

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of immutable options. The annotations of a subclass state the values that it allows."""

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in fields(cls))

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.names()}

    def changed(self, baseline: Mapping[str, Any]) -> dict[str, Any]:
        """The options that differ from their own default, or if they have none, from `baseline`."""
        usual = dict(baseline) | self.own_defaults()
        return {name: value for name, value in self.as_dict().items() if value != usual.get(name)}

    @classmethod
    def own_defaults(cls) -> dict[str, Any]:
        return {field.name: field.default for field in fields(cls) if field.default is not MISSING}

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that belong to this group."""
        return {name: values[name] for name in cls.names() if name in values}


T = TypeVar("T", bound=Options)


def parse(group: type[T], values: Mapping[str, Any]) -> T:
    """Build `group` from `values`, or raise an InputError that quotes the bad one."""
    known = {field.name: field for field in fields(group)}
    refuse_unknown(values, tuple(known))
    missing = [name for name, field in known.items() if field.default is MISSING and name not in values]
    if missing:
        raise InputError(f"missing options: {', '.join(missing)}")
    return group(**{name: convert(name, value, known[name].type) for name, value in values.items()})


def convert(name: str, value: Any, allowed: Any) -> Any:
    """`value` as the type `allowed`, or an InputError that names the option."""
    try:
        return msgspec.convert(value.item() if isinstance(value, np.generic) else value, allowed)
    except msgspec.ValidationError as error:
        choices = getattr(allowed, "__args__", ())
        listed = choices and all(isinstance(choice, str) for choice in choices)
        reason = f"choose from {', '.join(map(repr, choices))}" if listed else str(error)
        raise InputError(f"{name}={value!r} is not allowed: {reason}") from None


def refuse_unknown(values: Mapping[str, Any], known: tuple[str, ...]) -> None:
    unknown = sorted(values.keys() - known)
    if unknown:
        raise InputError(f"unknown option {unknown[0]!r}; known options: {', '.join(known)}")


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were not left at None."""
    return {name: value for name, value in values.items() if value is not None}
