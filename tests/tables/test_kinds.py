"""What the cells of a column are taken to mean. Nothing here trains a model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from gammabm import InputError, RBMImputer
from gammabm.estimators import inputs
from gammabm.estimators.sheets import Sheet
from gammabm.inference.posterior import Evidence
from gammabm.tables import cell_bounds
from gammabm.tables.columns import Number

RNG, N = np.random.default_rng(0), 200
SKEWED = RNG.lognormal(3, 0.6, N)


def inferred(table, **options):
    imputer = RBMImputer(**options)
    sheet = Sheet.of(imputer, table, reset=True)
    schema = imputer._infer_schema(sheet, None)
    return schema, sheet.cells(schema)


def column(values, label="x", **options):
    return inferred(pd.DataFrame({label: values, "other": SKEWED}), **options)[0].columns[0]


KINDS = [
    ("positive", SKEWED),
    ("positive", [f"<{limit}" for limit in (1, 2)] * 10 + list(map(str, range(3, 183)))),
    ("positive", np.r_[-999, SKEWED[1:]]),
    ("positive", pd.arrays.IntervalArray.from_arrays(SKEWED, SKEWED + 1)),
    ("positive", np.r_[-999, -9999.9, SKEWED[2:]]),
    ("positive", np.r_[3.7, np.zeros(N - 1)]),
    ("binary", np.ones(N, bool)),
    ("ignored", [None, *(f"{row:06}" for row in range(1, N))]),
    ("ignored", [str(10**17 + 7919 * row) for row in range(N)]),
    ("ignored", pd.Categorical([f"S{row}" for row in range(N)])),
    ("integer", np.r_[-9, -9, SKEWED[2:].round()]),
    ("categorical", RNG.choice(["1:40", "1:80", "1:160"], N)),
    ("signed", SKEWED - 20),
    ("signed", np.r_[-0.5, SKEWED[1:]]),
    ("integer", RNG.poisson(3, N)),
    ("integer", pd.array([None, *RNG.integers(-1, 2, N - 1)], "Int64")),
    ("binary", RNG.integers(1, 3, N)),
    ("binary", RNG.random(N) < 0.5),
    ("binary", RNG.choice(["f", " m", "m "], N)),
    ("categorical", RNG.choice(["Adelie Penguin (P. adeliae)", "Gentoo penguin (P. papua)", "Chinstrap", None], N)),
    ("categorical", pd.Categorical(RNG.integers(5, size=N))),
    ("ignored", np.arange(N) + 1001),
    ("ignored", [f"S{row:03}" for row in range(N)]),
    ("ignored", ["Not enough blood for isotopes.", "No sample was obtained."] * 10 + [None] * (N - 20)),
    ("ignored", RNG.choice(["2007-11-11", "2007-11-12", "2008-01-02"], N)),
    ("ignored", pd.to_datetime([None, *pd.date_range("2020-01-01", periods=N - 1)])),
    ("ignored", pd.date_range("2020-01-01", periods=N).date),
    ("ignored", np.full(N, np.nan)),
]


@pytest.mark.parametrize("kind, values", KINDS)
def test_kinds(kind, values):
    assert column(values).kind == kind


def test_a_stated_kind_or_a_label_decides():
    counts = RNG.poisson(3, N)
    for kind in "positive", "signed", "categorical", "ignored":
        assert column(counts, kinds={"x": kind}).kind == kind
    assert [column(counts, label).kind for label in ("patient_id", "SampleID", "acid")] == [*["ignored"] * 2, "integer"]


@pytest.mark.parametrize(
    "values, bounds",
    [
        (SKEWED, (0, np.inf)),
        (SKEWED.round(), (1, np.inf)),
        (np.minimum(SKEWED, 40), (0, 40)),
        (100 * RNG.beta(8, 1.5, N), (0, 100)),
        (RNG.integers(1, 6, N), (1, 5)),
        (np.r_[[99] * 5, RNG.integers(2, size=N - 5)], (0, 1)),
        (RNG.normal(98.2, 0.5, N), (0, np.inf)),
        (["<20.5"] + [str(value) for value in np.maximum(SKEWED, 20)[1:]], (0, np.inf)),
        ([">40"] + [str(value) for value in np.minimum(SKEWED, 40)[1:]], (0, np.inf)),
    ],
)
def test_a_bound_is_inferred_only_from_evidence(values, bounds):
    assert column(values).bounds == bounds


def test_stated_bounds_take_the_place_of_inferred_ones():
    assert column(np.minimum(SKEWED, 40), bounds={"x": (None, np.inf)}).bounds == (0, np.inf)


@pytest.mark.parametrize(
    "values, answer, expected",
    [
        ([" a", " b"] * 6 + [None], 1, " b"),
        (pd.Categorical([" a", " b"] * 6 + [None]), 1, " b"),
        (pd.array([*range(100, 124, 2), None], "UInt8"), 260, 260),
        (pd.array([True, False] * 6 + [None], "boolean"), 1, True),
    ],
)
def test_a_filled_cell_is_written_as_its_column_writes_it(values, answer, expected):
    frame = pd.DataFrame({"x": values})
    schema, given_cells = inferred(frame)
    sheet = Sheet.of(RBMImputer(), frame, reset=True)
    filled = sheet.filled(schema, np.full((13, 1), float(answer)), given_cells.unknown)
    assert filled.x.tolist() == [*frame.x[:12], expected]
    assert filled.x.dtype == frame.x.dtype or answer == 260


def test_a_censored_cell_with_an_offset_is_filled_within_its_bounds():
    schema, given_cells = inferred(pd.DataFrame({"x": [">1700000010", *map(str, 1.7e9 + SKEWED)]}))
    assert schema.within(np.full((1, 1), 1.7e9 + 30), given_cells.take(slice(1))) == 1.7e9 + 30


def test_filled_values_keep_to_steps_and_to_stated_bounds():
    latent = np.geomspace(1e-3, 1e3, 9999)[:, None]
    assert set(column(RNG.choice([0, 2.5, 10], N)).decode(latent).ravel()) == {0, 2.5, 10}
    assert set(column(RNG.integers(1, 6, N), bounds={"x": (0.5, 5.5)}).decode(latent).ravel()) == {1, 2, 3, 4, 5}


def test_pixels_share_the_end_of_their_scale():
    columns = inferred(load_digits().data)[0].columns
    assert {own.bounds for own in columns if isinstance(own, Number)} == {(0, 16)}


@pytest.mark.parametrize(
    "values, options, words",
    [
        (["ND", *map(str, SKEWED[1:])], {}, "'x' holds 'ND'"),
        ([pd.Timestamp("2020-03-01"), *SKEWED[1:]], {}, "'x' holds Timestamp"),
        ([f"{value:.2f}".replace(".", ",") for value in SKEWED], {}, "decimal point"),
        ([f"{value:.2f} mg/L" for value in SKEWED], {}, "no unit"),
        (np.r_[np.inf, SKEWED[1:]], {}, "'x' holds infinity"),
        (SKEWED, {"kinds": {"y": "signed"}}, "names the column 'y'"),
        (SKEWED, {"kinds": {"x": "ordinal"}}, "choose from"),
        (SKEWED, {"kinds": {"x": "binary"}}, "1 to 2 values, not 200"),
        (SKEWED, {"bounds": {"x": (5, 1)}}, "lower bound first"),
        (SKEWED, {"bounds": {"x": 100}}, "two numbers"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(values, options, words):
    with pytest.raises(InputError, match=words):
        column(values, **options)


@pytest.mark.parametrize(
    "cell, bounds",
    [
        ("<0.5", (-np.inf, 0.5)),
        ("> 2420", (2420, np.inf)),
        ("≤ 1e-3", (-np.inf, 1e-3)),
        (">=.5", (0.5, np.inf)),
        ("−2", (-2, -2)),
        (pd.Interval(1, 2), (1, 2)),
        (pd.Interval(3, 3, closed="both"), (3, 3)),
    ],
)
def test_cells_as_a_laboratory_writes_them(cell, bounds):
    assert cell_bounds.bounds_of(cell) == pytest.approx(bounds)


def test_limits_follow_labels_and_never_positions():
    np.testing.assert_array_equal(inputs.limits({0: 12.0}, [2, 1, 0]), [0, 0, 12])
    np.testing.assert_array_equal(inputs.limits(pd.Series({"b": 1, "a": 2}), ["a", "b"]), [2, 1])
    for given_limits in pd.Series([1.0, 2.0]), pd.Series({"A": 1, "B": 2}):
        with pytest.raises(InputError, match="which the table does not have"):
            inputs.limits(given_limits, ["a", "b"])


def test_a_limit_must_not_replace_many_measurements():
    x = np.where(SKEWED < 20, RNG.choice([0, 10, 20 / 2**0.5], N), SKEWED)[:, None]
    cell_bounds.check_limits(Evidence.of(x), np.float32([20]), ["lead"])
    with pytest.raises(InputError, match=r"'lead' would replace \d+ different"):
        cell_bounds.check_limits(Evidence.of(x), np.float32([20_000]), ["lead"])


@pytest.mark.parametrize("values", [values for kind, values in KINDS if kind != "ignored"] + [1.7e9 + SKEWED])
@given(st.floats(0.01, 0.99))
def test_any_latent_value_within_a_cells_bounds_decodes_to_that_cell(values, share):
    schema, given_cells = inferred(pd.DataFrame({"x": values}))
    known = ~given_cells.unknown & ~schema.is_impossible(given_cells)
    latent = schema.encode(given_cells)
    lower = np.where(np.isfinite(latent.lower), latent.lower, latent.upper.clip(max=1e9) / 2)
    upper = np.where(np.isfinite(latent.upper), latent.upper, 2 * lower)
    decoded = schema.decode(np.float32(lower + share * (upper - lower)))
    np.testing.assert_allclose(decoded[known], given_cells.lower[known], rtol=0, atol=1e-3)
