"""Every transform against its own inverse, and its log-determinant against autodiff."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gammabm.models.scaling import ColumnScaling, Moments
from gammabm.models.transforms import Affine, Composed, Inverted, Log
from gammabm.models.whitening import Compress, Exp, Linear, Warp

A, B = np.array([0.3, 2.0, 40.0]), np.array([5.0, 0.1, 1.5])
TRANSFORMS = {
    "composed": Composed((Log(), Affine(A, B))),
    "positive": ColumnScaling("positive", 0 * A, B, A),
    "log": ColumnScaling("log", A, B, A),
    "real": ColumnScaling("real", A, B, A),
    "z-scores": Moments(A, B).z_scores("positive"),
    "warp": Warp(np.array([0.0, 1, 0]), A, B / 5, B, np.array([0.5, 1, 1.4]), B / 9, A / 50, B),
    "whitening": Composed((Log(), Linear(np.eye(3) + np.outer(B, A) / 99), Compress(B + 1), Exp())),
    "inverted": Inverted(Composed((Affine(A, B), Compress(A + 30)))),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
@given(st.lists(st.floats(0.01, 100), min_size=3, max_size=3).map(np.array))
def test_inverse_and_log_det(transform, x):
    with jax.enable_x64():
        np.testing.assert_allclose(transform.inverse(transform.forward(x)), x, rtol=1e-6)
        assert transform.log_det(x) == pytest.approx(np.linalg.slogdet(jax.jacfwd(transform.forward)(x))[1], abs=1e-6)
