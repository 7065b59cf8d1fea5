"""Trains the temporal model of the packaged generative model, and leaves its RBM of single frames as it is."""

import argparse
from pathlib import Path

from gammabm import AudioModel
from gammabm.audio.bundle import Bundle
from gammabm.audio.io.recordings import find
from gammabm.audio.temporal import TEMPORAL
from gammabm.audio.training import corpus
from gammabm.audio.training.temporal import TemporalTraining
from gammabm.errors import stop
from gammabm.models.model import MAIN
from gammabm.recipes import resolve
from gammabm.training import loop
from gammabm.training.data import Data
from gammabm.training.plan import Plan

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=Path, help="a generative model")
    parser.add_argument("output", type=Path)
    parser.add_argument("data", type=Path, help="the folder of corpora; see docs/results.md")
    arguments = parser.parse_args()
    bundle = AudioModel.load(arguments.start).bundle
    main = bundle.main
    settings = resolve({"recipe": "generative"}, main.front_end.n_columns)
    past, config = settings.companions.past, settings.training
    with corpus.prepared(find(arguments.data / "librispeech/train"), main.front_end, stop, past=past) as windows:
        data = Data(windows.rows, settings.architecture, config.random_state)
        training = TemporalTraining.begin(data, past, config, None, lambda *_: None)
        frames = data.sample[:, -main.front_end.n_columns :]
        plan = training.added_to(Plan({MAIN: main.model.network}, (), config, frames, data.n_rows))
        temporal = training.finished(loop.run(loop.begin(plan)), main)
    AudioModel(Bundle({**bundle.models, f"{MAIN}.{TEMPORAL}": temporal})).save(arguments.output)
