import csv
import io
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import SAMPLE, snr, write_wav

from gammabm import AudioModel, load
from gammabm.audio import files
from gammabm.audio.evaluation import metrics
from gammabm.audio.io.sound import resample

SMALL = ("--hidden", 96, "--epochs", 10)


def test_train_gives_the_model_of_the_python_api(run, model_path, tmp_path):
    outcome = run("train", *SAMPLE[:3], "-o", tmp_path / "new/m.safetensors", *SMALL)
    assert (tmp_path / "new/m.safetensors").read_bytes() == model_path.read_bytes()
    assert "are not silent" in outcome.err and len(list((tmp_path / "new").iterdir())) == 1
    facts = json.loads(run("info", model_path, "--json").out)
    assert (facts["kind"], facts["n_components"], facts["sample_rate"]) == ("gamma", 96, 16_000)


def test_config_reaches_model_training_and_front_end_options(run, wav, tmp_path):
    config = tmp_path / "options.toml"
    config.write_text(
        '\ufeffbiases = "bc"\r\nbatch_size = 7\r\nn_fft = 255\r\nn_mels = 20\r\ncontext = 1\r\nn_iter = 9'
    )
    run("train", wav, "-o", tmp_path / "m.safetensors", "--config", config, "--hidden", 8, "--epochs", 1)
    model = load(tmp_path / "m.safetensors")
    assert (model.model.architecture.biases, model.model.config.batch_size, model.model.config.n_iter) == ("bc", 7, 1)
    assert model.model.n_columns == 60 and model.reconstruct(np.ones(99), 16_000).shape == (99,)


def test_a_failed_run_saves_nothing(run, wav, tmp_path):
    (tmp_path / "c.toml").write_text("learning_rate = 1000")
    outcome = run("train", wav, "-o", tmp_path / "out/m.safetensors", "--config", tmp_path / "c.toml", *SMALL, status=1)
    assert "lower learning_rate" in outcome.err and not (tmp_path / "out").exists()


def test_a_batch_goes_on_past_a_bad_file_and_keeps_the_tree(run, model_path, speech, tmp_path):
    write_wav(tmp_path / "in/z/wide.WAV", resample(np.stack([speech, speech / 2]), 16_000, 44_100), 44_100)
    (tmp_path / "in/bad.flac").write_text("no")
    outcome = run("reconstruct", tmp_path / "in", "-o", tmp_path / "out", "-m", model_path, status=1)
    samples, rate = files.read(tmp_path / "out/z/wide.wav")
    assert (samples.shape, rate) == ((2, 88_200), 44_100) and snr(samples[0], 2 * samples[1]) > 60
    assert [path.name for path in (tmp_path / "out").rglob("[!.]*.*")] == ["wide.wav"]
    assert outcome.err.count("bad.flac") == outcome.err.count("passed through untouched") == 1


def test_inputs_with_the_same_name_each_get_an_output(run, speech, tmp_path):
    names = {"a/x.flac": "x.flac.wav", "a/x.wav": "x.wav", "b/X.wav": "X-2.wav"}
    for length, name in enumerate(names, 1):
        write_wav(tmp_path / name, speech[:length])
    run("reconstruct", tmp_path / "a", tmp_path / "b", "-o", tmp_path / "out")
    assert [files.read(tmp_path / "out" / name)[0].size for name in names.values()] == [1, 2, 3]


def test_nothing_is_overwritten_by_accident(run, wav, model_path, tmp_path):
    before, other = wav.read_bytes(), tmp_path / "other.wav"
    other.write_text("precious")
    (tmp_path / "link.wav").symlink_to(wav)
    assert "--force" in run("reconstruct", wav, "-o", other, "-m", model_path, status=1).err
    for target in wav, tmp_path / "link.wav", tmp_path:
        assert "never overwritten" in run("reconstruct", wav, "-o", target, "-m", model_path, "--force", status=1).err
    inner = write_wav(tmp_path / "inner/speech.wav", np.ones(9))  # an input, and the place of another's output
    assert "never overwritten" in run("reconstruct", tmp_path, "-o", inner.parent, "--force", status=1).err
    assert "never overwritten" in run("train", wav, "-o", wav, "--force", status=1).err
    assert "never overwritten" in run("encode", wav, "-o", model_path, "-m", model_path, "--force", status=1).err
    assert wav.read_bytes() == before and other.read_text() == "precious"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("train {wav} -o {wav}/m.safetensors", "cannot write here"),
        ("train {folder}/silent.wav -o {folder}/out", "only silence"),
        ("train {folder}/silent.wav {folder}/8k.wav -o {folder}/out", "mixed rates"),
        ("train {wav} -o {folder}/out --hidden 9999999", "n_components=9999999"),
        ("train {wav} -o {folder}/out --hop-length 999", "hop_length=999"),
        ("train {wav} -o {folder}/out --config {wav}", "TOML"),
        ("train {wav} -o {folder}/out --hosts 2", "--coordinator"),
        ("reconstruct {wav} -o {folder}/out.mp3", "must end in .wav"),
        ("encode {wav} -o {folder}/out -m {model} --no-phase", "--recipe phase-free"),
        ("reconstruct {wav} -o {folder}/out -m {wav}", "not a gammabm file"),
        ("decode {model} -o {folder}/out.wav", "this is a model file"),
        ("evaluate {folder}/none.wav", "none.wav: no such file"),
        ("restore {wav} -o {folder}/out --missing 4k-8k", "not a band"),
        ("restore {wav} -o {folder}/out --missing 0-8000", "nothing to restore it from"),
        ("score {wav} -m {model}", "--recipe generative"),
        ("score {folder}/silent.wav", "silent.wav: it holds only silence"),
        ("sample -o {folder}/out --seconds 1e9", "at most"),
        ("reproduce --train {wav} --test {wav} -o {folder}/out --only 99", "there is no '99'"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, arguments, cause, wav, model_path, tmp_path):
    write_wav(tmp_path / "silent.wav", np.zeros(9000))
    write_wav(tmp_path / "8k.wav", np.ones(9000), 8000)
    outcome = run(*arguments.format(wav=wav, folder=tmp_path, model=model_path).split(), status=1)
    assert cause in outcome.err and outcome.err.count("\n") == 1 and not outcome.out
    assert not list(tmp_path.glob("out*"))


def test_evaluate_reports_and_keeps_names_as_text(run, wav, model_path, tmp_path):
    odd = wav.rename(tmp_path / "<img src=x onerror=alert(1)>.wav")
    result = json.loads(run("evaluate", odd, "-m", model_path, "--json", "--report", tmp_path / "r").out)
    page = (tmp_path / "r/report.html").read_text()
    assert result["mean"]["stoi"] == result["files"][0]["stoi"] > 0.9 and result["mean"]["negative"] == 0
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert page.count("data:audio/wav") == 2 and page.count("data:image") == 1


def test_evaluate_without_pesq_says_how_to_get_it(run, wav, model_path, monkeypatch):
    monkeypatch.setattr(metrics, "has_pesq", lambda: False)
    outcome = run("evaluate", wav, "-m", model_path)
    assert "STOI" in outcome.out and "PESQ" not in outcome.out and "[pesq]" in outcome.err


def test_encode_info_and_decode_a_folder(run, speech, tmp_path):
    write_wav(tmp_path / "in/a/b.wav", speech)
    run("encode", tmp_path / "in", "-o", tmp_path / "codes", "--binary")
    run("decode", tmp_path / "codes", "-o", tmp_path / "out")
    assert snr(speech, files.read(tmp_path / "out/a/b.wav")[0][0]) > 18
    facts = json.loads(run("info", tmp_path / "codes/a/b.safetensors", "--json").out)
    assert facts["bits_per_second"] == (tmp_path / "codes/a/b.safetensors").stat().st_size * 8 / 2
    assert facts["bits_per_second_codes"] == facts["n_components"] * facts["frames"] / 2


def test_score_as_csv_keeps_names_as_text(run, wav, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(wav, "=1+1,x.wav")
    rows = list(csv.reader(io.StringIO(run("score", ".", "--csv", "--plot", "plots").out)))
    assert [row[0] for row in rows] == ["file", "./=1+1,x.wav", "speech.wav"]
    assert float(rows[1][1]) == AudioModel.packaged("generative").score_file(wav).score
    assert (tmp_path / "plots/speech.png").read_bytes().startswith(b"\x89PNG")


def test_restore_and_sample_write_their_files(run, speech, tmp_path):
    run("restore", write_wav(tmp_path / "a.wav", speech[::2], 8000), "-o", tmp_path / "b.wav", "--missing", "3400-8000")
    assert files.read(tmp_path / "b.wav")[0].shape == (1, len(speech))
    run("sample", "-o", tmp_path / "dream", "--seconds", 0.5)
    assert files.read(tmp_path / "dream/sample.wav")[0].shape == (1, 8000)
    assert (tmp_path / "dream/sample.png").exists()


@pytest.mark.slow
def test_demo(run, tmp_path):
    table = run("demo", "-o", tmp_path).out.splitlines()
    assert "ru_0012" in table[-2] and float(table[-1].split()[-4]) > 0.99  # STOI
    assert {path.name for path in tmp_path.iterdir()} == {
        "model.safetensors",
        "reconstruction.wav",
        "report.html",
        "damaged.wav",
        "repaired.wav",
        "repair",
    }
    clean, damaged, repaired = (
        files.read(p)[0] for p in (SAMPLE[-1], tmp_path / "damaged.wav", tmp_path / "repaired.wav")
    )
    assert snr(clean, repaired) > snr(clean, damaged) + 4


@pytest.mark.parametrize(
    "commands, heavy",
    [
        ([["--help"], ["--version"], ["train", "--help"]], {"jax", "numpy", "av"}),
        (
            [["reconstruct", "speech.wav", "-o", "r"], ["encode", "speech.wav", "-o", "c"], ["decode", "c", "-o", "d"]],
            {"sklearn", "scipy.signal", "matplotlib", "optax", "joblib"},
        ),
    ],
)
def test_commands_load_no_heavy_library_that_they_do_not_use(commands, heavy, wav):
    program = (
        "import sys; from gammabm.cli.app import app\n"
        f"for arguments in {commands}: assert not app(arguments, standalone_mode=False)\n"
        f"assert not {heavy} & set(sys.modules), {heavy} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=wav.parent).returncode == 0
