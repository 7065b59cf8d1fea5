"""Files written by earlier releases, with the results that those releases got from them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import FIXTURES, SAMPLE, snr
from safetensors.numpy import load_file
from sklearn.datasets import load_wine

from gammabm import AudioModel, InputError, load
from gammabm.audio.files import read

FIRST, SECOND, THIRD = (FIXTURES / f"format-{version}" for version in (1, 2, 3))
EXPECTED = load_file(SECOND / "expected.safetensors")
WAVEFORM = read(SAMPLE[-1])[0][0, 16_000:17_600]
WINE = load_wine(as_frame=True).data[:3]
RUNS = {
    "plain": {"n_iter": 6},
    "generative": {"n_iter": 6, "recipe": "generative"},
    "finetuned": {"n_iter": 6, "finetune": True},
    "binary": {"n_iter": 11, "binary": True},
}


def audio_model(name):
    packaged = {"packaged": "speech", "packaged-generative": "generative"}
    return AudioModel.packaged(packaged[name]) if name in packaged else load(SECOND / f"{name}.safetensors")


def resumed(checkpoint, folder, **options):
    positions, copy = [], shutil.copy(checkpoint, folder)
    options |= {"checkpoint": copy, "resume": True, "on_progress": lambda task, done, _: positions.append(done)}
    return AudioModel.train(SAMPLE[2], n_components=8, n_fft=32, **options), positions[1]


@pytest.mark.parametrize(
    "path",
    [
        p
        for p in sorted([*FIRST.iterdir(), *SECOND.iterdir(), *THIRD.iterdir(), *(FIXTURES / "format-4").iterdir()])
        if "expected" not in p.name and p.suffix in (".safetensors", ".checkpoint")
    ],
    ids=lambda path: path.name,
)
def test_info_describes_every_file(path, run):
    assert json.loads(run("info", path, "--json").out)["bytes"] == path.stat().st_size


def test_a_model_and_codes_of_format_1():
    model, codes = load(FIRST / "model.safetensors"), load(FIRST / "codes.safetensors")
    expected = json.loads((FIRST / "expected.json").read_text())
    np.testing.assert_allclose(model.decode(codes), expected["decoded"], atol=1e-5)
    np.testing.assert_allclose(model.encode(expected["input"], 8000).codes, codes.codes, atol=1e-4)


@pytest.mark.parametrize("name", [*RUNS, "packaged", "packaged-generative"])
def test_audio_models_decode_and_make_their_codes_also_when_saved_again(name, tmp_path):
    audio_model(name).save(tmp_path / "again.safetensors")
    codes = load(SECOND / f"{name}-codes.safetensors")
    for model in audio_model(name), load(tmp_path / "again.safetensors"):
        assert snr(EXPECTED[f"{name}.decoded"], model.decode(codes)) > 80
        made = model.encode(WAVEFORM[: codes.header.length], 16_000, binary=codes.binary)
        assert np.abs(made.features() * 1.0 - codes.features()).mean() < (0.05 if codes.binary else 1e-4)


@pytest.mark.parametrize("name", ["generative", "packaged-generative"])
def test_generative_models_fill_a_band(name):
    assert snr(EXPECTED[f"{name}.restored"], audio_model(name).restore(WAVEFORM, 16_000, missing=(4000, 8000))[0]) > 60


def test_a_generative_model_keeps_its_calibration():
    timeline = audio_model("generative").score(WAVEFORM, 16_000).timeline
    # The score no longer looks at the highest bins, so it is close to the stored one and not equal.
    assert np.nanmedian(abs(timeline - EXPECTED["generative.timeline"])) < 0.25


@pytest.mark.parametrize("name", ["table", "table-log", "table-generative"])
def test_table_models(name):
    rbm = load(SECOND / f"{name}.safetensors")
    np.testing.assert_allclose(rbm.transform(WINE), EXPECTED[f"{name}.codes"], atol=1e-4)
    if name == "table":  # trained for codes, so it gives its density only when told that it is one
        assert not hasattr(rbm, "score_samples")
        rbm.model_ = replace(rbm.model_, config=replace(rbm.model_.config, density=True))
    np.testing.assert_allclose(rbm.score_samples(WINE), EXPECTED[f"{name}.density"], atol=1e-3)
    filled = rbm.impute(WINE.assign(hue=np.nan, ash=np.nan))
    np.testing.assert_allclose(filled, EXPECTED[f"{name}.filled"], rtol=0.02 if name == "table" else 1e-3)


def test_a_table_model_with_an_imputer():
    rbm, expected = load(SECOND / "table-imputer.safetensors"), json.loads((SECOND / "table-imputer.json").read_text())
    np.testing.assert_allclose(rbm.score_samples(expected["input"]), expected["log_density"], atol=1e-3)
    gaps = np.where(np.arange(12) % 3, expected["input"], np.nan)
    np.testing.assert_allclose(rbm.impute(gaps)[:, ::3], expected["filled"], rtol=1e-3)


def test_an_unrestricted_machine():
    np.testing.assert_allclose(
        load(SECOND / "machine.safetensors").energy(WINE.iloc[:, :4]), EXPECTED["machine.energy"]
    )


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.slow
def test_checkpoints_resume_to_the_model_of_their_release(name, tmp_path):
    model, start = resumed(SECOND / f"{name}.checkpoint", tmp_path, **RUNS[name])
    assert start == load(SECOND / f"{name}.checkpoint").step > 0
    assert snr(EXPECTED[f"{name}.resumed"], model.reconstruct(WAVEFORM, 16_000, binary=name == "binary")) > 30
    with pytest.raises(InputError, match="other data or settings"):
        resumed(SECOND / f"{name}.checkpoint", tmp_path, **RUNS[name], random_state=1)


def test_files_of_format_3():
    expected, codes = load_file(THIRD / "expected.safetensors"), load(THIRD / "plain-codes.safetensors")
    model, rbm = load(THIRD / "plain.safetensors"), load(THIRD / "table-whitened.safetensors")
    assert snr(expected["plain.decoded"], model.decode(codes)) > 80 and model.history == rbm.history_ == []
    np.testing.assert_allclose(rbm.score_samples(WINE.iloc[:, :4]), expected["table-whitened.density"], atol=1e-3)
    np.testing.assert_array_equal(codes.times(), model.encode(WAVEFORM[:400], 16_000).times())
    with pytest.raises(InputError, match="encode them again"):
        replace(codes, phase=None).times()
    np.testing.assert_array_equal(replace(codes, phase=None).times(32 / 16_000), codes.times())


@pytest.mark.parametrize("name", ["plain", "finetuned"])
def test_checkpoints_of_format_3_resume(name, tmp_path):
    model, start = resumed(THIRD / f"{name}.checkpoint", tmp_path, **RUNS[name])
    assert start == load(THIRD / f"{name}.checkpoint").step < model.history[0]["step"]
    finished = load(THIRD / f"{name}.safetensors")
    assert snr(finished.reconstruct(WAVEFORM, 16_000), model.reconstruct(WAVEFORM, 16_000)) > 30


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    model, start = resumed(FIRST / "plain.checkpoint", tmp_path, n_iter=6)
    assert (
        start == 512
        and snr(WAVEFORM, model.reconstruct(WAVEFORM, 16_000)) > snr(WAVEFORM, EXPECTED["plain.resumed"]) - 3
    )
