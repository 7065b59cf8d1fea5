"""Keeps a model that was trained for codes from giving densities, samples and intervals that would be wrong."""

from collections.abc import Callable
from functools import update_wrapper
from types import MethodType
from typing import Any

from gammabm.errors import InputError


class NoDensityError(InputError, AttributeError):
    """It is an AttributeError too, so that `hasattr` tells scikit-learn that the method is not available."""


def require_density(estimator: Any, purpose: str) -> None:
    if not estimator._has_density():
        what = "a fine-tuned model" if getattr(estimator, "finetune", None) else "a model that is trained for codes"
        raise NoDensityError(f'{purpose} needs a probability density, which {what} lacks; use recipe="generative"')


class needs_density:
    """Marks a method that exists only on an estimator with a density."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method
        update_wrapper(self, method)  # type: ignore[arg-type]

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is None:
            return self._method
        require_density(estimator, self._method.__name__)
        return MethodType(self._method, estimator)
