"""What `reproduce` keeps, replaces and refuses. Simple filters stand in for training; the ratings are made up."""

import json
import shutil

import numpy as np
import pytest
from conftest import write_wav

from gammabm.audio import files
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Trial
from gammabm.paper import baselines
from gammabm.paper.lab import RATE, Lab


@pytest.fixture
def reproduce(run, speech, tmp_path, monkeypatch):
    def result(lab, spec, on_progress):
        return {"files": {"stoi": [0.9] * len(lab.splits["main"].test)}, "epochs": 100}

    def trials(lab, spec, limit):
        for path in lab.splits["main"].test[:limit]:
            samples = files.read(path)[0]
            yield Trial(str(path), samples, samples + 0.02 * len(spec.kind) * np.roll(samples, 9), RATE, Scores())

    monkeypatch.setattr(Lab, "result", result)
    monkeypatch.setattr(Lab, "trials", lambda lab, spec, limit=None: trials(lab, spec, limit))
    monkeypatch.setattr(baselines, "has_world", lambda: False)
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["train/0", "test/0", "test/1", "other/0", "other/1", "few/0"]):
        write_wav(tmp_path / f"{name}.wav", speech[4000 * number :][:3000])

    def command(*options, only="Table V", test="test", status=0):
        return run(
            "reproduce", "--train", "train", "--test", test, "-o", "out", "--only", only, *options, status=status
        )

    command()
    return command


@pytest.fixture
def rate(run, tmp_path):
    def command(*systems):
        run("listen", "make", *(f"out/listening/{system}" for system in systems), "-o", "heard", "--force")
        key = json.loads((tmp_path / "heard/key.json").read_text())
        (tmp_path / "ratings").mkdir(exist_ok=True)
        for listener, other in enumerate([2, 4]):
            ratings = {clip: 5 if system == "gamma" else other for clip, system in key["systems"].items()}
            sheet = {"test": key["test"], "listener": str(listener), "ratings": ratings}
            (tmp_path / f"ratings/{listener}.json").write_text(json.dumps(sheet))
        return "--key", "heard/key.json", "--ratings", "ratings"

    return command


def results(tmp_path):
    return json.loads((tmp_path / "out/results.json").read_text())


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_updates_its_parts_and_keeps_the_rest(reproduce, tmp_path):
    before = results(tmp_path)["Table V"]
    reproduce(only="Table I")
    assert "use --force" in reproduce(only="Table I", test="few", status=1).err
    reproduce("--force", only="Table I", test="few")
    after = results(tmp_path)
    assert list(after) == ["Table I", "Table V"] and after["Table V"] == before
    assert after["Table I"]["recordings"]["test"] == 1
    assert (tmp_path / "out/report.html").read_text().count("data:audio") == 3


def test_other_files_in_the_output_are_not_replaced(reproduce, tmp_path):
    (tmp_path / "out/results.json").write_text('{"mine": 1}')
    assert "not the results" in reproduce(status=1).err and results(tmp_path) == {"mine": 1}
    (tmp_path / "out/results.json").unlink()
    assert "report.html: already exists" in reproduce(status=1).err


def test_ratings_are_added_without_force_and_then_kept(reproduce, rate, tmp_path):
    reproduce(*rate("gamma", "gauss-log"), only="Table I")
    reproduce()
    table = results(tmp_path)["Table V"]
    assert [(row.get("mos"), row.get("listeners")) for row in table["rows"][:2]] == [(5, 2), (3, 2)]
    assert [claim["verdict"] for claim in table["claims"]] == ["inconclusive", "not measured"]
    assert "2 listeners" in (tmp_path / "out/report.html").read_text()


def test_ratings_of_other_systems_or_audio_are_refused(reproduce, rate, tmp_path):
    root = tmp_path / "out/listening"
    shutil.copytree(root / "gamma", root / "Gamma2")
    before = contents(tmp_path / "out")
    assert "'Gamma2'" in reproduce(*rate("Gamma2", "original"), status=1).err
    assert "other audio" in reproduce(*rate("gamma", "original"), "--force", test="other", status=1).err
    assert contents(tmp_path / "out") == before
    shutil.copy(root / "gauss-log/01.wav", root / "gamma")
    assert "'gamma' are of other audio" in reproduce(*rate("gamma", "original"), status=1).err


def test_a_key_without_fingerprints_is_checked_against_its_site(reproduce, rate, tmp_path):
    options, path = rate("gamma", "gauss-log"), tmp_path / "heard/key.json"
    path.write_text(json.dumps({name: json.loads(path.read_text())[name] for name in ("test", "systems")}))
    assert "other audio" in reproduce(*options, "--force", test="other", status=1).err
    reproduce(*options)
    assert "no fingerprints" not in (tmp_path / "out/report.html").read_text()
    shutil.rmtree(tmp_path / "heard/site")
    reproduce(*options)
    assert "no fingerprints" in (tmp_path / "out/report.html").read_text()
    assert results(tmp_path)["Table V"]["rows"][0]["mos"] == 5


def test_a_rerun_removes_its_stale_clips_and_nothing_else(reproduce, tmp_path):
    root, mine = tmp_path / "out/listening", ["gamma/notes.txt", "gamma/07.wav", "original/01.wav"]
    for name in mine:
        (root / name).write_text("mine")
    reproduce("--force", test="few")
    assert contents(root).keys() == {"gamma/00.wav", "gauss-log/00.wav", "original/00.wav", *mine}
    before = contents(root)
    assert "original/01.wav" in reproduce("--force", status=1).err and contents(root) == before


def test_a_folder_from_an_earlier_release_is_updated(reproduce, tmp_path):
    table = {key: results(tmp_path)["Table V"][key] for key in ("caption", "reduced", "rows")}
    table["claims"] = [{"claim": "Listeners prefer gamma", "verdict": "holds", "tests": [None]}]
    (tmp_path / "out/results.json").write_text(json.dumps({"Table V": table}))
    (tmp_path / "out/.listening.json").unlink()
    reproduce(only="Table I")
    kept = results(tmp_path)["Table V"]
    assert kept["rows"] == table["rows"] and kept["claims"][0]["verdict"] == "not measured"
    reproduce("--force", test="few")
    assert not list((tmp_path / "out/listening").glob("*/01.wav"))


def test_shortened_runs_are_named_in_the_report(reproduce, tmp_path):
    reproduce("--many-train", "other", "--many-test", "test", "--heavy-epochs", 20, only="Table IV")
    assert [claim["verdict"] for claim in results(tmp_path)["Table IV"]["claims"]] == ["not measured"]
    assert (tmp_path / "out/report.html").read_text().count("Some of these models were trained for 20 of") == 1
