"""The errors that a user can act on. The command line prints each as one line."""

from collections.abc import Callable


class InputError(ValueError):
    """A file, an array or an option cannot be used. The message names it and says why."""


class TrainingError(RuntimeError):
    """Training produced no usable model. The message says what to change."""


OnError = Callable[[InputError], None]
"""Is given the error of each input that a batch cannot use."""


def stop(error: InputError) -> None:
    """The `OnError` that ends a batch at its first bad input."""
    raise error
