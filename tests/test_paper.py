import json

import numpy as np
import pytest
from conftest import SAMPLE, write_wav
from pystoi import stoi
from sklearn.decomposition import PCA

from gammabm.audio.evaluation import metrics
from gammabm.paper import baselines, claims, design, experiments, lab
from gammabm.paper.lab import Spec
from gammabm.training.rows import ArrayRows

A, B = Spec().but(kind="gamma"), Spec().but(kind="gauss-log")


def test_every_table_and_figure_is_declared_and_every_claim_has_its_runs():
    parts = experiments.parts(design.Design())
    labels = {f"Fig. {n}" for n in range(2, 19)} | {f"Table {n}" for n in ("I", "II", "III", "IV", "V", "VI")}
    assert {part.label for part in parts} == labels | {"Controls", "Seeds"}
    declared = {entry.spec for part in parts for entry in part.entries}
    for claim in claims.claims(design.Design()):
        assert claim.label in labels and claim.tests
        assert {spec for test in claim.tests for _, spec in test.terms} <= declared


@pytest.mark.parametrize("shift, verdict", [(0.05, claims.HOLDS), (-0.05, claims.FAILS), (0, claims.INCONCLUSIVE)])
def test_the_bootstrap_is_paired(shift, verdict):
    files, jitter = np.linspace(1, 4, 40), np.tile([0.02, -0.02], 20)
    results = {A: {"files": {"x": [*(files + jitter + shift), None]}}, B: {"files": {"x": [*files, 9]}}}
    assert claims.judge(claims.Claim("", "", claims.above("x", A, B)), results.get)["verdict"] == verdict
    assert claims.judge(claims.Claim("", "", claims.above("y", A, B)), results.get)["verdict"] == claims.INCONCLUSIVE


@pytest.mark.parametrize("y, verdict", [([3, 4], claims.HOLDS), ([0, 0], claims.FAILS)])
def test_a_trade_may_go_either_way(y, verdict):
    results = {A: {"files": {"x": [0, 0], "y": y}}, B: {"files": {"x": [1, 2], "y": [1, 2]}}}
    trade = claims.Claim("", "", claims.above("x", A, B) + claims.below("y", A, B), either_way=True)
    assert claims.judge(trade, results.get)["verdict"] == verdict


def test_pca_is_scikit_learns():
    rows = np.exp(np.random.default_rng(0).normal(size=(200, 6)) * np.arange(1, 7)).astype(np.float32)
    theirs = PCA(3).fit(np.log(rows))
    expected = theirs.inverse_transform(theirs.transform(np.log(rows)))
    np.testing.assert_allclose(np.log(baselines.LogPCA.fit(ArrayRows(rows), 3).reconstruct(rows)), expected, atol=1e-3)


@pytest.mark.skipif(not baselines.has_world(), reason="the world extra is not installed")
def test_world_resynthesises_intelligibly(speech):
    assert 0.85 < stoi(speech, baselines.world(speech[None], 16_000)[0], 16_000) < 0.999


@pytest.mark.slow
def test_reproduce_shares_runs_and_goes_on_from_them(run, speech, tmp_path, monkeypatch):
    tiny = design.Design(96, (96,), (50,), (1,), (0.5,), epochs=2, heavy_epochs=1, max_files=(1, 2))
    monkeypatch.setattr(design, "QUICK", tiny)
    for index, samples in enumerate([speech, speech[::-1]]):
        write_wav(tmp_path / f"test/{index}.wav", samples)
    labels = ["Fig. 2", "Fig. 5", "Fig. 9", "Table V", "Fig. 14", "Fig. 17"]
    only = [word for label in labels for word in ("--only", label.lower().replace(". ", ""))]
    command = ("reproduce", "--train", SAMPLE[2], "--test", tmp_path / "test", "-o", tmp_path / "out", "--quick", *only)
    run(*command)
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert list(results) == labels and len(list((tmp_path / "out/runs").glob("*.safetensors"))) == 3
    assert [row["negative"] > 0 for row in results["Fig. 2"]["rows"]] == [False, False, True]
    assert results["Fig. 2"]["claims"][0]["verdict"] == claims.HOLDS
    assert sum(results["Fig. 14"]["rows"][0]["histogram"]) == 2 * 503 * 96
    heard = results["Table V"]["rows"][0]
    assert heard["mos"] is None and heard["paper"]["mos"] == 4.332 and bool(heard["pesq_wb"]) == metrics.has_pesq()
    page = (tmp_path / "out/report.html").read_text()
    assert "No listening test was run" in page and "Reduced run" in page and page.count("data:image") == 5
    monkeypatch.setattr(lab, "prepare", None)  # training again would now fail
    run(*command, "--force")
    assert json.loads((tmp_path / "out/results.json").read_text()) == results
