"""The errors that a user can act on. The command line prints each as one line."""


class InputError(ValueError):
    """A file, an array or an option cannot be used. The message names it and says why."""


class TrainingError(RuntimeError):
    """Training produced no usable model. The message says what to change."""
