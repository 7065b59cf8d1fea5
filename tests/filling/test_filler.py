import jax
import numpy as np
import pytest
from conftest import SAMPLE
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from gammabm import AudioModel, GammaRBM, GaussianRBM, InputError, load, recipes
from gammabm.filling.model import Gaussian


def conditional_mean(mean, covariance, row):
    lost = np.isnan(row)
    slope = np.linalg.solve(covariance[~lost][:, ~lost], covariance[~lost][:, lost])
    filled = row.copy()
    filled[lost] = mean[lost] + (row - mean)[~lost] @ slope
    return filled


def gaussian_fill(train, gaps):
    logs = np.log(train)
    return np.exp([conditional_mean(logs.mean(0), np.cov(logs.T), row) for row in np.log(gaps)])


def log_error(filled, truth):
    return np.sqrt(np.mean(np.log(filled / truth) ** 2))


def bent(n_rows, seed):
    """Ten columns that are waves of one hidden number, which no straight line fits."""
    rng = np.random.default_rng(seed)
    waves = np.sin(rng.uniform(-3, 3, (n_rows, 1)) * np.linspace(0.5, 5, 10) + np.arange(10))
    return np.exp(waves + rng.normal(0, 0.1, waves.shape))


def with_gaps(table):
    return np.where(np.random.default_rng(0).random(table.shape) < 0.2, np.nan, table)


@pytest.mark.usefixtures("full_precision")
@settings(max_examples=15, deadline=None)
@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_the_gaussian_guess_is_the_exact_conditional_mean(seed, share):
    rng = np.random.default_rng(seed)
    z = (rng.normal(size=(300, 12)) @ rng.normal(size=(12, 12)) / 3 + 1).astype("f")
    fitted, missing = Gaussian.fit(z), rng.random((8, 12)) < share
    exact = [
        conditional_mean(*(np.asarray(a, float) for a in (fitted.mean, fitted.covariance)), row)
        for row in np.where(missing, np.nan, z[:8].astype(float))
    ]
    np.testing.assert_allclose(np.where(missing, fitted.guess(z[:8], missing, 12), z[:8]), exact, atol=0.01)


@pytest.mark.parametrize("estimator", [GammaRBM(32), GaussianRBM(32, log=True)], ids=repr)
@pytest.mark.slow
def test_it_follows_a_bend_that_a_gaussian_cannot_and_survives_a_file(estimator, tmp_path):
    train, test = bent(3000, 0), bent(300, 1)
    gaps = with_gaps(test)
    filled = estimator.set_params(recipe="generative", whiten=False, imputer=True).fit(train).impute(gaps)
    assert log_error(filled, test) < 0.85 * log_error(gaussian_fill(train, gaps), test)
    estimator.save(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(load(tmp_path / "model.safetensors").impute(gaps), filled)


@pytest.mark.slow
def test_it_is_off_for_tables_and_can_stand_beside_whitening():
    assert not recipes.resolve({"recipe": "generative"}, 10, 3000).companions.imputer
    train, test = bent(3000, 0), bent(300, 1)
    rbm, gaps = GammaRBM(32, recipe="generative", imputer=True, n_iter=100).fit(train), with_gaps(test)
    assert rbm.model_.config.whiten
    assert log_error(rbm.impute(gaps), test) < 0.9 * log_error(gaussian_fill(train, gaps), test)


@pytest.mark.slow
def test_few_rows_or_few_updates_do_no_harm():
    table = load_breast_cancer().data
    table = np.random.default_rng(0).permutation(table[(table > 0).all(1)])
    train, test = table[:400], table[400:]
    gaps = with_gaps(test)
    for n_iter in 1, None:
        rbm = GammaRBM(32, recipe="generative", whiten=False, imputer=True, n_iter=n_iter).fit(train)
        filled = rbm.impute(gaps)
        assert log_error(filled, test) < 1.1 * log_error(gaussian_fill(train, gaps), test)
    wild = rbm.impute(gaps * np.r_[1e12, np.ones(29)])[:, 1:]
    assert (wild < 1e4 * train.max(0)[1:]).all()


@pytest.mark.slow
def test_a_table_too_wide_for_a_covariance_is_imputed_by_sampling(monkeypatch):
    monkeypatch.setattr(recipes, "MAX_COVARIANCE_COLUMNS", 9)
    train, test = bent(3000, 0), bent(50, 1)
    rbm, gaps = GammaRBM(32, recipe="generative").fit(train), with_gaps(test)
    assert rbm._table.filler is None and not rbm.model_.config.whiten
    assert log_error(rbm.impute(gaps), test) < log_error(np.where(np.isnan(gaps), train.mean(0), gaps), test)


@pytest.mark.slow
def test_a_later_stage_leaves_it_whole(tmp_path):
    options = {"recipe": "generative", "n_components": 8, "n_iter": 1}
    AudioModel.train(SAMPLE[:1], binary=True, **options).save(tmp_path / "model.safetensors")
    refitted, plain = load(tmp_path / "model.safetensors"), AudioModel.train(SAMPLE[:1], **options)
    kept = [(m.bundle.filler, m.model.network.params.main) for m in (refitted, plain)]
    jax.tree.map(np.testing.assert_array_equal, *kept)
    params = refitted.model.network.params
    assert not np.allclose(params.binary_decoder["weights"], params.main["weights"])


def test_it_is_left_out_or_refused_where_it_cannot_work():
    table = bent(200, 0)
    assert not GammaRBM(8, recipe="generative", biases="bd", n_iter=1).fit(table)._table.filler
    for options in {"recipe": "paper"}, {"finetune": True}, {"balanced": True}:
        with pytest.raises(InputError, match="imputer"):
            GammaRBM(8, imputer=True, **options).fit(table)
    with pytest.raises(InputError, match="'imputer' is for at most 2,048 columns"):
        GammaRBM(8, imputer=True).fit(np.ones((3, 2049)))
