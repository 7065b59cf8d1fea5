"""Names channels and stretches of time in a message."""

from collections.abc import Sequence

import numpy as np

from gammabm.audio.repair.stretches import Stretches

_MOST_LISTED = 5


def listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def in_channels(numbers: Sequence[int]) -> str:
    noun = "channel" if len(numbers) == 1 else "channels"
    return f"in {noun} {listed([str(number) for number in numbers])}"


def places(stretches: Stretches) -> list[str]:
    """A phrase for each stretch, in which the channels that share it are named together."""
    sharing: dict[str, list[int]] = {}
    for number, edges in enumerate(stretches.channels, 1):
        for start, stop in edges:
            sharing.setdefault(_times(start, stop), []).append(number)
    found = []
    for times, numbers in sharing.items():
        is_in_all = len(numbers) == len(stretches.channels)
        found.append(times if is_in_all else f"{in_channels(numbers)} {times}".strip())
    if len(found) > _MOST_LISTED:
        found[_MOST_LISTED - 1 :] = [f"in {len(found) - _MOST_LISTED + 1} more stretches"]
    return found


def _times(start: float, stop: float) -> str:
    if np.isinf(start):
        return "" if np.isinf(stop) else f"before {stop:.1f} s"
    return f"after {start:.1f} s" if np.isinf(stop) else f"from {start:.1f} to {stop:.1f} s"
