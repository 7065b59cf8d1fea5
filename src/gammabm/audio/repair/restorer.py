"""Turns the options of `restore` into a list of steps, and runs them on recordings."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any

from msgspec import Meta

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io import decoding
from gammabm.audio.io.recordings import has_rate
from gammabm.audio.io.sound import Sound, from_array
from gammabm.audio.repair import bands, denoising
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.repair.denoising import NoiseSample
from gammabm.audio.repair.diagnosis import FLAWS, Diagnosis, Flaw, diagnose
from gammabm.audio.repair.outcome import Outcome, Repair
from gammabm.audio.repair.speech.model import SpeechDetector
from gammabm.audio.repair.speech.search import find_speech
from gammabm.audio.repair.steps import Denoise, FillBands, Inpaint, Step
from gammabm.audio.repair.stretches import Stretches
from gammabm.audio.spectral import SpectralModel
from gammabm.errors import InputError
from gammabm.filling.model import Filler

Opener = Callable[[], AbstractContextManager[Sound]]
"""Gives the recording from its start at each call, because the diagnosis reads all of it before the repair begins."""


@dataclass(frozen=True)
class Examiner:
    """Diagnoses recordings. With a detector, it looks only at their speech."""

    prior: SpectralModel
    denoiser: Denoiser | None
    detector: SpeechDetector | None

    def __call__(self, opener: Opener) -> Diagnosis:
        with opener() as sound:
            scope = find_speech(self.detector, sound) if self.detector else Stretches.everywhere(sound.channels)
        with opener() as sound:
            return diagnose(self.prior, self.denoiser, sound, scope)


@dataclass(frozen=True)
class Restorer:
    examiner: Examiner | None
    """It is None if no flaw is looked for."""
    steps: Sequence[Step]

    @contextmanager
    def restoring(self, opener: Opener) -> Iterator[tuple[Sound, Outcome]]:
        found = self.examiner(opener) if self.examiner else None
        with opener() as sound:
            repairs: list[Repair] = []
            rate = sound.rate
            for step in self.steps:
                sound, done = step(sound, found)
                repairs += done
            if sound.rate != rate:
                repairs.append(Repair(None, f"raised the sample rate to {sound.rate} Hz"))
            yield sound, Outcome(found, tuple(repairs))


@dataclass(frozen=True)
class Request:
    """The options of `restore`, as the user gave them."""

    only: Any = None
    missing: Any = None
    noise: Any = None
    level_db: float | None = None
    sr: int | None = None
    always: bool = False
    attenuation_db: float | None = None

    def restorer(self, examiner: Examiner, density: SpectralModel | None, filler: Filler | None) -> Restorer:
        """The restorer that does this with these models. Raise `InputError` if they cannot do it."""
        prior, denoiser = examiner.prior, examiner.denoiser
        named = bands.parse(self.missing)
        always = options.convert("always", self.always, bool)
        flaws = self._flaws(any_named=bool(named))
        if self.noise is not None and "noise" not in flaws:
            raise InputError("a sample of the noise has no use unless noise is among the flaws to repair")
        if self.attenuation_db is not None and "noise" not in flaws:
            raise InputError("a limit of the attenuation has no use unless noise is among the flaws to repair")
        if density and density.model.architecture.is_stack:
            raise InputError("a stack cannot repair sound, which needs the exact posterior of a single RBM")
        if not density and (named or (self.only is not None and "band" in flaws)):
            raise InputError("filling a band needs a density; train one with `gammabm train --recipe generative`")
        if flaws and not denoiser:
            message = "finding and repairing flaws needs a model from `gammabm train --recipe restoration`"
            if density:
                message += "; this one can only fill a band that --missing names"
            raise InputError(message)

        steps: list[Step] = [Inpaint([flaw for flaw in flaws if flaw in ("clipping", "dropouts")], prior.front_end)]
        if denoiser and "noise" in flaws:
            settings = denoising.Settings(self._noise_sample(prior.front_end), self._attenuation())
            steps.append(Denoise(prior, denoiser, settings, is_ordered=always or self.noise is not None))
        if density:
            bands.check(density.front_end, named, self.level_db)
            steps.append(FillBands(density, filler, named, "band" in flaws, self.level_db))
        if always and self.only is not None:  # the user has said what is wrong, so the kind of sound does not matter
            examiner = replace(examiner, detector=None)
        return Restorer(examiner if flaws else None, steps)

    def _attenuation(self) -> float:
        if self.attenuation_db is None:
            return denoising.DEFAULT_ATTENUATION_DB
        return options.convert("attenuation_db", self.attenuation_db, Annotated[float, Meta(ge=0, le=100)])

    def _flaws(self, any_named: bool) -> list[Flaw]:
        """The flaws to repair. Naming a band leaves only those that the user asks for in another option."""
        if self.only is not None:
            is_list = isinstance(self.only, Iterable) and not isinstance(self.only, str)
            chosen = {options.convert("only", name, Flaw) for name in (self.only if is_list else [self.only])}
            if not chosen and not any_named:
                raise InputError(f"only={self.only!r} leaves nothing to repair; choose from {', '.join(FLAWS)}")
            return [flaw for flaw in FLAWS if flaw in chosen]
        if not any_named:
            return list(FLAWS)
        return ["noise"] if self.always or self.noise is not None else []

    def _noise_sample(self, front_end: FrontEnd) -> NoiseSample | None:
        if self.noise is None:
            return None
        if isinstance(self.noise, str | os.PathLike):
            with decoding.opened(self.noise) as sound:
                return NoiseSample.of(sound, front_end)
        if has_rate(self.noise):
            return NoiseSample.of(from_array(*self.noise), front_end)
        if self.sr is None:
            raise InputError("give the sample of the noise as a path, or as a pair of a waveform and its rate")
        return NoiseSample.of(from_array(self.noise, self.sr), front_end)
