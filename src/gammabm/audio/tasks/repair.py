"""Diagnoses a recording, and repairs the flaws that it has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np

from gammabm import options
from gammabm.audio.dsp import inpainting
from gammabm.audio.dsp.damage import Damage
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io.sound import Segment, Sound, segments
from gammabm.audio.tasks import bands, denoising
from gammabm.audio.tasks.bands import Band
from gammabm.audio.tasks.denoising import NoiseSample
from gammabm.audio.tasks.diagnosis import FLAWS, Diagnosis, Flaw, diagnose
from gammabm.errors import InputError
from gammabm.models.compute import in_threads
from gammabm.models.model import Model

Opener = Callable[[], AbstractContextManager[Sound]]
"""Gives the recording from its start at each call, because diagnosis reads all of it before the repair begins."""

_SEGMENT_SECONDS = 8
_UNFAMILIAR = "did not judge the noise, because the model does not know this sound (see `train --recipe restoration`)"


@dataclass(frozen=True)
class Outcome:
    """What was found in a recording, and what was repaired. With `missing` alone, nothing is diagnosed."""

    diagnosis: Diagnosis | None
    repaired: list[Flaw]
    filled_named_band: bool

    def __str__(self) -> str:
        said = []
        if found := self.diagnosis:
            parts = {"repaired ": self.repaired, "found but left ": [f for f in found.flaws if f not in self.repaired]}
            said = [verb + ", ".join(map(found.describe, flaws)) for verb, flaws in parts.items() if flaws]
            said += [_UNFAMILIAR] * (found.unfamiliar and "noise" not in self.repaired)
        said += ["filled the given band"] * (self.filled_named_band and "band" not in self.repaired)
        return "; ".join(said or ["no flaw found"]) + "; the sound is unchanged" * (
            not (self.repaired or self.filled_named_band)
        )


@dataclass(frozen=True)
class Restorer:
    """The checked options of `restore`, with the models that they need."""

    prior: tuple[Model, FrontEnd] | None
    """A model with a noise estimator."""
    density: tuple[Model, FrontEnd] | None
    only: Sequence[Flaw] | None
    missing: Sequence[Band]
    noise: NoiseSample | None
    level_db: float | None

    def __post_init__(self) -> None:
        if self.noise and self.only is not None and "noise" not in self.only:
            raise InputError("a sample of the noise has no use unless noise is among the flaws to repair")
        if (self.missing or "band" in (self.only or ())) and not self.density:
            raise InputError("filling a band needs a density; train one with `gammabm train --recipe generative`")
        if self.density:
            bands.check(self.density[1], self.missing, self.level_db)
        if self.flaws and not self.prior:
            raise InputError(
                "finding and repairing flaws needs a model from `gammabm train --recipe restoration`"
                + "; this one can only fill a band that --missing names" * bool(self.density)
            )

    @property
    def flaws(self) -> Sequence[Flaw]:
        """Those to look for."""
        if self.only is not None:
            return self.only
        return FLAWS if not self.missing else ["noise"] if self.noise else []

    @contextmanager
    def restoring(self, opener: Opener) -> Iterator[tuple[Sound, Outcome]]:
        found, repaired = None, []
        if self.prior and self.flaws:
            with opener() as sound:
                found = diagnose(*self.prior, sound)
            repaired = [flaw for flaw in FLAWS if self._repairs(flaw, found)]
        with opener() as sound:
            if "clipping" in repaired or "dropouts" in repaired:
                sound = _inpainted(sound, "clipping" in repaired, "dropouts" in repaired)
            if self.prior and "noise" in repaired:
                sound = denoising.denoise(*self.prior, sound, self.noise)
            missing, level = self.missing, bands.NAMED_LEVEL_DB
            if found and "band" in repaired and not missing:
                missing, level = [bands.above(found.bandwidth_hz)], bands.FOUND_LEVEL_DB
            if self.density and missing:
                sound = bands.restore(*self.density, sound, missing, level if self.level_db is None else self.level_db)
            yield sound, Outcome(found, repaired, bool(self.missing))

    def _repairs(self, flaw: Flaw, found: Diagnosis) -> bool:
        if flaw == "noise" and self.noise:
            return True
        wanted = (
            (flaw in self.flaws or bool(self.missing)) and bool(self.density) if flaw == "band" else flaw in self.flaws
        )
        return wanted and flaw in found.flaws


def parse_flaws(only: str | Iterable[str] | None) -> list[Flaw] | None:
    names = list(only) if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    return None if only is None else [options.convert("only", name, Flaw) for name in names]


def _inpainted(sound: Sound, clipping: bool, dropouts: bool) -> Sound:
    def repair(segment: Segment) -> np.ndarray:
        channels = []
        for samples in segment.samples:
            found = Damage.find(samples, sound.rate)
            masks = found.above & clipping, found.below & clipping, found.lost & dropouts
            channels.append(inpainting.repair(samples, sound.rate, *masks)[segment.keep])
        return np.array(channels)

    cut = segments(sound, sound.rate, 1, round(inpainting.CONTEXT * sound.rate), _SEGMENT_SECONDS * sound.rate)
    return Sound(sound.rate, sound.channels, in_threads(repair, cut))
