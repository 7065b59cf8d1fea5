"""Every transform against its own inverse, and its log-determinant against autodiff."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gammabm.models.transforms import Scaling, Whitening
from gammabm.models.transforms.base import Composed, Inverted
from gammabm.models.transforms.steps import Affine, Compress, Log
from gammabm.models.transforms.warp import Warp

A, B = np.array([0.3, 2.0, 40.0]), np.array([5.0, 0.1, 1.5])
WARP = Warp(np.array([0.0, 1, 0]), A, B / 5, B, np.array([0.5, 1, 1.4]), B / 9, A / 50, B)
LEARNED = {"knee": B / 5, "matrix": np.outer(A, B) / 999}
TRANSFORMS = {
    "composed": Composed((Log(), Affine(A, B))),
    "positive": Scaling("positive", 0 * A, B, A, A, B),
    "log": Scaling("log", A, B, A, A, B),
    "real": Scaling("real", A, B, A, A, B),
    "scaled and warped": Scaling("positive", 0 * A, B, A, A, B).warp,
    "warp": WARP,
    "whitening": Whitening("positive", WARP, 0 * A, np.eye(3) + np.outer(B, A) / 99, None, None, 0.15, LEARNED),
    "inverted": Inverted(Composed((Affine(A, B), Compress(A + 30)))),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@given(st.lists(st.floats(0.01, 100), min_size=3, max_size=3).map(np.array))
def test_inverse_and_log_det(transform, x):
    with jax.enable_x64():
        np.testing.assert_allclose(transform.inverse(transform.forward(x)), x, rtol=1e-6)
        assert transform.log_det(x) == pytest.approx(np.linalg.slogdet(jax.jacfwd(transform.forward)(x))[1], abs=1e-6)


@pytest.mark.parametrize("name", ["positive", "log", "real", "whitening"])
def test_the_two_halves_make_the_whole(name, x64):
    transform, x = TRANSFORMS[name], np.array([0.4, 3.0, 20.0])
    np.testing.assert_allclose(transform.mixing.forward(transform.warp.forward(x)), transform.forward(x))
