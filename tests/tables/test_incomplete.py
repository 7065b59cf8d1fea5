"""Gaps, detection limits and zeros, on simulated tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gammabm import GammaRBM, InputError, RBMImputer, RBMOutlierDetector, load
from gammabm.inference.posterior import Evidence
from gammabm.tables import cell_bounds, gaussian_em

COVARIANCE = np.array([[1, 0.8, 0.6], [0.8, 1, 0.5], [0.6, 0.5, 1]])
NAMES, LIMIT = ["lead", "zinc", "slag"], 0.6


def simulate(n_rows, seed):
    """Two log-normal columns, and one that is 0 in a third of the rows."""
    z = np.random.default_rng(seed).multivariate_normal(np.zeros(3), COVARIANCE, n_rows)
    values = np.column_stack([np.exp(z[:, :2]), np.maximum(z[:, 2] + 0.43, 0)])
    return pd.DataFrame(values, columns=NAMES, index=np.arange(n_rows) + 7)


def observe(truth):
    """Every row has one gap, and low values of lead are written as 0."""
    seen = truth.assign(lead=truth.lead.where(truth.lead >= LIMIT, 0))
    return seen.mask(np.arange(len(truth))[:, None] % 3 == np.arange(3))


TRAIN, TEST = simulate(900, 0), simulate(600, 1)


@pytest.fixture(scope="module")
def imputer():
    return RBMImputer(3, detection_limits={"lead": LIMIT}).fit(observe(TRAIN))


@pytest.fixture(scope="module")
def rbm(imputer):
    return imputer.rbm_


def test_intervals_cover_the_truth_and_estimates_respect_limits(rbm, imputer):
    seen = observe(TEST)
    filled, low, high = rbm.impute(seen, interval=0.9)
    censored, covered = seen.lead == 0, (low <= TEST) & (high >= TEST)
    for hits in covered.lead[censored], covered.lead[seen.lead.isna()], covered.zinc[seen.zinc.isna()]:
        assert 0.82 < hits.mean() < 0.97
    assert (high.lead[censored] < LIMIT).all() and (low.lead[censored] > 0).all()
    assert ((low <= filled) & (filled <= high)).all(axis=None)
    errors = [np.log(guess / TEST.lead)[censored].pow(2).mean() for guess in (filled.lead, LIMIT / 2**0.5)]
    assert errors[0] < 0.85 * errors[1]
    pd.testing.assert_frame_equal(imputer.transform(seen), filled)
    pd.testing.assert_frame_equal(imputer.transform(seen.replace({"lead": {0: LIMIT / 2}})), filled)


def test_zeros_appear_in_samples_estimates_and_intervals(rbm):
    drawn, seen = rbm.sample(4000, random_state=0), observe(TEST)
    assert list(drawn) == NAMES and (drawn.lead > 0).all()
    assert (drawn.slag == 0).mean() == pytest.approx(1 / 3, abs=0.05)
    assert (drawn.lead < LIMIT).mean() == pytest.approx(stats.norm.cdf(np.log(LIMIT)), abs=0.05)
    filled, low, _ = rbm.impute(seen, interval=0.9)
    assert (filled.slag[seen.slag == 0] == 0).all()
    assert (low.slag[seen.slag.isna()] == 0).mean() > 0.5
    poor, rich = rbm.impute(pd.DataFrame({"lead": [0, 9], "zinc": [0.01, 9], "slag": np.nan})).slag
    assert poor == 0 and rich > 1


def test_censored_values_and_zeros_score_their_probability(rbm):
    slag = np.linspace(1e-4, 8, 600)
    drawn = rbm.sample(100_000, random_state=0)
    rows = pd.DataFrame([[0, np.nan, np.nan], [np.nan, np.nan, 0], [0, np.nan, 0], [np.nan] * 3], columns=NAMES)
    low, zero = drawn.lead < LIMIT, drawn.slag == 0
    np.testing.assert_allclose(np.exp(rbm.score_samples(rows)), [low.mean(), zero.mean(), (low & zero).mean(), 1], 0.15)
    line = pd.DataFrame({"lead": 2.0, "zinc": 1.5, "slag": [np.nan, 0, *slag]})
    anywhere, at_zero, *positive = np.exp(rbm.score_samples(line))
    assert at_zero + np.trapezoid(positive, slag) == pytest.approx(anywhere, rel=0.1)


def test_multiple_imputation_keeps_what_is_known(rbm):
    seen = observe(TEST)[:60]
    draws = rbm.sample_missing(seen, n_draws=40, random_state=1)
    known = (seen.notna() & (seen != [0, -1, -1])).to_numpy()
    assert draws.shape == (40, 60, 3) and (draws[:, known] == seen.to_numpy()[known]).all()
    assert (draws[:, seen.lead == 0, 0] < LIMIT).all() and (draws[:, seen.zinc.isna(), 1].std(0) > 0).all()
    np.testing.assert_array_equal(rbm.sample_missing(seen, n_draws=40, random_state=1), draws)
    with pytest.raises(InputError, match="n_draws"):
        rbm.sample_missing(seen, 0)


def test_all_forms_of_a_gap_agree_and_survive_a_file(rbm, tmp_path):
    seen = observe(TEST)[:20]
    rbm.save(tmp_path / "model.safetensors")
    loaded, scores, codes = load(tmp_path / "model.safetensors"), rbm.score_samples(seen), rbm.transform(seen)
    assert loaded.detection_limits == pytest.approx({"lead": 0.6})
    for form in seen.astype("Float64"), seen.astype(object).where(seen.notna(), pd.NA):
        np.testing.assert_array_equal(loaded.score_samples(form), scores)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(loaded.transform(np.ma.array(seen.fillna(-9), mask=seen.isna())), codes)
    assert np.isfinite(loaded.partial_fit(seen).score(seen)) and loaded.model_.n_steps == rbm.model_.n_steps + 1
    with pytest.raises(InputError, match="not the model itself"):
        loaded.set_params(detection_limits=None).partial_fit(seen)


@pytest.mark.parametrize(
    "limits, words",
    [([1, 2], "each of the 3"), ([0, -1, 0], "'zinc'"), ({"tin": 1}, "'tin'"), (["<3", 0, 0], "numbers")],
)
def test_bad_limits_are_refused(limits, words):
    with pytest.raises(InputError, match=words):
        RBMImputer(detection_limits=limits).fit(TRAIN)


def test_an_empty_column_is_refused():
    with pytest.raises(InputError, match="column 'zinc' holds only NaN"):
        GammaRBM(recipe="generative").fit(TRAIN.assign(zinc=np.nan))


def test_the_detector_flags_its_share_and_names_the_odd_cell():
    train = TRAIN.copy()
    train.iloc[::300, 1] = 9999
    detector = RBMOutlierDetector(3, n_iter=30, contamination=0.1).fit(train)
    for rows in TEST, TEST.mask(observe(TEST).isna()):
        assert 0.02 < (detector.predict(rows) == -1).mean() < 0.15
    assert (detector.predict(train[::300]) == -1).all() and detector.rbm_.sample(20_000).zinc.max() < 1e8
    positive = TEST[TEST.slag > 0][:20]
    np.testing.assert_allclose(  # the third link is asinh(x / unit)
        detector.score_samples(positive) - detector.rbm_.score_samples(positive),
        np.log(
            positive.lead
            * positive.zinc
            * np.hypot(positive.slag, detector.rbm_.model_.network.transform.marginals.unit[2].item())
        ),
        atol=1e-3,
    )
    slipped = positive.assign(zinc=positive.zinc / 1000, slag=np.nan)
    assert (detector.predict(slipped) == -1).all() and (detector.explain(slipped).idxmax(axis=1) == "zinc").all()


def test_constant_identical_and_too_many_columns():
    table = np.exp(np.random.default_rng(0).normal(size=(8, 1)) + np.random.default_rng(1).normal(0, 0.2, (8, 13)))
    table[:, 0], table[:, 1], table[:, 2] = 7, 0, table[:, 3]
    rbm = GammaRBM(8, recipe="generative", n_iter=5000).fit(table)
    drawn = rbm.sample(500, random_state=0)
    assert np.isfinite(rbm.score_samples(table)).all() and np.allclose(drawn[:, :2], [7, 0], rtol=0.01)
    assert np.corrcoef(np.log(drawn[:, 2:4]).T)[0, 1] > 0.8


def test_gaussian_em_recovers_the_covariance_behind_gaps_limits_and_zeros():
    given = cell_bounds.with_limits(Evidence.of(observe(simulate(3000, 2)).to_numpy()), np.float32([LIMIT, 0, 0]))
    evidence = cell_bounds.with_latent_zeros(given, np.zeros(3))
    matrix = gaussian_em.fit(evidence, "positive", 0, lambda *_: None)[0].matrix
    np.testing.assert_allclose(np.linalg.inv(matrix @ matrix), COVARIANCE, atol=0.07)
