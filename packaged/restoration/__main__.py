"""Trains the denoiser or the speech detector of the packaged restoration model, and leaves its RBM as it is."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from gammabm import AudioModel
from gammabm.audio.bundle import Bundle
from gammabm.audio.io.recordings import find
from gammabm.audio.repair.denoiser import network as denoiser_network
from gammabm.audio.repair.denoiser import training
from gammabm.audio.repair.denoiser.mixtures import Mixtures
from gammabm.audio.repair.denoiser.model import DENOISER, Denoiser
from gammabm.audio.repair.speech import network
from gammabm.audio.repair.speech.model import DETECTOR, SpeechDetector
from gammabm.models.model import MAIN
from gammabm.runtime.compilation import SMALL_PRODUCTS, Tuning
from gammabm.runtime.random import Key
from gammabm.training import loop
from gammabm.training.objectives.base import Gradient, Objective, descend
from gammabm.training.plan import Plan, Progress, Stage, fixed
from packaged.restoration import perception, scenes, sounds

DENOISER_STEPS, DENOISER_RATE = 3000, 0.004
DETECTOR_STEPS, DETECTOR_RATE, DETECTOR_BATCH = 5000, 0.012, 16
WEIGHTS = {"loudness": 10, "lost": 2, "noise": 6, "ratio": 0.8, "disturbance": 1.5}
"""Of the terms of the denoiser's loss. They were chosen on other voices and noises than those of the benchmark."""
SMOOTHING = 0.005
"""The labels are kept this far from 0 and 1, which keeps the log odds of single frames moderate."""


@dataclass(frozen=True)
class SpeechDenoising(training.Denoising):
    """The usual loss, and a term that holds only for speech at 16 kHz."""

    def loss(self, denoiser: Denoiser, example: training.Example) -> Array:
        share, log_noise = denoiser_network.estimate(denoiser.params, example.mixture)
        kept = share * example.mixture
        terms = training.errors(example, kept, log_noise)
        terms["disturbance"] = perception.disturbance(kept, example.clean, example.mixture).mean()
        return sum(weight * terms[name] for name, weight in WEIGHTS.items())


@dataclass(frozen=True)
class Detection(Objective):
    """The cross-entropy of the frames of `Scenes`."""

    def optimiser(self, beta1: float, beta2: float) -> optax.GradientTransformation:
        return training.muon()

    def tuning(self, model: SpeechDetector, batch_size: int) -> Tuning:
        return SMALL_PRODUCTS

    def gradient(self, model: SpeechDetector, carry: Any, batch: Array, key: Key) -> Gradient:
        frames = batch.reshape(len(batch), scenes.N_FRAMES, -1)
        power, is_speech, counts = frames[..., :-2], frames[..., -2], frames[..., -1]
        target = is_speech.clip(SMOOTHING, 1 - SMOOTHING)

        def loss(trial: SpeechDetector) -> Array:
            logits = network.logits(trial.params, power, counts.sum(1))
            return optax.sigmoid_binary_cross_entropy(logits, target).mean(1, where=counts > 0).mean()

        return descend(loss, model)


def empty_plan(bundle: Bundle) -> Plan:
    model = bundle.main.model
    return Plan({MAIN: model.network}, (), model.config, model.mean_row()[None].astype(np.float32), n_rows=1)


def denoiser(bundle: Bundle, data: Path, samples: Path) -> Plan:
    speech = [sounds.mono(path) for path in find([data / "librispeech/train", data / "arctic/train"])]
    rng = np.random.default_rng(0)
    speech += sounds.varied(rng, speech)
    noises = [sounds.mono(path) for path in find(data / "noise-train")]
    noises += sounds.other_noises(rng, noises, [sounds.mono(path) for path in find(samples)])
    examples = Mixtures(find(speech, sounds.RATE), find(noises, sounds.RATE), bundle.main.front_end, 3, n_devices=1)
    start = replace(bundle.denoiser, n_steps=DENOISER_STEPS)
    plan = training.with_denoiser(empty_plan(bundle), start, examples)
    schedule = optax.cosine_decay_schedule(DENOISER_RATE, DENOISER_STEPS)
    stage = replace(plan.stages[0], objectives={DENOISER: SpeechDenoising(examples.n_bins)}, schedule=schedule)
    return replace(plan, stages=(stage,))


def detector(bundle: Bundle, clips: scenes.Library) -> Plan:
    stage = Stage(
        name="speech",
        objectives={DETECTOR: Detection()},
        n_steps=DETECTOR_STEPS,
        schedule=optax.cosine_decay_schedule(DETECTOR_RATE, DETECTOR_STEPS),
        source=fixed(scenes.Scenes(clips)),
        batch_size=DETECTOR_BATCH,
    )
    plan = empty_plan(bundle)
    start = SpeechDetector(jax.device_put(network.initialise(0)))
    return replace(plan, models={**plan.models, DETECTOR: start}, stages=(stage,))


def show(progress: Progress) -> None:
    print(f"step {progress.position}: loss {progress.history[-1]['loss']:.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[DENOISER, DETECTOR])
    parser.add_argument("start", type=Path, help="a restoration model, whose denoiser is trained further")
    parser.add_argument("output", type=Path)
    parser.add_argument("data", type=Path, help="the folder of corpora; see docs/results.md")
    parser.add_argument("--soundfont", type=Path, default=Path("/usr/share/sounds/sf2/FluidR3_GM.sf2"))
    parser.add_argument("--samples", type=Path, default=Path("/usr/share/sonic-pi/samples"))
    arguments = parser.parse_args()
    bundle = AudioModel.load(arguments.start).bundle
    if arguments.part == DENOISER:
        plan = denoiser(bundle, arguments.data, arguments.samples)
    else:
        plan = detector(bundle, scenes.library(arguments.data, arguments.soundfont, arguments.samples))
    trained = loop.run(loop.begin(plan), [show]).fetch(arguments.part)
    AudioModel(Bundle({**bundle.models, f"{MAIN}.{arguments.part}": trained})).save(arguments.output)
