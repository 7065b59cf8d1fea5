"""What was found in a recording, and what was done to it."""

from dataclasses import dataclass

from gammabm.audio.repair.diagnosis import FLAWS, Diagnosis, Flaw
from gammabm.audio.repair.wording import listed, places

_NAMES = {"noise": "noise", "clipping": "clipping", "dropouts": "drop-outs", "band": "a lost band"}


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
            return [f"no speech found, and {listed(list(_NAMES.values()))} are looked for only in speech"]
        said = []
        left = [found.describe(flaw) for flaw in found.flaws if flaw not in self.repaired]
        if left:
            said.append("found but left " + ", ".join(left))
        elif not self.repairs:
            said.append(f"no flaw found (looked for {listed(list(_NAMES.values()))})")
        if not found.scope.is_everywhere:
            where = listed(places(found.scope.others()))
            consequence = "no other flaw was looked for there" if is_ordered else "that was left alone"
            said.append(f"no speech {where}, so {consequence}")
        return said
