"""Stacks of RBMs on sound."""

import json

import numpy as np
import pytest
from conftest import SAMPLE, snr

from gammabm import AudioModel, InputError, load
from gammabm.inference import binary_codes
from gammabm.storage import resuming
from gammabm.storage.entries import fingerprint

pytestmark = pytest.mark.slow

OPTIONS = {"n_components": (48, 24, 12), "n_iter": 8}


@pytest.fixture(scope="module")
def greedy():
    return AudioModel.train(SAMPLE[:2], **OPTIONS)


@pytest.fixture(scope="module")
def tuned(greedy):
    return AudioModel.train(SAMPLE[:2], init=greedy, finetune=True)


def quality(model, speech, **options):
    return snr(speech, model.decode(model.encode(speech, 16_000, **options)))


def test_fine_tuning_improves_the_codes(greedy, tuned, speech):
    assert quality(tuned, speech) > quality(greedy, speech) + 3
    stages = list(dict.fromkeys(record["stage"] for record in tuned.history))
    assert stages == ["main", "main layer 2", "main layer 3", "finetune"]
    with pytest.raises(InputError, match="fine-tuned"):
        tuned.encode(speech, 16_000, binary=True)


def test_the_codes_of_each_layer_decode(greedy, tuned, speech):
    assert [greedy.encode(speech, 16_000, layer=n).features().shape[-1] for n in (1, 2, 3)] == [48, 24, 12]
    assert quality(greedy, speech, layer=1) > quality(greedy, speech)
    assert quality(tuned, speech, layer=1) == pytest.approx(quality(tuned, speech), abs=0.01)


def test_the_commands_take_a_stack(greedy, run, wav, tmp_path):
    path, codes = tmp_path / "deep.safetensors", tmp_path / "codes.safetensors"
    greedy.save(path)
    assert json.loads(run("info", path, "--json").out)["n_components"] == [48, 24, 12]
    run("encode", wav, "-o", codes, "-m", path, "--layer", 2)
    assert load(codes).features().shape[-1] == 24
    run("decode", codes, "-o", tmp_path / "decoded.wav", "-m", path)
    run("inspect", path, "-o", tmp_path / "inside")
    (page,) = (tmp_path / "inside").glob("*.html")
    assert "Layer 3: weights W" in page.read_text()
    assert "400,100,16" in run("train", wav, "-o", tmp_path / "x.safetensors", "--hidden", "4;2", status=2).err
    for other in ["--recipe", "monitor"], ["--kind", "ae"]:
        assert "stack" in run("train", wav, "-o", tmp_path / "x.safetensors", "--hidden", "4,2", *other, status=1).err


def test_a_run_resumes_in_an_upper_layer(greedy, tmp_path, monkeypatch):
    def interrupt(record):
        if record["stage"] == "main layer 2":
            raise KeyboardInterrupt

    monkeypatch.setattr(resuming, "INTERVAL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        AudioModel.train(SAMPLE[:2], checkpoint=tmp_path / "run", on_record=interrupt, **OPTIONS)
    resumed = AudioModel.train(SAMPLE[:2], checkpoint=tmp_path / "run", resume=True, **OPTIONS)
    assert fingerprint(resumed.model) == fingerprint(greedy.model)


def test_binary_codes_are_trained_for_and_searched(greedy, speech, tmp_path):
    AudioModel.train(SAMPLE[:2], init=greedy, binary=True).save(tmp_path / "bits.safetensors")
    binary = load(tmp_path / "bits.safetensors")
    assert quality(binary, speech, binary=True) > quality(greedy, speech, binary=True) + 1
    (x,), importance = binary.frames(speech, 16_000), binary.front_end.importance()
    searched, rounded = (
        binary_codes.compressed_error(x, binary_codes.decode(binary.model, bits), importance)
        for bits in (binary_codes.encoder(binary.model, weights)(x) for weights in (importance, None))
    )
    assert (searched <= rounded * 1.001).all() and searched.mean() < 0.98 * rounded.mean()


def test_a_generative_stack_grows_from_one_layer_and_scores_and_samples(speech):
    single = AudioModel.train(SAMPLE[:2], recipe="generative", n_components=16, n_iter=8)
    deep = AudioModel.train(SAMPLE[:2], init=single, n_components=(16, 12))
    assert deep.bundle.temporal.model.architecture.widths == (16, 12)
    assert abs(deep.score_samples(speech, 16_000).mean() - single.score_samples(speech, 16_000).mean()) < 15
    assert deep.score(np.sin(np.arange(16_000)), 16_000).score > deep.score(speech, 16_000).score
    assert 0.005 < deep.sample(1, random_state=0).std() < 0.2
