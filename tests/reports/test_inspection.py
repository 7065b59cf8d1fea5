"""Looking inside a model: the paper's parameters, the page of `inspect`, and the estimators' docstrings."""

import ast
import inspect
import re
import shutil

import numpy as np
import pytest
from conftest import FIXTURES, SAMPLE, plan_for, with_main_params
from sklearn.base import BaseEstimator
from sklearn.datasets import load_wine

import gammabm
from gammabm import AudioModel, InputError, load
from gammabm.models.architectures import ARCHITECTURES, RBMArchitecture
from gammabm.models.paper_form import paper_parameters
from gammabm.storage import resuming
from gammabm.tables.model import TableModel
from gammabm.training import loop

ROWS = np.random.default_rng(0).gamma(2, 3, (40, 5)).astype(np.float32)
ESTIMATORS = [c for c in map(gammabm.__getattr__, gammabm.__all__) if BaseEstimator in getattr(c, "__mro__", ())]


def printed_energy(p, v, h):
    if p.equation == 54:  # with the biases of Eq. 60, and the constant that completes the product
        logs = np.log(v / p.epsilon) @ p.V @ np.log(h / p.epsilon)
        return -v @ p.W @ h - logs + np.log(v).sum() + np.log(h).sum()
    if p.equation == 21:
        return -v @ p.W @ np.exp(h) - p.b @ v - p.c @ np.exp(h) - np.log(v) @ (p.V @ h + p.alpha0 - 1) - p.d @ h
    return (v @ (v / p.variance) / 2 if p.equation == 8 else 0) - v @ p.W @ h - p.b @ v - p.c @ h


def random_model(**options):
    plan, rng = plan_for(ROWS, **{"n_components": 3} | options), np.random.default_rng(1)
    main = plan.network.params.main
    moved = {name: np.asarray(a) + rng.uniform(0, 0.5, a.shape).astype(np.float32) for name, a in main.items()}
    return loop.begin(with_main_params(plan, **moved)).model()


@pytest.mark.parametrize(
    "options",
    [{"kind": a.kind} for a in ARCHITECTURES if issubclass(a, RBMArchitecture) and a.parametrisation == "paper"]
    + [{"biases": "bcd"}, {"biases": "cd"}, {"epsilon": 0.1}],
    ids=str,
)
def test_the_papers_parameters_give_the_models_energy(options, full_precision):
    model = random_model(**options)
    p, rbm = paper_parameters(model), model.network.rbm()
    v = p.visible(ROWS[:4])
    h = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 1], [0, 1, 0.0]]) + 0.3 * (p.equation == 54)
    own = rbm.energy(rbm.visible.statistics(np.float32(v)), rbm.hidden.statistics(np.float32(h)))
    own -= p.c.sum() if p.equation == 21 else 0
    np.testing.assert_allclose([printed_energy(p, *pair) for pair in zip(v, h, strict=True)], own, 1e-4, 1e-4)


def test_the_papers_parametrisation_has_its_tied_bias_and_equation_42_holds():
    model = random_model(recipe="paper", biases="bcd")
    p = paper_parameters(model)
    np.testing.assert_allclose(p.b, -p.W.sum(1))
    np.testing.assert_allclose(p.c, model.network.params.main["c"])
    assert (p.W < 0).all() and (p.V > 0).all() and not p.alpha0.any()
    balanced = paper_parameters(random_model(kind="gamma-balanced"))
    np.testing.assert_allclose(balanced.alpha0, 1 - balanced.gamma, rtol=1e-5)


def test_the_papers_parameters_of_stored_models():
    rbm, wine = load(FIXTURES / "format-3/table-whitened.safetensors"), load_wine(as_frame=True).data.iloc[:5, :4]
    p = rbm.paper_parameters()
    v = p.visible(wine)
    logits = (np.e - 1) * (v @ p.W + p.c) + np.log(v) @ p.V + p.d  # Eq. 26
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), rbm.transform(wine), atol=1e-3)
    tuned = load(FIXTURES / "format-3/finetuned.safetensors")
    assert not np.allclose(tuned.paper_parameters().V, tuned.paper_parameters("decoder").V)
    for call in lambda: rbm.paper_parameters("decoder"), lambda: paper_parameters(random_model(kind="ae")):
        with pytest.raises(InputError, match=r"no part|not an RBM"):
            call()


def test_inspect_shows_a_checkpoint_with_its_curves(run, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "INTERVAL_SECONDS", 0)
    path = tmp_path / "<b>run.checkpoint"
    model = AudioModel.train(SAMPLE[2], validation=SAMPLE[5], checkpoint=path, n_components=8, n_fft=32, n_iter=6)
    run("inspect", path, "-o", tmp_path)
    page, arrays = (tmp_path / "report.html").read_text(), np.load(tmp_path / "parameters.npz")
    assert "<b>" not in page and f"{model.history[-1]['validation_error_db']:.2f} dB on held-out" in page
    assert {"Log-spectral error in dB", "Shape weights V", "Rate weights -W"} <= {*re.findall('alt="(.*?)"', page)}
    assert "rows of the training data" in page and arrays["frequencies"][-1] == 8000
    np.testing.assert_array_equal(arrays["V"], model.paper_parameters().V)
    codes = model.encode_file(SAMPLE[2])
    loud = codes.features()[codes.gain > 0.01 * codes.gain.max()]
    np.testing.assert_allclose(arrays["usage_mean"], loud.mean(0), atol=0.08)
    assert "--force" in run("inspect", path, "-o", tmp_path, status=1).err


@pytest.mark.parametrize(
    "path, said",
    [
        ("format-2/machine.safetensors", "Couplings S"),
        (None, "measured on random rows"),
        pytest.param("format-1/model.safetensors", "bundled speech", marks=pytest.mark.slow),
        pytest.param("format-3/table-whitened.safetensors", "mixtures of the columns", marks=pytest.mark.slow),
    ],
)
def test_inspect_takes_other_kinds_of_file(path, said, run, tmp_path):
    TableModel(random_model(kind="ae", n_components=1), None, None, 0).to_file(["$x^$", *"bcde"]).save(tmp_path / "ae")
    run("inspect", FIXTURES / path if path else tmp_path / "ae", "-o", tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert said in page and "holds no history" in page


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["format-3/plain.checkpoint"], "--resume"),
        (["format-3/plain-codes.safetensors"], "code file"),
        (["format-2/table.safetensors", "--data", SAMPLE[0]], "trained on a table"),
    ],
)
def test_inspect_says_why_it_cannot(arguments, cause, run, tmp_path):
    assert cause in run("inspect", FIXTURES / arguments[0], *arguments[1:], "-o", tmp_path / "out", status=1).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
def test_docstrings_name_every_parameter_and_attribute(cls):
    parameters, attributes = (
        re.findall(r"^(\w+) : .+\n    \S", s, re.M) for s in inspect.getdoc(cls).split("Attributes\n--")
    )
    assert sorted(parameters) == sorted(cls().get_params())
    own = [base for base in cls.__mro__ if base.__module__.startswith("gammabm")]
    source = "".join(map(inspect.getsource, own))
    fitted = set(re.findall(r"(?:self\.|def )([a-z]\w*_)\b", source))
    assert inspect.cleandoc(ast.get_docstring(ast.parse(inspect.getsource(cls)).body[0])) == inspect.getdoc(cls)
    assert fitted | {"n_features_in_", "feature_names_in_"} == set(attributes)


@pytest.mark.browser
def test_pages_fit_a_phone(run, model_path, tmp_path):
    from playwright.sync_api import sync_playwright

    recording = shutil.copy(SAMPLE[5], tmp_path / f"{'long' * 20}.flac")
    run("inspect", model_path, "-o", tmp_path / "a")
    run("evaluate", recording, "-m", model_path, "--report", tmp_path / "b")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 800})
        for folder in "ab":
            page.goto((tmp_path / folder / "report.html").as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.locator("td").first.bounding_box()["width"] > 120
