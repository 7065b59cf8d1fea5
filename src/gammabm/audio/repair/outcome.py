"""What was found in a recording, and what was done to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gammabm.audio.repair.diagnosis import FLAWS, Diagnosis, Flaw
from gammabm.audio.repair.stretches import Stretches

_NAMES = {"noise": "noise", "clipping": "clipping", "dropouts": "drop-outs", "band": "a lost band"}
_MOST_LISTED = 5


@dataclass(frozen=True)
class Repair:
    """One thing that a step did."""

    flaw: Flaw | None
    """The flaw that it repaired, or None if it did only what the user asked for."""
    description: str
    is_ordered: bool = False
    """Whether the user asked for it, so that it applies to the whole recording, whatever that holds."""


@dataclass(frozen=True)
class Outcome:
    diagnosis: Diagnosis | None
    """It is None if only the bands that the user named were to be filled."""
    repairs: tuple[Repair, ...]

    @property
    def repaired(self) -> list[Flaw]:
        return [flaw for flaw in FLAWS if any(repair.flaw == flaw for repair in self.repairs)]

    def __str__(self) -> str:
        of_flaws = [repair.description for flaw in FLAWS for repair in self.repairs if repair.flaw == flaw]
        said = ["repaired " + ", ".join(of_flaws)] if of_flaws else []
        said += [repair.description for repair in self.repairs if repair.flaw is None]
        if self.diagnosis:
            said += self._left(self.diagnosis)
        if not self.repairs:
            said.append("the sound is unchanged")
        return "; ".join(said)

    def _left(self, found: Diagnosis) -> list[str]:
        is_ordered = any(repair.is_ordered for repair in self.repairs)
        if not found.scope.present.any():
            if is_ordered:
                return ["no speech found, so no other flaw was looked for"]
            return [f"no speech found, and {_listed(list(_NAMES.values()))} are looked for only in speech"]
        said = []
        left = [found.describe(flaw) for flaw in found.flaws if flaw not in self.repaired]
        if left:
            said.append("found but left " + ", ".join(left))
        elif not self.repairs:
            said.append(f"no flaw found (looked for {_listed(list(_NAMES.values()))})")
        if not found.scope.is_everywhere:
            places = _listed(_places(found.scope.others()))
            consequence = "no other flaw was looked for there" if is_ordered else "that was left alone"
            said.append(f"no speech {places}, so {consequence}")
        return said


def _places(stretches: Stretches) -> list[str]:
    places = []
    for number, edges in enumerate(stretches.channels, 1):
        channel = [f"in channel {number}"] if len(stretches.channels) > 1 else []
        places += [" ".join(channel + _times(start, stop)) for start, stop in edges]
    if len(places) > _MOST_LISTED:
        places[_MOST_LISTED - 1 :] = [f"in {len(places) - _MOST_LISTED + 1} more stretches"]
    return places


def _times(start: float, stop: float) -> list[str]:
    if np.isinf(start):
        return [] if np.isinf(stop) else [f"before {stop:.1f} s"]
    return [f"after {start:.1f} s" if np.isinf(stop) else f"from {start:.1f} to {stop:.1f} s"]


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
