import json

import numpy as np
import pytest
from conftest import SAMPLE, write_wav
from pystoi import stoi
from sklearn.decomposition import PCA

from gammabm.audio.evaluation import metrics
from gammabm.paper import baselines, design, experiments, lab
from gammabm.training.rows import ArrayRows


def test_every_table_and_figure_is_declared_in_the_papers_order():
    def figs(first, last):
        return [f"Fig. {n}" for n in range(first, last + 1)]

    order = ["Table I", "Table II", "Table III", *figs(2, 5), "Table IV", *figs(6, 9), "Table V", *figs(10, 18)]
    assert [part.label for part in experiments.parts(design.Design())] == [*order, "Table VI", "Controls", "Seeds"]


def test_heavy_epochs_shorten_only_the_largest_and_the_many_speaker_runs():
    specs = {spec for part in experiments.parts(design.Design(heavy_epochs=7)) for spec in part.specs}
    for spec in (spec for spec in specs if spec.chosen.get("n_iter")):
        heavy = spec.corpus == "many" or spec.chosen.get("n_components") == 3200
        assert spec.chosen["n_iter"] == (7 if heavy else 100)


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
    assert {claim["verdict"] for part in results.values() for claim in part["claims"]} == {"not measured"}
    assert all(row["history"]["epoch"][0] == 0 < row["history"]["epoch"][1] for row in results["Fig. 9"]["rows"])
    assert sum(results["Fig. 14"]["rows"][0]["histogram"]) == 2 * 503 * 96
    heard = results["Table V"]["rows"][0]
    assert heard["mos"] is None and heard["paper"]["mos"] == 4.332 and bool(heard["pesq_wb"]) == metrics.has_pesq()
    page = (tmp_path / "out/report.html").read_text()
    assert "No listening test was run" in page and "Reduced run" in page and page.count("data:image") == 5
    assert "Ratio of STOI" in page and page.index("Summary of verdicts") < page.index("<table")
    monkeypatch.setattr(lab, "plans", None)  # training again would now fail
    run(*command, "--force")
    assert json.loads((tmp_path / "out/results.json").read_text()) == results
    for path in (tmp_path / "out/runs").glob("*.safetensors"):
        path.unlink()
    run(*command[:8], "--only", "Fig. 17")  # this needs no model, and the other parts keep their pictures and sounds
    assert (tmp_path / "out/report.html").read_text() == page
    assert "need this model" in run(*command[:8], "--only", "Fig. 2", status=1).err
