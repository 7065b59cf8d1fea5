"""What was found in a recording, and what was done to it."""

from dataclasses import dataclass

from gammabm.audio.repair.diagnosis import FLAWS, Diagnosis, Flaw


@dataclass(frozen=True)
class Repair:
    """One thing that a step did."""

    flaw: Flaw | None
    """The flaw that it repaired, or None if it did only what the user asked for."""
    description: str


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
        said += self._left()
        said += [repair.description for repair in self.repairs if repair.flaw is None]
        if not said:
            said.append("no flaw found")
        if not self.repairs:
            said.append("the sound is unchanged")
        return "; ".join(said)

    def _left(self) -> list[str]:
        found = self.diagnosis
        if found is None:
            return []
        said = []
        left = [found.describe(flaw) for flaw in found.flaws if flaw not in self.repaired]
        if left:
            said.append("found but left " + ", ".join(left))
        if found.unfamiliar and "noise" not in self.repaired:
            said.append(
                "did not judge the noise, because the model does not know this sound (see `train --recipe restoration`)"
            )
        return said
