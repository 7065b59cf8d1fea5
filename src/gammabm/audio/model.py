"""The audio front door."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import trials as evaluation
from gammabm.audio.evaluation.trials import Evaluation
from gammabm.audio.io import decoding, inputs, writing
from gammabm.audio.io.recordings import Recordings, find, has_rate
from gammabm.audio.io.sound import Sound, from_array
from gammabm.audio.packaged import DATA, PACKAGED
from gammabm.audio.tasks import bands, synthesis, training
from gammabm.audio.tasks import codes as coding
from gammabm.audio.tasks.corpus import OnError
from gammabm.audio.tasks.denoising import NoiseSample
from gammabm.audio.tasks.diagnosis import Diagnosis, diagnose
from gammabm.audio.tasks.novelty import Novelty, novelty
from gammabm.audio.tasks.reconstruction import SpectralTransform, resynthesise, through_rows
from gammabm.audio.tasks.repair import Opener, Outcome, Restorer, parse_flaws
from gammabm.audio.tasks.training import OnProgress, OnRecord
from gammabm.errors import InputError
from gammabm.inference import binary_codes
from gammabm.models.model import Model, Record
from gammabm.models.paper_form import PaperParameters, Part, paper_parameters
from gammabm.storage.atomic import PathLike
from gammabm.storage.codes import Codes
from gammabm.storage.models import ModelFile, fingerprint

__all__ = ["DATA", "AudioModel"]

Noise = PathLike | ArrayLike | tuple[ArrayLike, int]


@dataclass(frozen=True)
class Score(Novelty, Diagnosis):
    """How unusual a recording is, and which flaws it has."""


@dataclass(frozen=True, repr=False)
class AudioModel:
    """A model with its front end. Waveforms have shape (samples,) or (channels, samples), at any rate `sr`."""

    model: Model
    front_end: FrontEnd
    typical_energy: tuple[float, float] | None = None
    """What `score` compares with: the mean and standard deviation of the free energy in training."""
    partner: str | None = None
    """A packaged model of the same sound, which does what this one cannot."""

    @classmethod
    def train(
        cls,
        recordings: Recordings,
        *,
        sr: int | None = None,
        validation: Recordings | None = None,
        init: "AudioModel | PathLike | None" = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        on_progress: OnProgress = training.ignore_progress,
        on_record: OnRecord | None = None,
        on_error: OnError = training.stop,
        **options: Any,
    ) -> Self:
        """Train on files, folders, "@list.txt" or waveforms, with any model, training or front-end option.

        A waveform is an array at the rate `sr`, or a pair of an array and its rate; give one, or any iterable of them.
        `validation` is further recordings, on which the error is measured and nothing is learned.
        `init` is a model, or its file, to go on from. `on_record` is given each new record of the history.
        `checkpoint` is a file to save the run in as it goes, and with `resume`, to go on from.
        `on_error` is given the error of each unreadable file; the default raises it.
        """
        saved = None if checkpoint is None else Path(checkpoint)
        origin = None if init is None else (init if isinstance(init, AudioModel) else cls.load(init)).to_file()
        held_out = [] if validation is None else find(validation, sr)
        job = training.Job(find(recordings, sr), options, held_out, origin, saved, resume)
        return cls.from_file(training.train(job, on_progress, on_record, on_error))

    @classmethod
    def packaged(cls, name: str = "speech") -> Self:
        """One of the models that come with the package: "speech", "phase-free", "restoration" or "generative"."""
        if name not in PACKAGED:
            raise InputError(f"there is no packaged model {name!r}; choose from {', '.join(PACKAGED)}")
        return replace(cls.load(PACKAGED[name].path), partner=PACKAGED[name].partner)

    @classmethod
    def packaged_with(cls, weights: str) -> Self:
        """The packaged model that has this fingerprint, as `codes.header.model` gives it."""
        for name in PACKAGED:
            if fingerprint((found := cls.packaged(name)).model) == weights:
                return found
        raise InputError(
            f"these codes were made with another model ({weights!r}) than the packaged ones; name it with -m"
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        stored = ModelFile.load(path)
        try:
            return cls.from_file(stored)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def from_file(cls, stored: ModelFile) -> Self:
        if stored.front_end is None:
            raise InputError("this model was trained on a table, so it has no audio front end")
        front_end = options.parse(FrontEnd, stored.front_end)
        if front_end.n_columns != stored.model.n_columns or stored.model.config.density != bool(stored.typical_energy):
            raise InputError("the file is damaged: its front end does not fit its model")
        return cls(stored.model, front_end, stored.typical_energy)

    def to_file(self) -> ModelFile:
        return ModelFile(self.model, self.front_end.as_dict(), self.typical_energy)

    def save(self, path: PathLike) -> None:
        self.to_file().save(path)

    @property
    def history(self) -> list[Record]:
        """One record for each block of updates, ready for `pandas.DataFrame`. Files before format 4 have none."""
        return [dict(record) for record in self.model.history]

    def paper_parameters(self, part: Part = "main") -> PaperParameters:
        """W, V, b, c and d as the paper prints them. `part` may also be "decoder" or "binary_decoder"."""
        return paper_parameters(self.model, part)

    def reconstruct(self, waveform: ArrayLike, sr: int, *, binary: bool = False) -> np.ndarray:
        """Encode and decode the magnitudes, and resynthesise with the original phase. Same shape, float32."""
        out = resynthesise(from_array(waveform, sr), self.front_end, self.round_trip(binary)).whole()
        return out.reshape(np.shape(waveform))

    def reconstruct_file(self, source: PathLike, target: PathLike, *, binary: bool = False) -> Sound:
        """`reconstruct` from file to file, in constant memory."""
        with decoding.opened(source) as sound:
            writing.write(
                writing.other_than(source, target), resynthesise(sound, self.front_end, self.round_trip(binary))
            )
        return sound

    def encode(self, waveform: ArrayLike, sr: int, *, binary: bool = False, phase: bool = True) -> Codes:
        """Without `phase`, only the codes and gains are kept, and decoding has to estimate a phase."""
        return self._encode(from_array(waveform, sr), binary, phase)

    def encode_file(self, source: PathLike, *, binary: bool = False, phase: bool = True) -> Codes:
        with decoding.opened(source) as sound:
            return self._encode(sound, binary, phase)

    def encode_to_file(self, source: PathLike, target: PathLike, *, binary: bool = False, phase: bool = True) -> None:
        """`encode` from file to file, in constant memory."""
        with decoding.opened(source) as sound:
            self._encode(sound, binary, phase, spooled=True).save(writing.other_than(source, target))

    def encoder(self, binary: bool, phase: bool) -> "AudioModel":
        """The model that makes codes of this kind, or an InputError if there is none."""
        if not phase:
            coding.check_phase_free(self.front_end)
        found = (
            self._either(lambda model: model.network.params.binary_decoder if binary else model.network.params.decoder)
            or self
        )
        if binary:
            found.model.require_rbm("a binary code", binary_hidden=True)
        return found

    def decode(self, codes: Codes) -> np.ndarray:
        """The waveform, at `codes.header.sample_rate`: (samples,) for one channel, else (channels, samples)."""
        out = self._decode(codes).whole()
        return out[0] if len(out) == 1 else out

    def decode_to_file(self, codes: Codes, target: PathLike) -> None:
        """With codes from `Codes.open`, it takes constant memory."""
        writing.write(target, self._decode(codes))

    def evaluate(
        self, recordings: inputs.Inputs, *, binary: bool = False, on_error: OnError = training.stop
    ) -> Evaluation:
        paths = [source.path for source in inputs.find(recordings)]
        return evaluation.evaluate(evaluation.trials(paths, self.front_end, self.round_trip(binary), on_error))

    def restore(self, waveform: ArrayLike, sr: int, **options: Any) -> tuple[np.ndarray, int]:
        """Find and repair flaws, with the options of `restorer`.

        Returns the waveform and its rate, which rises only if a filled band needs it.
        """
        with self.restorer(sr=sr, **options).restoring(lambda: nullcontext(from_array(waveform, sr))) as (sound, _):
            return sound.whole().reshape(*np.shape(waveform)[:-1], -1), sound.rate

    def restore_file(self, source: PathLike, target: PathLike, **options: Any) -> Outcome:
        """`restore` from file to file, in constant memory. Returns what was found and what was repaired."""
        with self.restorer(**options).restoring(lambda: decoding.opened(source)) as (sound, outcome):
            writing.write(writing.other_than(source, target), sound)
        return outcome

    def restorer(
        self,
        *,
        only: str | Iterable[str] | None = None,
        missing: ArrayLike | None = None,
        noise: Noise | None = None,
        level_db: float | None = None,
        sr: int | None = None,
    ) -> Restorer:
        """Check the options of `restore`, once for any number of recordings.

        `only` names the flaws to repair. `missing` is a band to fill, as (low, high) in Hz, or a list of them; alone,
        it repairs nothing else. `level_db` is the gain of a filled band. `noise` is a sample of the noise alone: a
        path, a pair of a waveform and its rate, or a waveform at the rate `sr`.
        """
        prior, density = ((m.model, m.front_end) if m else None for m in (self._prior, self._density))
        restorer = Restorer(prior, density, parse_flaws(only), bands.parse(missing), None, level_db)
        return restorer if noise is None else replace(restorer, noise=_noise_sample(noise, sr, self._prior or self))

    def score(self, waveform: ArrayLike, sr: int) -> Score:
        """How unusual the recording is, as a whole and frame by frame, and which flaws it has."""
        return self._score(lambda: nullcontext(from_array(waveform, sr)))

    def score_file(self, source: PathLike) -> Score:
        return self._score(lambda: decoding.opened(source))

    def sample(self, seconds: float = 3.0, *, random_state: int | None = None) -> np.ndarray:
        """A waveform drawn from the model, at its own rate. Calls differ unless they have the same `random_state`."""
        density = self.require_density()
        return synthesis.synthesise(density.model, density.front_end, seconds, random_state)

    def require_density(self, or_prior: bool = False) -> "AudioModel":
        """The model that gives densities, or failing that and with `or_prior`, the one that diagnoses."""
        if not (found := self._density or (self._prior if or_prior else None)):
            raise InputError(
                f"this needs a density, and the model's recipe, {self.model.config.recipe!r}, does not train one; "
                "train one with `gammabm train --recipe generative`"
            )
        return found

    def _encode(self, sound: Sound, binary: bool, phase: bool, spooled: bool = False) -> Codes:
        maker = self.encoder(binary, phase)
        return coding.encode(maker.model, maker.front_end, sound, binary, phase, spooled)

    def _decode(self, codes: Codes) -> Sound:
        if not isinstance(codes, Codes):
            raise InputError(f"decoding needs the Codes that `encode` or `load` gives, not a {type(codes).__name__}")
        maker = self._either(lambda model: fingerprint(model) == codes.header.model) or self
        return coding.decode(maker.model, maker.front_end, codes)

    def _score(self, opener: Opener) -> Score:
        rater = self.require_density(or_prior=True)
        judge, rated = self._prior or rater, Novelty(np.full((1, 1), np.nan), rater.front_end.frame_rate)
        if rater.typical_energy:
            with opener() as sound:
                rated = novelty(rater.model, rater.front_end, rater.typical_energy, sound)
        with opener() as sound:
            return Score(**vars(diagnose(judge.model, judge.front_end, sound)), **vars(rated))

    def _either(self, suits: Callable[[Model], object]) -> "AudioModel | None":
        """This model if it suits a purpose, or else its partner if that does."""
        if suits(self.model):
            return self
        return self._partner if self._partner and suits(self._partner.model) else None

    @cached_property
    def _partner(self) -> "AudioModel | None":
        return self.load(PACKAGED[self.partner].path) if self.partner else None

    @property
    def _density(self) -> "AudioModel | None":
        return self._either(lambda model: model.config.density)

    @property
    def _prior(self) -> "AudioModel | None":
        return self._either(lambda model: model.network.params.noise_estimator)

    def round_trip(self, binary: bool = False) -> SpectralTransform:
        """The function from magnitudes, (channels, frames, bins), to their reconstruction."""
        if not binary:
            return through_rows(self.front_end, self.model.reconstruct)
        model = self.encoder(binary=True, phase=True).model
        find = coding.binary_encoder(model, self.front_end)
        return through_rows(self.front_end, lambda rows: binary_codes.decode(model, find(rows)))

    def __repr__(self) -> str:
        architecture = self.model.architecture
        return (
            f"AudioModel(kind={architecture.kind!r}, n_components={architecture.n_components}, "
            f"recipe={self.model.config.recipe!r}, sample_rate={self.front_end.sample_rate})"
        )


def _noise_sample(noise: Any, sr: int | None, model: AudioModel) -> NoiseSample:
    if isinstance(noise, str | os.PathLike):
        with decoding.opened(noise) as sound:
            return NoiseSample.of(sound, model.front_end)
    with_rate = has_rate(noise)
    if not with_rate and sr is None:
        raise InputError("give the sample of the noise as a path, or as a pair of a waveform and its rate")
    return NoiseSample.of(from_array(*(noise if with_rate else (noise, sr))), model.front_end)
