"""The steps of a repair. Each one decides from the diagnosis whether to act, and returns what it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from gammabm.audio.dsp import clipping, inpainting
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.dsp.runs import mask_of
from gammabm.audio.io.sound import Segment, Sound
from gammabm.audio.repair import bands, denoising
from gammabm.audio.repair.bands import Band
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.repair.diagnosis import Diagnosis, Flaw, segments_reach
from gammabm.audio.repair.outcome import Repair
from gammabm.audio.spectral import SpectralModel
from gammabm.filling.model import Filler
from gammabm.runtime.threads import in_threads


class Step(Protocol):
    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        """The changed sound, and the repairs in it. With no repairs, the sound is the one that was given."""


@dataclass(frozen=True)
class Inpaint:
    """Redraws clipped and lost samples. One step does both, because neither kind may count as intact."""

    flaws: Sequence[Flaw]
    front_end: FrontEnd
    """The sound is cut as the diagnosis cut it, so that the same samples are found to be clipped."""

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        flaws = [flaw for flaw in self.flaws if found and flaw in found.flaws]
        if not found or not flaws:
            return sound, []

        def repair(segment: Segment) -> np.ndarray:
            length = segment.samples.shape[1]
            inside = found.scope.weights(segment.start / sound.rate, length, sound.rate) > 0
            repaired = []
            for samples, in_scope, channel in zip(segment.samples, inside, found.channels, strict=True):
                above = below = lost = np.zeros(length, bool)
                if "clipping" in flaws:
                    above, below = clipping.find(samples, sound.rate, in_scope)
                if "dropouts" in flaws:
                    starts, stops = (channel.lost - segment.start).T
                    lost = mask_of(starts, stops, length)
                repaired.append(inpainting.repair(samples, sound.rate, above, below, lost)[segment.keep])
            return np.array(repaired)

        blocks = in_threads(repair, self.front_end.segments(sound, segments_reach(self.front_end)))
        return Sound(sound.rate, sound.channels, blocks), [Repair(flaw, found.describe(flaw)) for flaw in flaws]


@dataclass(frozen=True)
class Denoise:
    """Removes noise where it was found, or everywhere if the user ordered that."""

    prior: SpectralModel
    denoiser: Denoiser
    settings: denoising.Settings
    is_ordered: bool

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        if not found or not (self.is_ordered or "noise" in found.flaws) or not self.settings.attenuation_db:
            return sound, []
        denoise = partial(denoising.denoise, self.prior, self.denoiser, self.settings)
        repairs = [Repair("noise", found.describe("noise"), self.is_ordered)]
        if self.is_ordered:
            return denoise(sound), repairs
        noisy = found.scope.only_in(channel.is_noisy for channel in found.channels)
        return noisy.confine(denoise, sound), repairs


@dataclass(frozen=True)
class FillBands:
    """Fills a lost band where it was found, if that is wanted, and then everywhere the bands that the user named."""

    density: SpectralModel
    filler: Filler | None
    named: Sequence[Band]
    fills_lost_band: bool
    level_db: float | None

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        repairs = []
        if found and "band" in found.flaws:
            is_named = bands.cover(self.density.front_end, self.named, found.bandwidth_hz) if self.named else False
            if self.fills_lost_band and not is_named:
                sound = self._fill_lost(sound, found)
            if self.fills_lost_band or is_named:
                repairs.append(Repair("band", found.describe("band")))
        if self.named:
            level_db = bands.NAMED_LEVEL_DB if self.level_db is None else self.level_db
            sound = bands.restore(self.density, self.filler, [self.named] * sound.channels, level_db, sound)
            repairs.append(Repair(None, self._said(), is_ordered=True))
        return sound, repairs

    def _fill_lost(self, sound: Sound, found: Diagnosis) -> Sound:
        lost = [[bands.above(own.lost_above_hz)] if own.lost_above_hz else [] for own in found.channels]
        level_db = bands.FOUND_LEVEL_DB if self.level_db is None else self.level_db
        narrow = found.scope.only_in(map(bool, lost))
        return narrow.confine(partial(bands.restore, self.density, self.filler, lost, level_db), sound)

    def _said(self) -> str:
        said = "filled the given band" if len(self.named) == 1 else "filled the given bands"
        top = self.density.front_end.sample_rate / 2
        if any(high > top for _, high in self.named):
            said += f" up to {top:g} Hz, where the model ends"
        return said
