"""The defaults that depend on the size of a table."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gammabm import recipes


def for_table(n_rows, n_columns):
    settings = recipes.resolve({"recipe": "generative"}, n_columns, n_rows)
    return settings.architecture.n_components, settings.training.batch_size


@given(st.integers(1, 60_000), st.integers(1, 2047))
@example(9999, 64)
@example(10_000, 63)
@example(99, 4)
@example(599, 4)
def test_the_size_grows_smoothly(n_rows, n_columns):
    units, batch = for_table(n_rows, n_columns)
    longer, wider = for_table(n_rows + 1, n_columns), for_table(n_rows, n_columns + 1)
    assert 0 <= longer[0] - units <= 1 and abs(longer[1] - batch) <= 3
    assert abs(wider[0] - units) <= 1 + 0.1 * units


@pytest.mark.parametrize("shape, units", [((30, 5), 4), ((19_000, 7), 12), ((10_000, 64), 100), ((51_000, 129), 400)])
def test_the_sizes_at_the_ends(shape, units):
    assert for_table(*shape)[0] == units
