"""A simulated table as a laboratory sends it, through the imputer and the outlier detector."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_wine

from gammabm import GammaRBM, InputError, RBMImputer, RBMOutlierDetector, load


def simulate(n_rows, seed):
    rng = np.random.default_rng(seed)
    site = rng.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    z = np.array([-1, 0.7, 3])[site, None] + rng.normal(0, 0.5, (n_rows, 1)) + rng.normal(0, 0.35, (n_rows, 6))
    columns = {
        "sample": [f"S{seed}-{row}" for row in range(n_rows)],
        "taken": pd.date_range("2020-01-01", periods=n_rows),
        "site": pd.Categorical.from_codes(site, ["spring", "river", "drain"]),
        "lead": np.exp(z[:, 0]),
        "redox": -80 * z[:, 1],
        "colonies": rng.poisson(np.exp(0.5 * z[:, 2] + 0.5)),
        "cover": np.minimum(100, 80 + 12 * z[:, 3]),
        "cloudy": z[:, 4] > 0,
        "clock": 1.7e9 + 30 * z[:, 5],
        "empty": np.nan,
    }
    return pd.DataFrame(columns, index=np.arange(n_rows)[::-1])


def as_reported(truth):
    """With gaps, a limit that differs between rows, and a top of the measuring range."""
    limits = np.where(np.arange(len(truth)) % 2, 0.2, 0.3)
    lead = [f"<{low}" if x < low else "> 20" if x > 20 else repr(x) for x, low in zip(truth.lead, limits, strict=True)]
    hidden = np.random.default_rng(5).random(truth.shape) < 0.15
    return truth.assign(lead=lead).astype({"cloudy": "boolean", "colonies": "Int64"}).mask(hidden)


TRUTH = simulate(400, 0)
SEEN = as_reported(TRUTH)
UNTOUCHED = ["sample", "taken", "empty"]


@pytest.fixture(scope="module")
def imputer():
    return RBMImputer(6).fit(SEEN)


@pytest.fixture(scope="module")
def draws(imputer):
    return imputer.sample_missing(SEEN, 4, random_state=0)


def test_every_column_is_filled_with_values_of_its_kind(imputer, draws):
    assert list(imputer.kinds_.values()) == [
        *("ignored", "ignored", "categorical", "positive", "signed"),
        *("integer", "positive", "binary", "positive", "ignored"),
    ]
    for filled in imputer.transform(SEEN), *draws:
        pd.testing.assert_frame_equal(filled[UNTOUCHED], SEEN[UNTOUCHED])
        pd.testing.assert_frame_equal(filled.where(SEEN.notna()).drop(columns="lead"), SEEN.drop(columns="lead"))
        assert filled.drop(columns=UNTOUCHED).notna().all(axis=None)
        assert filled.cover.max() == 100 and filled.colonies.min() == 0
        for text, (low, high) in {"<0.2": (0, 0.2), "<0.3": (0, 0.3), "> 20": (20, 1e4)}.items():
            assert filled.lead[SEEN.lead == text].between(low, high, "neither").all()


def test_estimates_use_the_other_columns(imputer, draws):
    filled = imputer.transform(SEEN)
    for name in "redox", "cover", "clock":
        assert (filled[name] - TRUTH[name])[SEEN[name].isna()].std() < 0.5 * TRUTH[name].std()
    for name in "site", "cloudy":
        assert (filled[name] == TRUTH[name])[SEEN[name].isna()].mean() > 0.8
    drawn, true = (pd.concat(tables).site[np.tile(SEEN.site.isna(), 4)] for tables in (draws, [TRUTH] * 4))
    assert (drawn.value_counts(normalize=True) - true.value_counts(normalize=True)).abs().max() < 0.08


def test_intervals_cover_new_rows(imputer):
    truth = simulate(300, 1)
    seen = as_reported(truth)
    low, high = imputer.intervals(seen, 0.9)
    names = ["lead", "redox", "cover", "clock"]
    covered = (low[names] <= truth[names]) & (truth[names] <= high[names])
    assert 0.84 < covered.to_numpy()[seen[names].isna()].mean() < 0.96
    assert low.site.isna().equals(seen.site.isna())


def test_a_file_and_a_pickle_keep_the_kinds(imputer, tmp_path):
    imputer.save(tmp_path / "imputer.safetensors")
    for copy in load(tmp_path / "imputer.safetensors"), pickle.loads(pickle.dumps(imputer)):
        assert copy.kinds_ == imputer.kinds_ and copy.bounds_ == imputer.bounds_
        pd.testing.assert_frame_equal(copy.intervals(SEEN[:20])[0], imputer.intervals(SEEN[:20])[0])
        pd.testing.assert_frame_equal(*(m.sample_missing(SEEN[:20], 1, random_state=3)[0] for m in (copy, imputer)))


def test_indicators_mark_gaps_and_censored_cells(imputer):
    marking = pickle.loads(pickle.dumps(imputer)).set_params(add_indicator=True)
    filled = marking.transform(SEEN[:40])
    assert list(filled) == list(marking.get_feature_names_out()) and "missingindicator_sample" not in filled
    is_measured = pd.to_numeric(SEEN.lead[:40], errors="coerce").notna()
    assert filled.missingindicator_lead.tolist() == (~is_measured).tolist()


def test_a_new_category_stays_and_a_code_for_a_gap_is_refused(imputer):
    assert imputer.transform(SEEN[:5].assign(site="well")).site.tolist() == ["well"] * 5
    with pytest.raises(InputError, match="'cover' holds -999, outside its range from 0"):
        imputer.transform(SEEN[:5].assign(cover=-999))


@pytest.mark.slow
def test_the_detector_flags_values_that_cannot_occur():
    detector = RBMOutlierDetector(6, n_iter=200, bounds={"cover": (0, 100)}).fit(SEEN)
    rows = as_reported(simulate(200, 2)).astype({"site": object})
    assert 0.01 < (detector.predict(rows) == -1).mean() < 0.1
    for name, value in {"cover": 101.3, "colonies": -999, "site": "well", "lead": "1e6"}.items():
        odd = rows[:5].assign(**{name: value})
        assert (detector.predict(odd) == -1).all() and (detector.explain(odd).idxmax(axis=1) == name).all()


@pytest.mark.parametrize("n_slips, shared", [(15, 0.4), (40, 0.4), (15, 1.0)])
def test_screening_catches_every_slip_of_a_factor_of_100_and_goes_on_detecting(n_slips, shared):
    rng = np.random.default_rng(n_slips)
    x, new = np.exp(shared * rng.normal(size=(2, 300, 1)) + 0.3 * rng.normal(size=(2, 300, 3)))
    x[:n_slips, 1] *= rng.choice([0.01, 100, 100, 100], n_slips)
    x[n_slips, 2] = -999
    detector = RBMOutlierDetector(3)
    flagged = detector.fit_predict(x) == -1
    assert flagged[: n_slips + 1].all() and flagged[n_slips + 1 :].mean() < 0.06
    assert 0.005 < (detector.predict(new) == -1).mean() < 0.08
    assert (detector.predict(new * [1, 10, 1]) == -1).mean() > 0.9


def test_codes_and_unit_slips_are_found_where_most_values_are_equal():
    x = np.random.default_rng(0).lognormal(0, 0.3, (300, 3))
    x[:, 0] = np.where(x[:, 0] < 1.1, 0.5, x[:, 0])
    x[:5, 0] *= 1000
    x[5:10, 1] = 9999
    assert (RBMOutlierDetector(3, contamination=0.01).fit_predict(x)[:10] == -1).all()


def test_a_few_rows_give_no_intervals():
    x = np.random.default_rng(0).lognormal(size=(5, 3))
    with pytest.raises(InputError, match="at least 8 rows"):
        RBMImputer(3, n_iter=1).fit(x).intervals(x * [1, 1, np.nan])


def test_a_plain_rbm_keeps_the_digits_of_a_column_with_an_offset():
    x = TRUTH[["lead", "colonies", "clock"]]
    rbm = GammaRBM(3, recipe="generative", n_iter=200).fit(x)
    filled = rbm.impute(x.assign(clock=np.nan, colonies=np.nan))
    assert (filled.clock - x.clock).std() < 0.5 * x.clock.std() and not (filled.colonies % 1).any()
    row = x[:1].assign(lead=1.0)
    line = pd.concat([row] * 400).assign(clock=1.7e9 + np.linspace(-200, 200, 400))
    marginal = np.exp(rbm.score_samples(row.assign(clock=np.nan)))
    assert np.trapezoid(np.exp(rbm.score_samples(line)), line.clock) == pytest.approx(marginal[0], rel=0.05)
    with pytest.raises(InputError, match="'taken' holds dates"):
        GammaRBM().fit(SEEN[["taken", "cover"]])


def test_a_model_for_codes_refuses_to_impute():
    wine = load_wine().data
    with pytest.raises(InputError, match=r'imputer=True needs.*recipe="generative"'):
        GammaRBM(16, n_iter=1).fit(wine).impute(wine)


def pooled_slope(seed, hide):
    """The error of the slope that Rubin's rules give, and whether its 95% interval covers the truth."""
    rng = np.random.default_rng(seed)
    logs = rng.multivariate_normal(np.zeros(2), [[1, 0.4], [0.4, 1]], 200)
    x = np.exp(np.c_[logs, 0.6 * logs[:, 0] + rng.normal(0, 0.7, 200)])
    table, limits = hide(x)
    tables = RBMImputer(detection_limits=limits, random_state=seed).fit(table).sample_missing(table, 10)
    fits = [stats.linregress(*np.log(filled[:, [0, 2]].T)) for filled in [x, *tables]]
    slopes = np.array([fit.slope for fit in fits[1:]])
    variance = np.mean([fit.stderr**2 for fit in fits[1:]]) + 1.1 * slopes.var(ddof=1)
    return slopes.mean() - fits[0].slope, abs(slopes.mean() - 0.6) < 2.1 * variance**0.5


@pytest.mark.slow
def test_non_detects_do_not_bias_a_pooled_slope():
    def censor(x):
        return np.where((x < 1) & (np.arange(3) == 0), 0, x), [1, 0, 0]

    error, coverage = np.mean([pooled_slope(seed, censor) for seed in range(40)], 0)
    assert abs(error) < 0.02 and coverage >= 0.85


def test_draws_differ_by_the_error_of_the_fitted_mean():
    """With 40 of 400 values known, the mean of the other 360 is uncertain mostly through the fitted model."""
    x = np.exp(np.random.default_rng(0).normal(size=(400, 3)))
    x[40:, 0] = np.nan
    tables = RBMImputer(3, n_iter=200).fit(x).sample_missing(x, 60)
    assert np.std([np.log(table[40:, 0]).mean() for table in tables]) == pytest.approx((1 / 40 + 1 / 360) ** 0.5, 0.35)


@pytest.mark.slow
def test_intervals_hold_on_a_table_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(size=(40, 5)) @ rng.normal(0, 0.4, (5, 80)) + 0.3 * rng.standard_t(5, (40, 80)))
    hidden = rng.random(x.shape) < 0.15
    gaps = np.where(hidden, np.nan, x)
    imputer = RBMImputer().fit(gaps)
    low, high = imputer.intervals(gaps)
    assert 0.85 < ((low <= x) & (x <= high))[hidden].mean() < 0.95
    assert np.log(imputer.transform(gaps) / x)[hidden].std() < 0.5
