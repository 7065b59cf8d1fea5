"""The compiled programs that the Python API keeps between processes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.stages import Lowered

from gammabm.runtime.compilation import jit

X = np.arange(4, dtype=np.float32)


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    found, compile = [], Lowered.compile
    monkeypatch.setattr(Lowered, "compile", lambda self: found.append(self) or compile(self))
    return found


def scaled(factors):
    """A new function each time, as in a new process."""
    return jit(lambda x: {"result": jnp.outer(x, factors).sum(1)})


def test_a_program_is_compiled_once_and_again_if_its_file_is_damaged(compilations, tmp_path):
    for _ in range(2):
        np.testing.assert_array_equal(scaled(X)(X)["result"], 6 * X)
    assert len(compilations) == 1
    (path,) = (tmp_path / "gammabm").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    np.testing.assert_array_equal(scaled(X)(X)["result"], 6 * X)
    assert len(compilations) == 2


def test_programs_that_differ_in_one_constant_or_in_the_argument_used_are_kept_apart(compilations):
    factors = np.zeros(100_000, np.float32)
    for value in 1, 2:
        factors[50_000] = value
        np.testing.assert_array_equal(scaled(factors.copy())(X)["result"], value * X)
    choose = jit(lambda index, *pair: pair[index] + 1, static_argnums=0)
    assert [float(choose(index, X, -X)[1]) for index in (0, 1)] == [2, 0]


def test_each_type_of_argument_gets_its_own_program(compilations):
    halve = jit(lambda x: x / 2)
    for x in 3, 3.0, np.float64(3), np.full(2, 3, np.int32), jnp.full(3, 3.0), np.full(3, 3.0):
        np.testing.assert_array_equal(halve(x), np.asarray(x) / 2)
    with jax.enable_x64():
        assert halve(np.full(3, 3.0)).dtype == np.float32
