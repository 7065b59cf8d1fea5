import copy
import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

from gammabm import BernoulliRBM, GammaGammaRBM, GammaRBM, GaussianRBM
from gammabm.inference import annealing, binary_codes, likelihood

COMPONENTS = stats.gamma([3, 12], scale=[4, 0.05]), stats.gamma([15, 4], scale=[4, 0.03])
RNG = np.random.default_rng(0)
TRAIN, TEST = (
    np.where(RNG.random((n, 1)) < 0.35, *(part.rvs((n, 2), random_state=RNG) for part in COMPONENTS))
    for n in (4000, 2000)
)
MODELS = {
    "gamma": GammaRBM(8, recipe="generative", n_iter=50),
    "unwhitened": GammaRBM(8, recipe="generative", whiten=False),
    "gamma, 64 units": GammaRBM(64, recipe="generative", n_iter=50),
    "paper": GammaRBM(8, recipe="paper"),
    "balanced": GammaRBM(8, balanced=True),
    "gauss-amp": GaussianRBM(8, recipe="generative", n_iter=50),
    "gauss-log": GaussianRBM(8, log=True, recipe="generative", whiten=False),
    "gamma-gamma": GammaGammaRBM(2, n_iter=10),
    "bernoulli": BernoulliRBM(8, recipe="generative"),
}
LOGS = np.linspace(-4.5, 6, 260), np.linspace(-9, 1.5, 260)
GRID = np.exp(list(itertools.product(*LOGS)))
CELLS = GRID.prod(1) * (LOGS[0][1] - LOGS[0][0]) ** 2


@cache
def fitted(name):
    return MODELS[name].fit(TRAIN > [30, 0.3] if name == "bernoulli" else TRAIN)


@pytest.mark.parametrize("name", ["gamma", "paper", "balanced", "gauss-amp", "gauss-log", "bernoulli"])
@pytest.mark.slow
def test_ais_agrees_with_enumeration(name):
    estimate = likelihood.ais_log_z(fitted(name).model_)
    assert estimate.value == pytest.approx(likelihood.exact_log_z(fitted(name).model_).value, abs=0.05)
    assert estimate.standard_error < 0.03 and estimate.doubt is None


@pytest.mark.parametrize("name", ["gamma", "gamma, 64 units", "gauss-log"])
@pytest.mark.slow
def test_density_integrates_to_one_in_the_users_units_and_is_near_the_truth(name):
    truth = special.logsumexp([part.logpdf(TEST).sum(1) for part in COMPONENTS], 0, b=[[0.35], [0.65]])
    assert np.exp(fitted(name).score_samples(GRID)) @ CELLS == pytest.approx(1, abs=0.1 if "64" in name else 0.002)
    assert abs(truth.mean() - fitted(name).score(TEST)) < (0.5 if name == "gauss-log" else 0.2)


@pytest.mark.slow
def test_gamma_gamma_density_integrates_to_one():
    rbm = GammaGammaRBM(1, n_iter=10).fit(TRAIN[:, :1])
    rbm.log_partition(n_chains=4096)
    values = np.exp(np.linspace(-19.5, 40, 6000))
    assert np.exp(rbm.score_samples(values[:, None])) @ values * (59.5 / 5999) == pytest.approx(1, abs=0.03)


def test_bernoulli_probabilities_sum_to_one():
    assert np.exp(fitted("bernoulli").score_samples([[0, 0], [0, 1], [1, 0], [1, 1]])).sum() == pytest.approx(1)


def test_a_density_whose_estimate_is_in_doubt_gets_a_longer_run(monkeypatch):
    monkeypatch.setattr(likelihood, "_N_STEPS", 4)
    model = replace(fitted("gamma, 64 units").model_, log_z=None)
    assert likelihood.log_z(model) == likelihood.ais_log_z(model, n_steps=16) != likelihood.ais_log_z(model)


def test_the_short_annealing_of_large_models_draws_from_the_right_distribution(monkeypatch):
    monkeypatch.setattr(annealing, "_LARGE_WEIGHTS", 1)
    rbm = GaussianRBM(7, recipe="generative", n_iter=50).fit(TRAIN)  # of its own size, so that it is compiled anew
    exact, annealed = rbm.sample(4096), rbm.sample(1024, n_steps=annealing.default_steps(rbm.model_.network))
    assert stats.ks_2samp(exact, annealed).pvalue.min() > 1e-3


def test_a_poor_estimate_says_so():
    rbm = copy.deepcopy(fitted("gamma, 64 units"))
    assert rbm.log_partition(n_steps=4).doubt
    with pytest.warns(ConvergenceWarning, match="not to be trusted"):
        rbm.score_samples(TEST)


@pytest.mark.parametrize("name", ["gamma", "gamma, 64 units", "gauss-log"])
@pytest.mark.slow
def test_samples_match_exact_moments(name):
    mass = special.softmax(fitted(name).score_samples(GRID) + np.log(CELLS))
    drawn = fitted(name).sample(1024 if "64" in name else 20_000)
    for function in np.log, lambda x: x, lambda x: x.prod(1):
        values = function(drawn)
        assert (abs(values.mean(0) - mass @ function(GRID)) < 4 * values.std(0) / len(drawn) ** 0.5).all()


@pytest.mark.parametrize("name", ["gamma", "unwhitened", "gauss-log"])
@pytest.mark.parametrize("observed", [8.0, 70.0])
def test_imputation_is_the_posterior_geometric_mean_with_its_interval(name, observed):
    line = np.column_stack([np.full(260, observed), np.exp(LOGS[1])])
    mass = special.softmax(fitted(name).score_samples(line) + LOGS[1])
    filled, low, high = (np.log(x[0, 1]) for x in fitted(name).impute([[observed, np.nan]], interval=0.8))
    assert filled == pytest.approx(mass @ LOGS[1], abs=0.06)
    assert mass[(LOGS[1] > low) & (LOGS[1] < high)].sum() == pytest.approx(0.8, abs=0.1)


@pytest.mark.parametrize("name", ["gamma", "unwhitened"])
def test_the_score_and_the_draws_of_an_incomplete_row_agree_with_quadrature(name):
    observed = np.quantile(TEST[:, 0], np.linspace(0.02, 0.98, 12))
    grid = np.stack(np.meshgrid(observed, np.exp(LOGS[1]), indexing="ij"), -1)
    log_mass = fitted(name).score_samples(grid.reshape(-1, 2)).reshape(12, -1) + LOGS[1] + np.log(np.diff(LOGS[1])[0])
    rows = np.column_stack([observed, np.full(12, np.nan)])
    errors = fitted(name).score_samples(rows) - special.logsumexp(log_mass, 1)
    assert abs(errors).max() < 0.25 and abs(errors.mean()) < 0.06
    drawn = fitted(name).sample_missing(rows[[2] * 100], 10, random_state=0)[..., 1]
    assert len(np.unique(drawn[0])) == 100  # equal rows get their own draws
    mass = special.softmax(log_mass[2])
    assert stats.kstest(np.log(drawn.ravel()), lambda x: np.interp(x, LOGS[1], mass.cumsum() - mass / 2))[0] < 0.06


@pytest.mark.parametrize("name", ["gamma", "paper", "gauss-amp", "bernoulli", "gamma-gamma"])
@pytest.mark.slow
def test_imputation_keeps_observed_values_and_ignores_other_rows(name):
    table = np.where(np.random.default_rng(0).random((30, 2)) < 0.4, np.nan, TEST[:30])
    table[0] = np.nan
    filled = fitted(name).impute(table)
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(filled[~np.isnan(table)], table[~np.isnan(table)])
    np.testing.assert_allclose(fitted(name).impute(table[::-1])[::-1], filled, rtol=1e-4)


def test_imputation_keeps_a_data_frame():
    table = pd.DataFrame(TRAIN, columns=["mass", "length"], index=np.arange(len(TRAIN)) + 5)
    filled = GammaRBM(8, recipe="generative", n_iter=50).fit(table).impute(table[:50].assign(mass=np.nan))
    pd.testing.assert_series_equal(filled.length, table.length[:50])
    assert np.corrcoef(filled.mass, table.mass[:50])[0, 1] > 0.7


def test_searched_codes_beat_thresholded_ones_on_every_row(model, speech):
    rows = model.front_end.rows(np.abs(model.front_end.stft.forward(speech[None])))[0][0]
    importance = model.front_end.importance()
    searched, plain = (
        binary_codes.distortion(
            rows, model.model.decode(binary_codes.encoder(model.model, how)(rows) * np.float32(1)), importance
        )
        for how in (importance, None)
    )
    assert (searched <= plain + 1e-5).all() and searched.mean() < 0.7 * plain.mean()
