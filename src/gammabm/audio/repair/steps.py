"""The steps of a repair. Each one decides from the diagnosis whether to act, and returns what it did."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gammabm.audio.dsp import inpainting
from gammabm.audio.dsp.damage import Damage
from gammabm.audio.io.sound import Segment, Sound, segments
from gammabm.audio.repair import bands, denoising
from gammabm.audio.repair.bands import Band
from gammabm.audio.repair.denoiser.model import Denoiser
from gammabm.audio.repair.denoising import NoiseSample
from gammabm.audio.repair.diagnosis import Diagnosis, Flaw
from gammabm.audio.repair.outcome import Repair
from gammabm.audio.spectral import SpectralModel
from gammabm.filling.model import Filler
from gammabm.runtime.threads import in_threads

_SEGMENT_SECONDS = 8


class Step(Protocol):
    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        """The changed sound, and the repairs in it. With no repairs, the sound is the one that was given."""


@dataclass(frozen=True)
class Inpaint:
    """Redraws clipped and lost samples. One step does both, because neither kind may count as intact."""

    flaws: Sequence[Flaw]

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        flaws = [flaw for flaw in self.flaws if found and flaw in found.flaws]
        if not found or not flaws:
            return sound, []
        clipping, dropouts = "clipping" in flaws, "dropouts" in flaws

        def repair(segment: Segment) -> np.ndarray:
            channels = []
            for samples in segment.samples:
                damage = Damage.find(samples, sound.rate)
                masks = damage.above & clipping, damage.below & clipping, damage.lost & dropouts
                channels.append(inpainting.repair(samples, sound.rate, *masks)[segment.keep])
            return np.array(channels)

        cut = segments(sound, sound.rate, 1, round(inpainting.CONTEXT * sound.rate), _SEGMENT_SECONDS * sound.rate)
        repaired = Sound(sound.rate, sound.channels, in_threads(repair, cut))
        return repaired, [Repair(flaw, found.describe(flaw)) for flaw in flaws]


@dataclass(frozen=True)
class Denoise:
    """Removes noise if it was found, and always if the user gave a sample of it."""

    prior: SpectralModel
    denoiser: Denoiser
    sample: NoiseSample | None

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        if not found or not (self.sample or "noise" in found.flaws):
            return sound, []
        denoised = denoising.denoise(self.prior, self.denoiser, sound, self.sample)
        return denoised, [Repair("noise", found.describe("noise"))]


@dataclass(frozen=True)
class FillBands:
    """Fills the bands that the user named, and a lost band if that is wanted too. All are estimated together."""

    density: SpectralModel
    filler: Filler | None
    named: Sequence[Band]
    fills_lost_band: bool
    level_db: float | None

    def __call__(self, sound: Sound, found: Diagnosis | None) -> tuple[Sound, list[Repair]]:
        front_end = self.density.front_end
        levels = {}
        repairs = []
        if found and "band" in found.flaws:
            if self.fills_lost_band:
                levels[bands.above(found.bandwidth_hz)] = bands.FOUND_LEVEL_DB
            if self.fills_lost_band or bands.cover(front_end, self.named, found.bandwidth_hz):
                repairs.append(Repair("band", found.describe("band")))
        if self.named:
            levels |= dict.fromkeys(self.named, bands.NAMED_LEVEL_DB)
            said = "filled the given band" if len(self.named) == 1 else "filled the given bands"
            top = front_end.sample_rate / 2
            if any(high > top for _, high in self.named):
                said += f" up to {top:g} Hz, where the model ends"
            repairs.append(Repair(None, said))
        if not levels:
            return sound, []
        if self.level_db is not None:
            levels = dict.fromkeys(levels, self.level_db)
        return bands.restore(self.density, self.filler, sound, levels), repairs
