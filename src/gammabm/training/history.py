"""The learning curve of a model: one record for each block of updates."""

import math
from itertools import groupby

from gammabm.models.records import History, Record

MAX_RECORDS = 1000
_STRETCHES = 250
"""A history that passes the limit keeps one record for each of this many equal stretches of its steps."""


def extended(history: History, record: Record) -> History:
    history = (*history, _finite(record))
    return history if len(history) <= MAX_RECORDS else _thinned(history)


def annotated(history: History, figures: dict[str, float]) -> History:
    """With more figures in its last record."""
    return (*history[:-1], history[-1] | _finite(figures))


def _finite(record: Record) -> Record:
    """Files hold the history as JSON, which has no infinity and no NaN."""
    return {name: value for name, value in record.items() if not isinstance(value, float) or math.isfinite(value)}


def _thinned(history: History) -> History:
    """The last record of each stretch and of each stage stays, and so does every held-out likelihood."""
    width = max(record["step"] for record in history) / _STRETCHES
    groups = groupby(history, lambda record: (record["step"] // width, record["stage"], record.get("held_out")))
    return tuple(list(records)[-1] for _, records in groups)
