"""Carries out runs and keeps them, so that each is done once however many tables use it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from gammabm.audio import files
from gammabm.audio.bundle import Bundle
from gammabm.audio.dsp import front_end
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.evaluation import metrics
from gammabm.audio.evaluation import trials as evaluation
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Trial
from gammabm.audio.io.sound import resample
from gammabm.audio.model import AudioModel
from gammabm.audio.spectral import SpectralModel
from gammabm.audio.tasks.reconstruction import SpectralTransform, through_rows
from gammabm.audio.training import corpus
from gammabm.audio.training import settings as audio_settings
from gammabm.errors import InputError, TrainingError, stop
from gammabm.inference import binary_codes
from gammabm.models.architectures.gamma import GammaBernoulli
from gammabm.models.architectures.gamma_gamma import GammaGamma
from gammabm.models.model import MAIN, Model
from gammabm.paper import baselines
from gammabm.storage.atomic import write_text
from gammabm.training import loop, plans
from gammabm.training.plan import Progress
from gammabm.training.rows import Rows

RATE = 16_000
UNTRAINED = ("pca", "world", "original")
Result = dict[str, Any]
"""Under "files", each metric's score for each test file; other keys are facts about the model."""

_BYTES_PER_ROW = 90
"""The estimate of a run's cost takes a corpus to give one training row for this many bytes of its files."""
_RELATIVE_COSTS = {"gamma-gamma": 3, "gauss-log": 0.5, "gauss-amp": 0.5}
"""The estimated cost of a training step of these kinds, where that of any other kind is 1."""
_STEP_OVERHEAD, _WEIGHTS_PER_SECOND = 20_000, 1e8
"""A step is estimated to take its number of weights plus this overhead, divided by this speed."""
_START_SECONDS, _TEST_FILE_SECONDS = 2, 0.1
"""The estimated times to start training and to score one test recording."""
_WATCHED_FILES, _WATCHED_STRIDE, _WATCHED_FRAMES = 8, 4, 2048
"""Training curves are measured on every fourth frame of the first test recordings, up to this many frames."""
_CURVE_SPACING = 1.1
"""A training curve gets a new point when the epoch has grown by this factor since the last one."""


@dataclass(frozen=True)
class Spec:
    """A model to train, and how to test it. The recipe is the paper's unless `options` names another."""

    options: tuple[tuple[str, Any], ...] = ()
    corpus: str = "main"
    thresholded: bool = False

    def but(self, **options: Any) -> "Spec":
        return replace(self, options=tuple(sorted((dict(self.options) | options).items())))

    @property
    def kind(self) -> str:
        return dict(self.options).get("kind", "gamma")

    @property
    def chosen(self) -> dict[str, Any]:
        return {"recipe": "paper", "sample_rate": RATE} | dict(self.options)


@dataclass(frozen=True)
class Split:
    train: list[Path]
    test: list[Path]

    @cached_property
    def digests(self) -> tuple[str, str]:
        """Hashes of the files' contents, so that moving a corpus keeps its runs and changing it does not."""
        return _digest(self.train), _digest(self.test)


class Lab(ExitStack):
    """A context manager: decoded corpora stay open until it exits."""

    def __init__(self, folder: Path, splits: Mapping[str, Split]) -> None:
        super().__init__()
        self.folder = folder
        self.splits = splits
        self.metrics = tuple(name for name in metrics.perceptual_metrics() if name != "pesq_nb")
        self._rows: dict[tuple[str, FrontEnd], Rows] = {}

    def obstacle(self, spec: Spec) -> str | None:
        """Why this run is impossible, if it is."""
        if spec.corpus not in self.splits:
            return "no many-speaker corpus was given"
        if spec.kind == "world" and not baselines.has_world():
            return "the world extra is missing"
        return None

    def can_run(self, spec: Spec) -> bool:
        return self.obstacle(spec) is None

    def result_path(self, spec: Spec) -> Path:
        tested = [self.splits[spec.corpus].digests[1], spec.thresholded, self.metrics]
        return self._model_path(spec).with_suffix(f".{short_hash(tested)[:8]}.json")

    def cost(self, spec: Spec) -> float:
        """A number roughly in proportion to the time that this run still needs, for the estimate of the time left."""
        if self.result_path(spec).exists():
            return 0
        split = self.splits[spec.corpus]
        test_seconds = _TEST_FILE_SECONDS * len(split.test)
        if spec.kind in UNTRAINED or spec.thresholded or self._model_path(spec).exists():
            return test_seconds
        settings = audio_settings.of_model(spec.chosen)
        architecture = settings.architecture
        n_rows = sum(path.stat().st_size for path in split.train) // _BYTES_PER_ROW
        weight = _RELATIVE_COSTS.get(spec.kind, 1)
        n_steps = plans.n_steps(architecture, settings.training, n_rows)
        seconds = n_steps * weight * (architecture.n_weights(129) + _STEP_OVERHEAD) / _WEIGHTS_PER_SECOND
        return _START_SECONDS + seconds + test_seconds

    def result(self, spec: Spec, on_progress: Callable[[float], object] = float) -> Result:
        path = self.result_path(spec)
        if not path.exists():
            try:
                facts = {} if spec.kind in UNTRAINED else self._train(spec, on_progress)
            except TrainingError as error:  # some of the paper's variants do fail, and that is their result
                found: Result = {"files": {}, "error": str(error)}
            else:
                scores = evaluation.evaluate(self.trials(spec), self.metrics)
                rows = [file.values for file in scores.files.values()]
                columns = {metric: [row.get(metric) for row in rows] for metric in scores.means}
                found = facts | {"files": columns, "remarks": scores.remarks()}
            write_text(path, json.dumps(found))
        return json.loads(path.read_text())

    def model(self, spec: Spec) -> AudioModel:
        path = self._model_path(spec)
        if not path.exists():
            raise InputError(
                f"{path}: the report's pictures and clips need this model; put it back, or delete "
                f"{path.stem}.*.json beside it to train it again"
            )
        return AudioModel.load(path)

    def transform(self, spec: Spec) -> SpectralTransform:
        front = self.front_end(spec)
        if spec.kind == "pca":
            pca = baselines.LogPCA.fit(self.rows(spec), spec.chosen["n_components"])
            return through_rows(front, pca.reconstruct)
        model = self.model(spec).model
        if not spec.thresholded:
            return through_rows(front, model.reconstruct)
        threshold = binary_codes.encoder(model, None)
        return through_rows(front, lambda rows: binary_codes.decode(model, threshold(rows)))

    def trials(self, spec: Spec, limit: int | None = None) -> Iterator[Trial]:
        """The test recordings and their outputs. They are at 16 kHz, as in the paper, so no band bypasses the model."""
        transform = None if spec.kind in ("world", "original") else self.transform(spec)
        for path in self.splits[spec.corpus].test[:limit]:
            samples = resample(*files.read(path), RATE)
            if transform is not None:
                yield evaluation.trial(str(path), samples, RATE, self.front_end(spec), transform)
            else:
                output = baselines.world(samples, RATE) if spec.kind == "world" else samples
                yield Trial(str(path), samples, output, RATE, Scores())

    def test_magnitudes(self, spec: Spec, limit: int | None = None) -> Iterator[np.ndarray]:
        for path in self.splits[spec.corpus].test[:limit]:
            samples = resample(*files.read(path), RATE)
            yield np.abs(self.front_end(spec).stft.forward(samples))

    def front_end(self, spec: Spec) -> FrontEnd:
        return front_end.choose(spec.chosen["recipe"], {"sample_rate": RATE}, {RATE: 1})

    def rows(self, spec: Spec) -> Rows:
        front = self.front_end(spec)
        key = spec.corpus, front
        if key not in self._rows:
            prepared = corpus.prepared(self.splits[spec.corpus].train, front, stop)
            self._rows[key] = self.enter_context(prepared).rows
        return self._rows[key]

    def _model_path(self, spec: Spec) -> Path:
        settings: Any = spec.chosen
        if spec.kind not in UNTRAINED:
            _, *settings = audio_settings.of_model(spec.chosen).departures()
        train_digest, _ = self.splits[spec.corpus].digests
        key = short_hash([version("gammabm"), settings, repr(self.front_end(spec)), train_digest])
        return self.folder / f"{spec.kind}-{key}.safetensors"

    def _train(self, spec: Spec, on_progress: Callable[[float], object]) -> Result:
        path = self._model_path(spec)
        front = self.front_end(spec)
        if not path.exists():
            settings = audio_settings.of_model(spec.chosen)
            plan = plans.from_scratch(self.rows(spec), settings.architecture, settings.training)
            frames = [magnitudes[:1, ::_WATCHED_STRIDE] for magnitudes in self.test_magnitudes(spec, _WATCHED_FILES)]
            watched = np.concatenate(frames, 1)[:, :_WATCHED_FRAMES]
            history: dict[str, list[float]] = {"epoch": [], "mse_amp": [], "mse_log": []}

            def record(progress: Progress) -> None:
                on_progress(progress.position / plan.n_steps)
                epoch = progress.position * plan.config.batch_size / plan.n_rows
                if progress.position == plan.n_steps or epoch >= _CURVE_SPACING * max(history["epoch"], default=0):
                    rebuilt = through_rows(front, progress.model().reconstruct)(watched)
                    point = {"epoch": epoch} | evaluation.spectral_errors(watched, rebuilt)
                    for name, values in history.items():
                        values.append(float(np.mean(point[name])))

            start = loop.begin(plan)
            record(start)  # a small corpus is trained in one block of steps, and a curve needs two points
            model = loop.run_and_check(start, [record]).model()
            write_text(path.with_suffix(".history.json"), json.dumps(history))
            AudioModel(Bundle({MAIN: SpectralModel(model, front)})).save(path)
        model = self.model(spec).model
        facts = {"n_parameters": model.n_parameters, "epochs": model.n_steps * model.config.batch_size / model.n_rows}
        history = json.loads(path.with_suffix(".history.json").read_text())
        return facts | _norms(model) | {"history": history}


def _norms(model: Model) -> dict[str, float]:
    """The Frobenius norms of the paper's W and V."""
    architecture = model.architecture
    params = model.network.params.main
    if architecture.kind.startswith("gauss"):
        return {"norm_w": float(np.linalg.norm(params["weights"]))}
    if isinstance(architecture, GammaBernoulli | GammaGamma) and architecture.parametrisation == "paper":
        w, v = np.linalg.norm(architecture.positive(params["weights"]), axis=(1, 2))
        return {"norm_w": float(w), "norm_v": float(v)}
    return {}


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _digest(paths: list[Path]) -> str:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return short_hash(digests)
