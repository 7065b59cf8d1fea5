"""Tells the user what happened to a file. The command line prints these messages, and Python logs them."""

import logging

from gammabm.storage.atomic import PathLike


def say(path: PathLike, *notes: object) -> None:
    for note in notes:
        logging.getLogger("gammabm").warning(f"{path}: {note}")
