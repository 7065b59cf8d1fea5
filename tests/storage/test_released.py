"""Files and pickles of version 0.3.0, and pickles of 0.2.0, give the results that their own release got from them."""

import pickle
import shutil
import subprocess
import sys
from functools import cache

import jax
import joblib
import numpy as np
import pytest
import released
from conftest import FIXTURES, snr
from safetensors.numpy import load_file

from gammabm import AudioModel, load
from gammabm.storage.entries import fingerprint

FOURTH = FIXTURES / "format-4"
SOUNDS = "rebuilt", "denoised", "filled", "decoded"
TABLES = [path.stem for path in sorted(FOURTH.glob("table-*"))]


@cache
def expected_results(version):
    name = {3: "expected-pickles", 4: "expected"}[version]
    return load_file(FIXTURES / f"format-{version}/{name}.safetensors")


def check(name, found, version=4):
    expected = {key.split("/")[1]: a for key, a in expected_results(version).items() if key.startswith(f"{name}/")}
    assert found.keys() == expected.keys()
    for key, wanted in expected.items():
        if key == "denoised":  # the same denoiser, but its gains are combined a little differently
            assert snr(wanted, found[key]) > 20
        elif key in SOUNDS and wanted.ndim == 1:
            assert snr(wanted, found[key]) > 60, key
        elif key == "draws":  # they are other random numbers, in the same cells
            np.testing.assert_array_equal(found[key] == released.ROWS.to_numpy(), wanted == released.ROWS.to_numpy())
        elif key in ("estimate", "filled", "interval"):  # the same posterior, from another sampler
            _, low, high = expected["interval"]
            allowed = (0.35 if key == "interval" else 0.15) * (high - low)
            assert (np.abs(np.array(found[key]) - wanted) <= allowed + 1e-6).all(), key
        elif key in ("density", "decision", "codes", "continued"):
            is_complete = released.ROWS.notna().all(axis=1) & (released.ROWS.ash > 0) & (released.ROWS.malic_acid > 1.3)
            np.testing.assert_allclose(found[key], wanted, atol=0.3 if wanted.ndim == 1 else 0.1, err_msg=key)
            if key != "continued":
                np.testing.assert_allclose(found[key][is_complete], wanted[is_complete], 2e-3, 2e-3, err_msg=key)
        else:  # another processor may round a few Monte Carlo decisions the other way
            assert np.isclose(found[key], wanted, rtol=2e-3, atol=2e-3, equal_nan=True).mean() > 0.9, key


def saved_again(loaded, folder):
    loaded.save(folder / "again.safetensors")
    return load(folder / "again.safetensors")


@pytest.mark.parametrize("name", [TABLES[0], *(pytest.param(name, marks=pytest.mark.slow) for name in TABLES[1:])])
@pytest.mark.slow
def test_table_models(name, tmp_path):
    rbm = load(FOURTH / f"{name}.safetensors")
    for model in rbm, saved_again(rbm, tmp_path):
        check(name, released.table_results(model))


@pytest.mark.parametrize("name", released.RUNS)
def test_audio_models(name, tmp_path):
    model = load(FOURTH / f"{name}.safetensors")
    again = saved_again(model, tmp_path)
    for found in model, again:
        check(name, released.audio_results(found))
    assert fingerprint(again.model) == fingerprint(model.model) and again.history == model.history != []


def test_the_packaged_restoration_model_is_whole_after_saving_and_pickling(tmp_path):
    model = AudioModel.packaged("restoration")
    results = released.audio_results(model)
    for again in saved_again(model, tmp_path), pickle.loads(pickle.dumps(model)):
        assert again.bundle.models.keys() == model.bundle.models.keys()
        np.testing.assert_equal(released.audio_results(again), results)
    # Its RBMs are those of the release, and its denoiser and its temporal model are newer.
    newer = {key: expected_results(4)[f"packaged-restoration/{key}"] for key in ("denoised", "snr_db", "timeline")}
    check("packaged-restoration", results | newer)


@pytest.mark.parametrize("name", released.PACKAGED_CODES)
def test_codes_of_every_packaged_model(name, tmp_path):
    codes = load(FOURTH / f"packaged-{name}-codes.safetensors")
    models = [AudioModel.packaged_with(codes.header.model), saved_again(AudioModel.packaged(name), tmp_path)]
    if name.startswith("phase-free"):  # each of the two decodes the other's codes
        other = "phase-free" if codes.binary else "phase-free-binary"
        models.append(saved_again(AudioModel.packaged(other), tmp_path))
    for model in models:
        check(f"packaged-{name}-codes", {"decoded": model.decode(codes)})


@pytest.mark.parametrize(
    "name", ["generative", *(pytest.param(n, marks=pytest.mark.slow) for n in ("generative-binary", "restoration"))]
)
def test_checkpoints_resume_to_the_models_of_their_release(name, tmp_path):
    checkpoint = shutil.copy(FOURTH / f"{name}.checkpoint", tmp_path)
    stored, finished, records = load(checkpoint), load(FOURTH / f"{name}.safetensors"), []
    options = released.RUNS[name] | {"checkpoint": checkpoint, "resume": True, "on_record": records.append}
    resumed = AudioModel.train(released.RECORDING, **options)
    assert records[0]["step"] > stored.step and resumed.history[0] == finished.history[0]
    arrays = [
        jax.tree.leaves((model.model.network, model.bundle.filler, model.bundle.denoiser))
        for model in (finished, resumed)
    ]
    for wanted, found in zip(*arrays, strict=True):
        assert np.linalg.norm(found - wanted) <= 0.02 * np.linalg.norm(wanted)


@pytest.mark.slow
@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize("name", ["imputer", "detector", "online", "online-unwhitened", "audio"])
def test_pickles_open_and_can_be_pickled_again(name, version):
    loaded = pickle.loads((FIXTURES / f"format-{version}/{name}.pickle").read_bytes())
    for found in pickle.loads(pickle.dumps(loaded)), loaded:
        check(f"{name}.pickle", released.pickle_results(found), version)


def test_joblib_files_open():
    for version in 3, 4:
        imputer = joblib.load(FIXTURES / f"format-{version}/imputer.joblib")
        assert imputer.detection_limits == released.LIMITS and imputer.n_iter_ == 20 and imputer.history_
        assert list(imputer.feature_names_in_) == list(released.TABLE)


def test_a_pickle_opens_before_anything_has_imported_the_package():
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).offset_)"
    done = subprocess.run([sys.executable, "-c", program, FOURTH / "detector.pickle"], capture_output=True, text=True)
    assert np.isfinite(float(done.stdout)), done.stderr
