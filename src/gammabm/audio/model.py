"""The audio front door."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gammabm import options
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import trials as evaluation
from gammabm.audio.evaluation.trials import Evaluation
from gammabm.audio.io import decoding, inputs, writing
from gammabm.audio.io.sound import Sound, from_array
from gammabm.audio.tasks import bands, synthesis, training
from gammabm.audio.tasks import codes as coding
from gammabm.audio.tasks.corpus import OnError
from gammabm.audio.tasks.novelty import Novelty, novelty
from gammabm.audio.tasks.reconstruction import SpectralTransform, resynthesise, through_rows
from gammabm.audio.tasks.training import OnProgress
from gammabm.errors import InputError
from gammabm.inference import binary_codes
from gammabm.models.model import Model
from gammabm.storage.atomic import PathLike
from gammabm.storage.codes import Codes
from gammabm.storage.models import ModelFile

DATA = Path(__file__).parent.parent / "data"
PACKAGED = {"speech": DATA / "speech.safetensors", "generative": DATA / "speech-generative.safetensors"}


@dataclass(frozen=True, repr=False)
class AudioModel:
    """A model with its front end. Waveforms have shape (samples,) or (channels, samples), at any rate `sr`."""

    model: Model
    front_end: FrontEnd
    typical_energy: tuple[float, float] | None = None
    """What `score` compares with: the mean and standard deviation of the free energy in training."""

    @classmethod
    def train(
        cls,
        recordings: inputs.Inputs,
        *,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        on_progress: OnProgress = training.ignore_progress,
        on_error: OnError = training.stop,
        **options: Any,
    ) -> Self:
        """Train on files, folders or "@list.txt", with any model, training or front-end option.

        `checkpoint` is a file to save the run in as it goes, and with `resume`, to go on from.
        `on_error` is given the error of each unreadable file; the default raises it.
        """
        saved = None if checkpoint is None else Path(checkpoint)
        return cls.from_file(training.train(recordings, options, saved, resume, on_progress, on_error))

    @classmethod
    def packaged(cls, name: str = "speech") -> Self:
        """The "speech" model for reconstruction and codes, or the "generative" one."""
        if name not in PACKAGED:
            raise InputError(f"there is no packaged model {name!r}; choose from {', '.join(PACKAGED)}")
        return cls.load(PACKAGED[name])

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

    def save(self, path: PathLike) -> None:
        ModelFile(self.model, self.front_end.as_dict(), self.typical_energy).save(path)

    def reconstruct(self, waveform: ArrayLike, sr: int, *, binary: bool = False) -> np.ndarray:
        """Encode and decode the magnitudes, and resynthesise with the original phase. Same shape, float32."""
        out = resynthesise(from_array(waveform, sr), self.front_end, self.round_trip(binary)).whole()
        return out.reshape(np.shape(waveform))

    def reconstruct_file(self, source: PathLike, target: PathLike, *, binary: bool = False) -> Sound:
        """`reconstruct` from file to WAV file, in constant memory."""
        with decoding.opened(source) as sound:
            writing.write(
                writing.other_than(source, target), resynthesise(sound, self.front_end, self.round_trip(binary))
            )
        return sound

    def encode(self, waveform: ArrayLike, sr: int, *, binary: bool = False, phase: bool = True) -> Codes:
        """Without `phase`, only the codes and gains are kept, and decoding has to estimate a phase."""
        return coding.encode(self.model, self.front_end, from_array(waveform, sr), binary, phase)

    def encode_file(self, source: PathLike, *, binary: bool = False, phase: bool = True) -> Codes:
        with decoding.opened(source) as sound:
            return coding.encode(self.model, self.front_end, sound, binary, phase)

    def decode(self, codes: Codes) -> np.ndarray:
        """The waveform, at `codes.header.sample_rate`: (samples,) for one channel, else (channels, samples)."""
        out = coding.decode(self.model, self.front_end, codes).whole()
        return out[0] if len(out) == 1 else out

    def decode_to_file(self, codes: Codes, target: PathLike) -> None:
        writing.write(target, coding.decode(self.model, self.front_end, codes))

    def evaluate(
        self, recordings: inputs.Inputs, *, binary: bool = False, on_error: OnError = training.stop
    ) -> Evaluation:
        paths = [source.path for source in inputs.find(recordings)]
        return evaluation.evaluate(evaluation.trials(paths, self.front_end, self.round_trip(binary), on_error))

    def restore(
        self, waveform: ArrayLike, sr: int, *, missing: tuple[float, float], level_db: float = bands.LEVEL_DB
    ) -> tuple[np.ndarray, int]:
        """Fill the band `missing`, in Hz. Returns the waveform and its rate, which rises if the band needs it."""
        sound = self._restored(from_array(waveform, sr), missing, level_db)
        return sound.whole().reshape(*np.shape(waveform)[:-1], -1), sound.rate

    def restore_file(
        self,
        source: PathLike,
        target: PathLike,
        *,
        missing: tuple[float, float],
        level_db: float = bands.LEVEL_DB,
    ) -> None:
        with decoding.opened(source) as sound:
            writing.write(writing.other_than(source, target), self._restored(sound, missing, level_db))

    def score(self, waveform: ArrayLike, sr: int) -> Novelty:
        """How unusual the recording is, as a whole and frame by frame."""
        return self._novelty(from_array(waveform, sr))

    def score_file(self, source: PathLike) -> Novelty:
        with decoding.opened(source) as sound:
            return self._novelty(sound)

    def sample(self, seconds: float = 3.0, *, random_state: int | None = None) -> np.ndarray:
        """A waveform drawn from the model, at its own rate. Calls differ unless they have the same `random_state`."""
        return synthesis.synthesise(self.require_density(), self.front_end, seconds, random_state)

    def require_density(self) -> Model:
        if not self.model.config.density:
            raise InputError(
                f"this needs a density, and the model's recipe, {self.model.config.recipe!r}, trains for "
                "reconstruction; train one with `gammabm train --recipe generative`"
            )
        return self.model

    def _novelty(self, sound: Sound) -> Novelty:
        model = self.require_density()
        assert self.typical_energy, "every density is calibrated"
        return novelty(model, self.front_end, self.typical_energy, sound)

    def _restored(self, sound: Sound, missing: tuple[float, float], level_db: float) -> Sound:
        return bands.restore(self.require_density(), self.front_end, sound, *missing, level_db)

    def round_trip(self, binary: bool = False) -> SpectralTransform:
        """The function from magnitudes, (channels, frames, bins), to their reconstruction."""
        if not binary:
            return through_rows(self.front_end, self.model.reconstruct)
        find = coding.binary_encoder(self.model, self.front_end)
        return through_rows(self.front_end, lambda rows: binary_codes.decode(self.model, find(rows)))

    def __repr__(self) -> str:
        architecture = self.model.architecture
        return (
            f"AudioModel(kind={architecture.kind!r}, n_components={architecture.n_components}, "
            f"recipe={self.model.config.recipe!r}, sample_rate={self.front_end.sample_rate})"
        )
