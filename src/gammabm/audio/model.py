"""`AudioModel`, the facade over everything that can be done with recordings."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gammabm.audio.bundle import Bundle
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import trials as evaluation
from gammabm.audio.evaluation.trials import Evaluation
from gammabm.audio.io import decoding, encodings, inputs, notes, writing
from gammabm.audio.io.originals import Original
from gammabm.audio.io.recordings import Recordings, find
from gammabm.audio.io.sound import Sound, from_array
from gammabm.audio.packaged import DATA, FILES, ROLES
from gammabm.audio.repair.diagnosis import Diagnosis
from gammabm.audio.repair.outcome import Outcome
from gammabm.audio.repair.restorer import Opener, Request, Restorer
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks import codes as coding
from gammabm.audio.tasks import detection, synthesis
from gammabm.audio.tasks.density import log_densities
from gammabm.audio.tasks.detection import THRESHOLDS, Detection, Thresholds
from gammabm.audio.tasks.frames import rows_and_levels
from gammabm.audio.tasks.novelty import Novelty, novelty
from gammabm.audio.tasks.reconstruction import SpectralTransform, resynthesise, through_rows
from gammabm.errors import InputError, OnError, stop
from gammabm.inference import binary_codes
from gammabm.interop.machine import Machine
from gammabm.models.model import MAIN, Model
from gammabm.models.paper_form import PaperParameters, Part, paper_parameters
from gammabm.models.records import Record
from gammabm.storage import container
from gammabm.storage.atomic import PathLike
from gammabm.storage.bundles import ModelFile
from gammabm.storage.codes import Codes
from gammabm.storage.migrations import pickles

if TYPE_CHECKING:
    from gammabm.interop.torch_module import TorchMachine

__all__ = ["DATA", "AudioModel"]

Noise = PathLike | ArrayLike | tuple[ArrayLike, int]


@dataclass(frozen=True)
class Score(Novelty, Diagnosis):
    """How unusual a recording is, and which flaws it has."""


class AudioModel:
    """A model of sound, with its STFT front end and any further models that its tasks need.

    Waveforms have the shape (samples,) or (channels, samples), and may have any sample rate `sr`.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @classmethod
    def train(
        cls,
        recordings: Recordings,
        *,
        sr: int | None = None,
        validation: Recordings | None = None,
        noise: Recordings | None = None,
        init: "AudioModel | PathLike | None" = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
        on_progress: Callable[[str, int, int], object] = lambda task, done, total: None,
        on_record: Callable[[Record], object] | None = None,
        on_error: OnError = stop,
        **options: Any,
    ) -> Self:
        """Train on files, folders, "@list.txt" or waveforms, with any option of the model, training or front end.

        A waveform is an array at the rate `sr`, or a pair of an array and its rate. Give one, or any iterable of them.
        `validation` is further recordings, on which the error is measured and nothing is learned.
        `noise` is recordings of noise alone, which a restoration model learns to remove beside synthetic noise.
        `init` is a model, or its file, to go on from. `on_record` is given each new record of the history.
        `checkpoint` is a file to save the run in as it goes, and with `resume`, to go on from.
        `on_error` is given the error of each unreadable file. By default, that error is raised.
        """
        from gammabm.audio.training import run  # it imports optax, which is slow and which nothing else needs

        if init is not None and not isinstance(init, AudioModel):
            init = cls.load(init)
        job = run.Job(
            recordings=find(recordings, sr),
            options=options,
            validation=[] if validation is None else find(validation, sr),
            noise=[] if noise is None else find(noise, sr),
            init=None if init is None else init.bundle,
            checkpoint=None if checkpoint is None else Path(checkpoint),
            resume=resume,
            on_progress=on_progress,
            on_record=on_record,
            on_error=on_error,
        )
        return cls(run.train(job))

    @classmethod
    def packaged(cls, name: str = "speech") -> Self:
        """One of the models that come with the package: "speech", "phase-free", "restoration" or "generative"."""
        if name not in FILES:
            raise InputError(f"there is no packaged model {name!r}; choose from {', '.join(FILES)}")
        bundle = cls.load(FILES[name]).bundle
        for role, other in ROLES.get(name, {}).items():
            bundle = bundle.joined(role, cls.load(FILES[other]).bundle)
        return cls(bundle)

    @classmethod
    def packaged_with(cls, weights: str) -> Self:
        """The packaged model that has this fingerprint, as `codes.header.model` gives it."""
        for path in FILES.values():
            found = cls.load(path)
            if found.bundle.maker_of(weights):
                return found
        raise InputError(
            f"these codes were made with another model ({weights!r}) than the packaged ones; name it with -m"
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model file."""
        stored = ModelFile.load(path)
        with container.blaming(path):
            return cls(Bundle.from_file(stored))

    def save(self, path: PathLike) -> None:
        """Write a model file, which holds every model of the bundle."""
        self.bundle.to_file().save(path)

    @property
    def model(self) -> Model:
        """The main model of the bundle."""
        return self.bundle.main.model

    @property
    def front_end(self) -> FrontEnd:
        return self.bundle.main.front_end

    @property
    def history(self) -> list[Record]:
        """One record for each block of updates, ready for `pandas.DataFrame`. Files before format 4 have none."""
        return [dict(record) for record in self.model.history]

    def paper_parameters(self, part: Part = "main") -> PaperParameters:
        """W, V, b, c and d as the paper prints them. `part` may also be "decoder" or "binary_decoder"."""
        return paper_parameters(self.model, part)

    def to_jax(self) -> Machine:
        """The main model as a pytree with `encode`, `decode`, `free_energy`, `log_prob` and `gibbs`, on `frames`."""
        return Machine.of(self.model)

    def to_torch(self) -> "TorchMachine":
        """The model as a `torch.nn.Module`, with the same methods as `to_jax` gives."""
        from gammabm.interop.torch_module import TorchMachine

        return TorchMachine(self.to_jax())

    def frames(self, waveform: ArrayLike, sr: int) -> np.ndarray:
        """The rows that the main model sees, as (channels, frames, columns). Its codes have the same frames.

        A row holds the magnitudes of one frame, divided by its gain if the model has one.
        """
        return np.concatenate([rows for rows, _ in rows_and_levels(from_array(waveform, sr), self.front_end)], 1)

    def reconstruct(self, waveform: ArrayLike, sr: int, *, binary: bool = False) -> np.ndarray:
        """Encode and decode the magnitudes, and resynthesise with the original phase. The shape stays the same."""
        out = resynthesise(from_array(waveform, sr), self.front_end, self.round_trip(binary)).whole()
        return out.reshape(np.shape(waveform))

    def reconstruct_file(
        self, source: PathLike, target: PathLike, *, binary: bool = False, keep_format: bool = False
    ) -> Sound:
        """`reconstruct` from file to file, in constant memory. `keep_format` is as in `restore_file`."""
        original = Original(source)
        with original.opened() as sound:
            rebuilt = resynthesise(sound, self.front_end, self.round_trip(binary))
            original.write(target, rebuilt, keep_format)
        return sound

    def round_trip(self, binary: bool = False) -> SpectralTransform:
        """The function from magnitudes of shape (channels, frames, bins) to their reconstruction."""
        if not binary:
            return through_rows(self.front_end, self.model.reconstruct)
        model = self.encoder(binary=True, phase=True).model
        to_bits = coding.binary_encoder(model, self.front_end)
        return through_rows(self.front_end, lambda rows: binary_codes.decode(model, to_bits(rows)))

    def evaluate(self, recordings: inputs.Inputs, *, binary: bool = False, on_error: OnError = stop) -> Evaluation:
        """Score the reconstructions of audio files."""
        paths = [source.path for source in inputs.find(recordings)]
        return evaluation.evaluate(evaluation.trials(paths, self.front_end, self.round_trip(binary), on_error))

    def encode(
        self, waveform: ArrayLike, sr: int, *, binary: bool = False, phase: bool = True, layer: int | None = None
    ) -> Codes:
        """The codes of a recording. Without `phase`, only codes and gains are kept, and decoding estimates a phase.

        `layer` asks for the codes of a lower layer of a stack, counted from 1.
        """
        return self._encode(from_array(waveform, sr), binary, phase, layer)

    def encode_file(
        self, source: PathLike, *, binary: bool = False, phase: bool = True, layer: int | None = None
    ) -> Codes:
        """`encode` an audio file. The codes keep its tags and its channel layout."""
        return self._encode_file(source, binary, phase, layer, spooled=False)

    def encode_to_file(
        self, source: PathLike, target: PathLike, *, binary: bool = False, phase: bool = True, layer: int | None = None
    ) -> None:
        """`encode` from file to file, in constant memory."""
        self._encode_file(source, binary, phase, layer, spooled=True).save(writing.other_than(source, target))

    def encoder(self, binary: bool, phase: bool) -> SpectralModel:
        """The model that makes codes of this kind. Raise `InputError` if it cannot."""
        found = self.bundle.in_role("binary" if binary else "real")
        if not phase:
            coding.check_phase_free(found.front_end)
        if binary:
            binary_codes.check_possible(found.model)
        return found

    def decode(self, codes: Codes) -> np.ndarray:
        """The waveform at `codes.header.sample_rate`: (samples,) for one channel, or else (channels, samples)."""
        out = self._decode(codes).whole()
        return out[0] if len(out) == 1 else out

    def decode_to_file(self, codes: Codes, target: PathLike, *, keep_format: bool = False) -> None:
        """`decode` to an audio file. With codes from `Codes.open`, it takes constant memory.

        With `keep_format`, the output has the container and the bit depth of the file that was encoded.
        """
        sound = self._decode(codes)
        if keep_format:
            encodings.check_name(target, codes.metadata.encoding)
        writing.write(target, sound, codes.metadata, keep_format)

    def restore(self, waveform: ArrayLike, sr: int, **options: Any) -> tuple[np.ndarray, int]:
        """Find and repair flaws, with the options of `restorer`.

        It returns the waveform and its rate, which rises only if a filled band needs it.
        """
        with self.restorer(sr=sr, **options).restoring(lambda: nullcontext(from_array(waveform, sr))) as (sound, _):
            return sound.whole().reshape(*np.shape(waveform)[:-1], -1), sound.rate

    def restore_file(self, source: PathLike, target: PathLike, *, keep_format: bool = False, **options: Any) -> Outcome:
        """`restore` from file to file, in constant memory. It returns what was found and what was repaired.

        With `keep_format`, the output has the container and the bit depth of a lossless source, and a source that
        needs no repair is copied. A lossy source that is changed needs a target that ends in .wav.
        """
        restorer = self.restorer(**options)
        original = Original(source)
        with restorer.restoring(original.opened) as (sound, outcome):
            original.write_or_copy([target], sound, keep_format, changed=bool(outcome.repairs))
        return outcome

    def restorer(
        self,
        *,
        only: str | Iterable[str] | None = None,
        missing: ArrayLike | None = None,
        noise: Noise | None = None,
        level_db: float | None = None,
        always: bool = False,
        attenuation_db: float | None = None,
        sr: int | None = None,
    ) -> Restorer:
        """Check the options of `restore`, once for any number of recordings.

        `only` names the flaws to repair. `missing` is a band to fill, as (low, high) in Hz, or a list of them. Used
        alone, it repairs nothing else. `level_db` is the gain of a filled band. `noise` is a sample of the noise
        alone, as a path, a pair of a waveform and its rate, or a waveform at the rate `sr`. `always` denoises
        any sound, whether or not noise is found, and with `only`, looks for those flaws outside speech too.
        `attenuation_db` is the most by which denoising lowers any part of the spectrum.
        """
        bundle = self.bundle
        request = Request(only, missing, noise, level_db, sr, always, attenuation_db)
        return request.restorer(bundle.examiner, bundle.density, bundle.filler)

    def score(self, waveform: ArrayLike, sr: int) -> Score:
        """How unusual the recording is, as a whole and frame by frame, and which flaws it has."""
        return self._score(lambda: nullcontext(from_array(waveform, sr)))

    def score_file(self, source: PathLike) -> Score:
        """`score` an audio file."""
        return self._score(lambda: decoding.opened(source))

    def score_samples(self, waveform: ArrayLike, sr: int) -> np.ndarray:
        """The log density of each row of `frames` given the earlier ones, in nats, as (channels, frames).

        It warns if log Z is an estimate that is not to be trusted.
        """
        density = self.require_density()
        return log_densities(density.model, self.bundle.temporal, density.front_end, from_array(waveform, sr))

    def detect(self, waveform: ArrayLike, sr: int) -> Detection:
        """Whether the recording sounds unlike those that a monitor was trained on, and when."""
        return detection.detect(self.bundle.main, self.require_thresholds(), from_array(waveform, sr))

    def detect_file(self, source: PathLike) -> Detection:
        """`detect` in an audio file, which is read a piece at a time."""
        thresholds = self.require_thresholds()
        with decoding.opened(source) as sound:
            found = detection.detect(self.bundle.main, thresholds, sound)
        for channel in found.silent_channels:
            notes.say(source, f"channel {channel + 1} is silent, and was not judged; check its microphone")
        return found

    def require_thresholds(self) -> Thresholds:
        """Raise `InputError` unless the model can `detect`."""
        found = self.bundle.companion(MAIN, THRESHOLDS)
        if not found:
            raise InputError("this model has no threshold; train one with `gammabm train --recipe monitor`")
        return found

    def sample(self, seconds: float = 3.0, *, random_state: int | None = None) -> np.ndarray:
        """A waveform drawn from the model, at its own rate. Calls differ unless they have the same `random_state`."""
        density = self.require_density()
        return synthesis.synthesise(density.model, self.bundle.temporal, density.front_end, seconds, random_state)

    def require_density(self) -> SpectralModel:
        """The model that gives densities. Raise `InputError` if there is none."""
        if not self.bundle.density:
            raise InputError(
                f"this needs a density, and the model's recipe, {self.model.config.recipe!r}, does not train one; "
                "train one with `gammabm train --recipe generative`"
            )
        return self.bundle.density

    def check_can_score(self) -> None:
        """Raise `InputError` unless the model can either rate how unusual a recording is, or find its noise."""
        if self.bundle.companion(MAIN, THRESHOLDS):
            raise InputError("this model is a monitor, whose scores come from `detect`")
        if not self.bundle.denoiser:
            self.require_density()

    def _encode(self, sound: Sound, binary: bool, phase: bool, layer: int | None, spooled: bool = False) -> Codes:
        maker = self.encoder(binary, phase)
        return coding.encode(maker.model, maker.front_end, sound, binary, phase, layer, spooled)

    def _encode_file(self, source: PathLike, binary: bool, phase: bool, layer: int | None, spooled: bool) -> Codes:
        original = Original(source)
        with original.opened() as sound:
            codes = self._encode(sound, binary, phase, layer, spooled)
        original.mention_extras()
        return replace(codes, metadata=original.metadata)

    def _decode(self, codes: Codes) -> Sound:
        if not isinstance(codes, Codes):
            raise InputError(f"decoding needs the Codes that `encode` or `load` gives, not a {type(codes).__name__}")
        maker = self.bundle.maker_of(codes.header.model) or self.bundle.main
        return coding.decode(maker.model, maker.front_end, codes)

    def _score(self, opener: Opener) -> Score:
        self.check_can_score()
        density = self.bundle.density
        if density:
            with opener() as sound:
                rated = novelty(density, self.bundle.temporal, sound)
        else:
            rated = Novelty.unknown(self.front_end.frame_rate)
        found = self.bundle.examiner(opener)
        return Score(**vars(found), **vars(rated))

    def __getstate__(self) -> dict[str, Any]:
        return {"model_file": self.bundle.to_file().to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_file" in state:
            self.bundle = Bundle.from_file(ModelFile.from_bytes(state["model_file"]))
            return
        stored, partner = pickles.of_audio_model(state)
        self.bundle = Bundle.from_file(stored)
        for role, other in chain.from_iterable(roles.items() for roles in ROLES.values()):
            if other == partner:
                self.bundle = self.bundle.joined(role, self.load(FILES[other]).bundle)

    def __repr__(self) -> str:
        architecture = self.model.architecture
        return (
            f"AudioModel(kind={architecture.kind!r}, n_components={architecture.as_dict()['n_components']}, "
            f"recipe={self.model.config.recipe!r}, sample_rate={self.front_end.sample_rate})"
        )
