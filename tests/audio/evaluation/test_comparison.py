"""Several models side by side, the report of an evaluation, and options that are given twice."""

import json
import re

import numpy as np
import pytest
import typer
from conftest import write_wav
from scipy import stats

from gammabm import AudioModel
from gammabm.audio.evaluation import examples
from gammabm.audio.evaluation.comparison import Comparison
from gammabm.audio.evaluation.metrics import Scores
from gammabm.audio.evaluation.trials import Evaluation
from gammabm.cli.app import app


def scores(metric, **files):
    return Evaluation({name: Scores({metric: value}) for name, value in files.items()})


@pytest.mark.parametrize("metric, better, worst", [("stoi", "new", "a"), ("mse_log", "old", "c")])
def test_scores_are_paired_by_file_name(metric, better, worst):
    old, new = scores(metric, a=0.1, b=0.5, c=0.8, only=0.3), scores(metric, c=0.9, a=0.21, b=0.63)
    result = Comparison({"old": old, "new": new})
    (found,) = result.differences()
    expected = stats.ttest_rel([0.21, 0.63, 0.9], [0.1, 0.5, 0.8]).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected)) and (found.n_files, found.better) == (3, better)
    assert result.worst(1) == (metric, [worst]) and result.table()[4][::2] == ["only", "-"]
    assert len(Comparison(result.models, same_spectrogram=False).differences()) == (metric == "stoi")


@pytest.mark.parametrize("new", [{"a": 2.0}, {"a": np.inf, "b": 2.0}, {"a": 3.0, "b": 0.5}])
def test_weak_evidence_names_no_winner(new):
    result = Comparison({"old": scores("mse_log", a=1.0, b=1.0), "new": scores("mse_log", **new)})
    assert result.difference_table()[1][-1] == "unclear"


def test_evaluate_compares_models_and_reports_the_worst_file(run, speech, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "N_EXAMPLES", 1)
    write_wav(tmp_path / "in/a.wav", speech[:12_000])
    write_wav(tmp_path / "in/b.wav", speech[8000:24_000].repeat(2), 32_000)
    write_wav(tmp_path / "in/c.wav", speech[16_000:])
    (tmp_path / "in/<i>.wav").write_text("no audio")
    AudioModel.train(speech, sr=16_000, n_components=96, n_iter=1).save(poor := tmp_path / "<u>.safetensors")
    job = "evaluate", tmp_path / "in", "-m", model_path, "-m", poor
    outcome = run(*job, "--json", "--report", tmp_path, status=1)
    result, page = json.loads(outcome.out), (tmp_path / "report.html").read_text()
    assert [found["model"] for found in result["models"]] == [str(model_path), str(poor)]
    stoi = next(found for found in result["differences"] if found["metric"] == "stoi")
    assert stoi["mean"] == pytest.approx(np.diff([m["mean"]["stoi"] for m in result["models"]])[0]) and stoi["mean"] < 0
    worst = min(result["models"][1]["files"], key=lambda row: row.get("pesq_wb", row["stoi"]))["file"]
    assert re.findall("<h3>(.*)</h3>", page) == [worst] and outcome.err.count("<i>.wav") == 1
    assert "Not scored" in page and "&lt;i&gt;.wav" in page and "&lt;u&gt;.safetensors" in page and "<u>" not in page
    assert "band above 8000 Hz" in page and page.count("data:audio/wav") == 3
    table = run("evaluate", tmp_path / "in/a.wav", *job[2:]).out
    assert f"B: {poor}" in table and "STOI A  STOI B" in table and "STOI, B - A" in table
    assert "given twice" in run(*job, "-m", poor, status=1).err


def single_valued(command, path=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_valued(inner, (*path, name))
    for option in command.params:
        if option.param_type_name == "option" and not (option.multiple or option.is_flag):
            yield path, option.opts


def test_no_command_drops_a_repeated_option(run):
    cases = list(single_valued(typer.main.get_command(app)))
    assert len(cases) > 30 and any(len(path) == 2 for path, _ in cases)
    for path, names in dict(cases).items():  # one of each command
        assert "given 2 times" in run(*path, f"{names[0]}=1", names[-1], "2", status=2).err
    assert "no such file" in run("info", "none", "--json", "--json", status=1).err
