"""Turns the options of `restore` into a list of steps, and runs them on recordings."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.io import decoding
from gammabm.audio.io.recordings import has_rate
from gammabm.audio.io.sound import Sound, from_array
from gammabm.audio.repair import bands
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.repair.denoising import NoiseSample
from gammabm.audio.repair.diagnosis import FLAWS, Diagnosis, Flaw, diagnose
from gammabm.audio.repair.outcome import Outcome, Repair
from gammabm.audio.repair.steps import Denoise, FillBands, Inpaint, Step
from gammabm.audio.spectral import SpectralModel
from gammabm.errors import InputError
from gammabm.filling.model import Filler

Opener = Callable[[], AbstractContextManager[Sound]]
"""Gives the recording from its start at each call, because the diagnosis reads all of it before the repair begins."""


@dataclass(frozen=True)
class Restorer:
    diagnose: Callable[[Sound], Diagnosis] | None
    """It is None if no flaw is looked for."""
    steps: Sequence[Step]

    @contextmanager
    def restoring(self, opener: Opener) -> Iterator[tuple[Sound, Outcome]]:
        found = None
        if self.diagnose:
            with opener() as sound:
                found = self.diagnose(sound)
        with opener() as sound:
            repairs: list[Repair] = []
            for step in self.steps:
                sound, done = step(sound, found)
                repairs += done
            yield sound, Outcome(found, tuple(repairs))


@dataclass(frozen=True)
class Request:
    """The options of `restore`, as the user gave them."""

    only: Any = None
    missing: Any = None
    noise: Any = None
    level_db: float | None = None
    sr: int | None = None

    def restorer(
        self, prior: SpectralModel, denoiser: Denoiser | None, density: SpectralModel | None, filler: Filler | None
    ) -> Restorer:
        """The restorer that does this with these models. Raise `InputError` if they cannot do it."""
        named = bands.parse(self.missing)
        flaws = self._flaws(any_named=bool(named))
        if self.noise is not None and "noise" not in flaws:
            raise InputError("a sample of the noise has no use unless noise is among the flaws to repair")
        if not density and (named or (self.only is not None and "band" in flaws)):
            raise InputError("filling a band needs a density; train one with `gammabm train --recipe generative`")
        if flaws and not denoiser:
            message = "finding and repairing flaws needs a model from `gammabm train --recipe restoration`"
            if density:
                message += "; this one can only fill a band that --missing names"
            raise InputError(message)

        steps: list[Step] = [Inpaint([flaw for flaw in flaws if flaw in ("clipping", "dropouts")])]
        if denoiser and "noise" in flaws:
            steps.append(Denoise(prior, denoiser, self._noise_sample(prior.front_end)))
        if density:
            bands.check(density.front_end, named, self.level_db)
            steps.append(FillBands(density, filler, named, "band" in flaws, self.level_db))
        return Restorer(partial(diagnose, prior, denoiser) if flaws else None, steps)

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
        return [] if self.noise is None else ["noise"]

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
