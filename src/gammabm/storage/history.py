"""The history of training, as the header of a file holds it."""

from typing import Any

import msgspec

from gammabm.models.records import History


class _Place(msgspec.Struct):
    step: int
    stage: str


def checked(records: list[dict[str, Any]]) -> History:
    """Each record has its place in the run, and otherwise only numbers. Files before format 4 have no records."""
    for record in records:
        msgspec.convert(record, _Place)
        msgspec.convert({name: value for name, value in record.items() if name != "stage"}, dict[str, float])
    return tuple(records)
