"""The history of training, validation, and the ways to start a run."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import SAMPLE, write_wav
from sklearn.datasets import load_wine

from gammabm import AudioModel, BoltzmannMachine, GammaRBM, InputError, load
from gammabm.audio.files import read
from gammabm.audio.training.validation import log_spectral_error
from gammabm.storage import resuming
from gammabm.storage.entries import fingerprint
from gammabm.training import history

TINY = {"n_components": 8, "n_fft": 32}
WINE = load_wine().data


@pytest.fixture(scope="module")
def tiny():
    return AudioModel.train(SAMPLE[2], n_iter=6, **TINY)


def test_the_log_spectral_error_is_in_decibels():
    rows = np.ones((2, 4))
    assert log_spectral_error(rows, rows * [[10], [1]]) == pytest.approx(10)
    assert log_spectral_error(rows, rows * [10, 1, 1, 1]) == pytest.approx(10)


def test_validation_adds_figures_and_leaves_the_weights(tiny, run, tmp_path):
    job = "train", SAMPLE[2], "--hidden", 8, "--n-fft", 32, "--epochs", 6, "-o", tmp_path / "m.safetensors"
    shown = run(*job, "--validation", SAMPLE[5], "--validation", SAMPLE[4]).err
    validated = load(tmp_path / "m.safetensors")
    assert fingerprint(validated.model) == fingerprint(tiny.model)
    for plain, record in zip(tiny.history, validated.history, strict=True):
        assert plain.items() < record.items() and 1 < record["train_error_db"] < 10
    assert record["step"] == tiny.model.n_steps and f"{record['validation_error_db']:.2f} dB held out" in shown
    assert "both for training and for validation" in run(*job, "--force", "--validation", SAMPLE[2], status=1).err
    silent = write_wav(tmp_path / "silent.wav", np.zeros(900))
    assert "validation: the recordings hold only" in run(*job, "--force", "--validation", silent, status=1).err
    assert "never overwritten" in run(*job[:-1], silent, "--force", "--validation", silent, status=1).err


def test_validation_shows_overfitting(speech):
    options = {"sr": 16_000, "validation": speech[8000:], "n_components": 96}
    few = AudioModel.train(speech[4000:6000], n_iter=1000, **options).history[-1]
    many = AudioModel.train(SAMPLE[:3], n_iter=10, **options).history[-1]
    assert few["train_error_db"] < many["train_error_db"]
    assert few["validation_error_db"] > many["validation_error_db"] + 2


@pytest.mark.parametrize("stage", [pytest.param("main", marks=pytest.mark.slow), "finetune"])
def test_a_resumed_run_has_the_whole_history(stage, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "INTERVAL_SECONDS", 0)
    live, kept = tmp_path / "live", tmp_path / "kept"

    def keep_first(record):
        if record["stage"] == stage and not kept.exists():
            shutil.copy(live, kept)

    options = {"n_iter": 6, "finetune": True, "validation": SAMPLE[5], "init": tiny}
    whole = AudioModel.train(SAMPLE[2], checkpoint=live, on_record=keep_first, **options)
    assert load(kept).snapshot.main.header["history"][-1]["stage"] == stage
    with pytest.raises(InputError, match="other data or settings"):
        AudioModel.train(SAMPLE[2], checkpoint=kept, resume=True, **options | TINY | {"init": None})
    resumed = AudioModel.train(SAMPLE[2], checkpoint=kept, resume=True, **options)
    assert resumed.history == whole.history and fingerprint(resumed.model) == fingerprint(whole.model)


def test_training_goes_on_from_a_finished_model(tiny, run, tmp_path):
    tiny.save(first := tmp_path / "first.safetensors")
    job = "train", SAMPLE[5], "--init", first, "-o"
    run(*job, tmp_path / "second.safetensors", "--epochs", 1)
    second = load(tmp_path / "second.safetensors")
    assert second.front_end == tiny.front_end and second.history[:-1] == tiny.history
    assert second.history[-1]["step"] == second.model.n_steps > tiny.model.n_steps
    assert second.history[-1]["learning_rate"] == pytest.approx(0.05, rel=0.05)  # the mean of a whole cosine
    assert "which has n_components=8" in run(*job, tmp_path / "third", "--hidden", 9, status=1).err
    assert "never overwritten" in run(*job, first, "--force", status=1).err


@pytest.mark.parametrize("finetune", [False, True])
def test_a_run_starts_from_the_weights_and_scale_of_its_initial_model(finetune, speech):
    first = AudioModel.train(SAMPLE[2], n_iter=1, finetune=finetune, **TINY)
    second = AudioModel.train(SAMPLE[5], init=first, learning_rate=1e-9)
    np.testing.assert_allclose(second.reconstruct(speech, 16_000), first.reconstruct(speech, 16_000), atol=1e-4)


def test_waveforms_train_as_their_files_do(tiny):
    waveform, sr = read(SAMPLE[2])
    for given, rate in (waveform, sr), ((waveform[0], sr), None), (iter([waveform[0].tolist()]), sr):
        assert fingerprint(AudioModel.train(given, sr=rate, n_iter=6, **TINY).model) == fingerprint(tiny.model)
    mixed = AudioModel.train(((waveform, sr), SAMPLE[2], (waveform, sr)), n_iter=1, **TINY)
    assert mixed.model.n_rows == 3 * tiny.model.n_rows
    for given, cause in (waveform, "needs its sample rate"), ([(waveform, sr), (waveform, 8000)], "mixed rates"):
        with pytest.raises(InputError, match=cause):
            AudioModel.train(given)


def test_estimators_keep_their_history_in_files_and_bound_it(tmp_path):
    for estimator in BoltzmannMachine(threshold=3, n_iter=5), GammaRBM(16, n_iter=2):
        estimator.fit(WINE).save(tmp_path / "model.safetensors")
        again = load(tmp_path / "model.safetensors")
        assert again.history_ == estimator.history_ != [] and again.n_iter_ == estimator.n_iter
    assert [record["step"] for record in again.partial_fit(WINE).history_] == [4, 6]
    records = ()
    for step in range(1, 5001):
        records = history.extended(records, {"step": step, "stage": "main", "loss": 1.0, "wild": float("inf")})
    steps = [record["step"] for record in records]
    assert len(steps) <= history.MAX_RECORDS and np.diff([0, *steps, 5000]).max() < 60 and steps[-1] == 5000
    again.model_ = replace(again.model_, history=records)
    again.save(tmp_path / "model.safetensors")
    assert load(tmp_path / "model.safetensors").history_ == list(records)
