"""What stored objects are asked, so that a later release can be held to the answers of the one that wrote them.

Run as a program under version 0.3.0, it wrote the fixtures of format 4: python released.py FOLDER
"""

import pickle
import shutil
import sys
from pathlib import Path

import joblib
import numpy as np
from safetensors.numpy import save_file
from sklearn.datasets import load_wine

from gammabm import AudioModel, GammaRBM, GaussianRBM, RBMImputer, RBMOutlierDetector
from gammabm.audio.files import read
from gammabm.audio.model import DATA

RATE = 16_000
RECORDING = DATA / "sample/ru_0003.flac"
SPEECH = read(DATA / "sample/ru_0012.flac")[0][0, 16_000:20_000]
NOISY = SPEECH + np.random.default_rng(0).normal(0, 0.03, len(SPEECH)).astype(np.float32)
LIMITS = {"malic_acid": 1.3}

TINY = {"n_components": 8, "n_fft": 32, "n_iter": 6}
RUNS = {
    "generative": TINY | {"recipe": "generative"},
    "generative-binary": TINY | {"recipe": "generative", "binary": True, "n_iter": 11},
    "restoration": {"recipe": "restoration", "n_components": 8, "n_fft": 256, "n_iter": 2, "noise_steps": 20},
}
PACKAGED_CODES = {
    "speech": {},
    "generative": {},
    "restoration": {},
    "phase-free": {"phase": False},
    "phase-free-binary": {"phase": False, "binary": True},
}


def laboratory_table():
    """Four columns of the wine data, with zeros in one, values below a limit in another, and gaps in all."""
    table = load_wine(as_frame=True).data.iloc[:, :4]
    table = table.assign(ash=(table.ash - 2.2).clip(lower=0))
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1)


TABLE = laboratory_table()
ROWS = TABLE[:12]


def table_results(rbm):
    filled, low, high = rbm.impute(ROWS, interval=0.9)
    return {
        "codes": rbm.transform(ROWS),
        "density": rbm.score_samples(ROWS),
        "estimate": rbm.impute(ROWS),
        "interval": np.array([filled, low, high]),
        "draws": rbm.sample_missing(ROWS, 2, random_state=0),
        "samples": rbm.sample(5, random_state=0),
        "components": rbm.components_,
    }


def pickle_results(loaded):
    if isinstance(loaded, AudioModel):
        return audio_results(loaded)
    if isinstance(loaded, RBMImputer):
        return {"filled": loaded.transform(ROWS)} | table_results(loaded.rbm_)
    if isinstance(loaded, RBMOutlierDetector):
        return {"decision": loaded.decision_function(ROWS.assign(alcohol=ROWS.alcohol - 13))}
    before = loaded.transform(ROWS)
    return {"codes": before, "continued": loaded.partial_fit(TABLE).transform(ROWS)}


def audio_results(model):
    found = {"rebuilt": model.reconstruct(SPEECH, RATE)}
    score = model.score(NOISY, RATE)
    if np.isfinite(score.snr_db):
        found["denoised"] = model.restore(NOISY, RATE, noise=(NOISY - SPEECH)[::-1])[0]
        found["snr_db"] = np.array([score.snr_db])
    if np.isfinite(score.score):
        found["filled"] = model.restore(SPEECH, RATE, missing=(4000, 8000))[0]
        found["timeline"] = score.timeline
    return found


def pickled_objects():
    return {
        "imputer": RBMImputer(3, detection_limits=LIMITS, n_iter=20).fit(TABLE),
        "detector": RBMOutlierDetector(3, n_iter=20).fit(TABLE.assign(alcohol=TABLE.alcohol - 13)),
        "online": GammaRBM(6, recipe="generative", imputer=True).partial_fit(TABLE),
        "online-unwhitened": GammaRBM(6, persistent=True).partial_fit(TABLE),
        "audio": AudioModel.train(RECORDING, **RUNS["generative"]),
    }


def write_pickles(folder):
    expected = {}
    for name, fitted in pickled_objects().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(fitted))
        if name == "imputer":
            joblib.dump(fitted, folder / "imputer.joblib")
        expected[f"{name}.pickle"] = pickle_results(fitted)
    return expected


def write_tables(folder):
    models = {
        "table-whitened": GammaRBM(3, recipe="generative", detection_limits=LIMITS),
        "table-whitened-gaussian": GaussianRBM(3, recipe="generative", n_iter=20),
        "table-whitened-imputer": GammaRBM(6, recipe="generative", imputer=True, n_iter=20),
        "table-imputer": GammaRBM(40, recipe="generative", whiten=False, imputer=True, n_iter=300),
        "table-limits": GammaRBM(6, density=True, detection_limits=LIMITS, n_iter=300),
    }
    for name, rbm in models.items():
        rbm.fit(TABLE).save(folder / f"{name}.safetensors")
    return {name: table_results(rbm) for name, rbm in models.items()}


def write_audio(folder):
    from gammabm.storage import checkpoints

    checkpoints.INTERVAL_SECONDS = 0
    expected = {}
    for name, options in RUNS.items():
        stage = {"generative": "main", "generative-binary": "binary", "restoration": "noise"}[name]
        live, kept = folder / "live", folder / f"{name}.checkpoint"

        def keep_first(record, stage=stage, live=live, kept=kept):
            if record["stage"] == stage and not kept.exists():
                shutil.copy(live, kept)

        model = AudioModel.train(RECORDING, checkpoint=live, on_record=keep_first, **options)
        model.save(folder / f"{name}.safetensors")
        live.unlink()
        expected[name] = audio_results(model)
    for name, options in PACKAGED_CODES.items():
        model = AudioModel.packaged(name)
        codes = model.encode(SPEECH[:400], RATE, **options)
        codes.save(folder / f"packaged-{name}-codes.safetensors")
        expected[f"packaged-{name}-codes"] = {"decoded": model.decode(codes)}
    expected["packaged-restoration"] = audio_results(AudioModel.packaged("restoration"))
    return expected


if __name__ == "__main__":
    target = Path(sys.argv[1])
    groups = write_pickles(target) | write_tables(target) | write_audio(target)
    flat = {f"{name}/{key}": np.ascontiguousarray(a) for name, group in groups.items() for key, a in group.items()}
    save_file(flat, target / "expected.safetensors")
