"""One suite over all unit types, against SciPy, quadrature, enumeration and autodiff."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from gammabm.models.units import Bernoulli, Gamma, Gaussian, NonzeroBernoulli, TruncatedGamma
from gammabm.models.units.gamma_sampler import log_quantile, sample_log_gamma
from gammabm.models.units.special import log_gamma
from gammabm.runtime import random

N = 40_000


def truncated(shape, rate, floor):
    whole = stats.gamma(shape, scale=1 / rate)
    return (
        TruncatedGamma(floor),
        [-rate, shape],
        (floor, floor + 40 / rate),
        lambda v: 1 - whole.sf(v) / whole.sf(floor),
    )


CONTINUOUS = {
    "gaussian": (Gaussian(), [0.75, -0.125], (-30, 30), stats.norm(3, 2).cdf),
    "gamma": (Gamma(), [-0.5, 2.5], (1e-14, 200), stats.gamma(2.5, scale=2).cdf),
    "gamma with a pole": (Gamma(), [-3.0, 0.6], (1e-14, 200), stats.gamma(0.6, scale=1 / 3).cdf),
    "truncated in the bulk": truncated(2.5, 1.5, 1.0),
    "truncated in the tail": truncated(2.0, 40.0, 1.0),
    "truncated and flat": truncated(0.02, 0.05, 1.0),
    "truncated far below": truncated(3.0, 2.0, 1e-10),
}
BINARY = {
    "bernoulli": (Bernoulli(), [-1.0, 0.3, 2.0]),
    "nonzero": (NonzeroBernoulli(), [-2.0, -3.0, -1.5]),
    "nonzero, all but off": (NonzeroBernoulli(), [-120.0, -121.0, -119.5]),
    "nonzero, surely on": (NonzeroBernoulli(), [40.0] * 2 + [0.0]),
}
continuous = pytest.mark.parametrize("units, natural, support, cdf", CONTINUOUS.values(), ids=CONTINUOUS)
binary = pytest.mark.parametrize("units, natural", BINARY.values(), ids=BINARY)


def enumerated(units, natural):
    states = np.array(list(itertools.product([0, 1], repeat=3)))[isinstance(units, NonzeroBernoulli) :]
    return states, states @ natural


def draws(units, natural):
    return np.asarray(jax.jit(units.sample)(random.key(1), jnp.tile(jnp.float32(natural), (N, 1))), float)


@continuous
def test_density_and_mean_against_quadrature(units, natural, support, cdf, x64):
    natural = jnp.array(natural)

    @jax.jit
    def moments(value):
        statistics = units.statistics(value[None])
        return jnp.exp(units.log_density(natural, statistics)) * jnp.append(statistics, 1)

    found = integrate.quad_vec(lambda v: np.asarray(moments(np.float64(v))), *support, epsabs=1e-7, epsrel=1e-7)[0]
    np.testing.assert_allclose(found, [*jax.jit(units.mean)(natural), 1], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("units, natural", [case[:2] for case in (CONTINUOUS | BINARY).values()])
def test_mean_is_the_gradient_of_the_normaliser(units, natural, x64):
    if isinstance(units, TruncatedGamma):  # the limits of its quadrature have kinks, so use differences
        steps = 1e-5 * np.eye(2)
        normaliser = jax.jit(units.log_normaliser)
        gradient = (normaliser(natural + steps) - normaliser(natural - steps)) / 2e-5
    else:
        gradient = jax.jit(jax.grad(units.log_normaliser))(jnp.array(natural))
    np.testing.assert_allclose(jax.jit(units.mean)(jnp.array(natural)), gradient, rtol=1e-5)


@continuous
def test_sampler_against_scipy(units, natural, support, cdf):
    assert stats.kstest(draws(units, natural)[:, 0], cdf).pvalue > 1e-3


@binary
def test_binary_units_against_enumeration(units, natural):
    states, log_mass = enumerated(units, natural)
    mass, natural = special.softmax(log_mass), jnp.float32(natural)
    np.testing.assert_allclose(jax.jit(units.log_normaliser)(natural), special.logsumexp(log_mass), rtol=1e-5)
    np.testing.assert_allclose(jax.jit(units.mean)(natural), mass @ states, atol=2e-5)
    seen = (draws(units, natural)[:, None] == states).all(2).mean(0)
    assert seen.sum() == pytest.approx(1)
    np.testing.assert_allclose(seen, mass, atol=0.01)


@binary
def test_a_move_keeps_the_distribution(units, natural):
    states, log_mass = enumerated(units, natural)
    before = np.float32(draws(units, natural))
    after = np.asarray(jax.jit(units.move)(random.key(2), jnp.tile(jnp.float32(natural), (N, 1)), before))
    np.testing.assert_allclose((after[:, None] == states).all(2).mean(0), special.softmax(log_mass), atol=0.01)
    assert (after != before).any()


@pytest.mark.parametrize("offset", [-200, -20, -4, 0, 30])
def test_the_means_of_many_nonzero_units_and_their_gradients(offset):
    natural = np.random.default_rng(0).normal(offset, 2, 37).astype("f")
    exact = natural.astype(float)
    expected = special.expit(exact) / -np.expm1(-np.logaddexp(0, exact).sum())
    np.testing.assert_allclose(jax.jit(NonzeroBernoulli().mean)(natural), expected, rtol=5e-5)
    assert np.isfinite(jax.jit(jax.jacrev(NonzeroBernoulli().mean))(natural)).all()


@pytest.mark.parametrize("shape", [0.01, 0.1, 0.5, 1, 3, 30, 1e3, 1e4])
def test_log_gamma_sampler_against_scipy(shape):
    logs = jax.jit(sample_log_gamma)(random.key(2), jnp.full(400_000, float(shape), "float32"), 2.0)
    assert np.isfinite(logs).all()
    assert stats.kstest(np.asarray(logs, float) + np.log(2), stats.loggamma(shape).cdf).pvalue > 1e-3


@given(st.floats(0, 1))
@example(0.0)
def test_gamma_quantiles_are_right_to_float32_rounding(position):
    shape, normal = np.float32(2 * 1e5**position**2), np.linspace(-5.3, 5.3, 2001, dtype="f")
    values = float(shape) * np.exp(np.asarray(jax.jit(log_quantile)(shape, normal), float))
    gamma, normal = stats.gamma(float(shape)), normal.astype(float)
    np.testing.assert_allclose(gamma.cdf(values), stats.norm.cdf(normal), rtol=1e-3, atol=0)
    np.testing.assert_allclose(gamma.sf(values), stats.norm.sf(normal), rtol=1e-3, atol=0)
    assert np.abs(gamma.cdf(values) - stats.norm.cdf(normal)).max() < 1.5e-7


@pytest.mark.parametrize("rate", [1e-6, 1.0, 30_000.0])
def test_truncated_moments_need_no_quadrature_at_the_papers_floor_however_small_the_shape(rate):
    floor, shapes = 1e-10, np.float32([1e-9, 1e-5, 1e-3, 0.01, 0.02, 0.029, 0.031, 0.05, 0.3])
    units, natural = TruncatedGamma(floor), np.stack([np.full_like(shapes, -rate), shapes], 1)
    assert units._curve(natural).below_floor()[1]
    means, log_normalisers = jax.jit(units.mean)(natural), jax.jit(units.log_normaliser)(natural)
    y = np.linspace(0, 50, 50_001)
    density = np.exp(shapes[:, None] * y - rate * floor * np.exp(y))
    mass, value, log = (integrate.simpson(density * f, x=y) for f in (1, floor * np.exp(y), y))
    np.testing.assert_allclose(means, np.stack([value, log], 1) / mass[:, None], rtol=2e-5)
    np.testing.assert_allclose(log_normalisers, np.log(mass), rtol=2e-5)


@pytest.mark.parametrize("dtype, tolerance", [("float32", 2e-6), ("float64", 1e-14)])
def test_log_gamma_and_its_derivatives_against_scipy(dtype, tolerance, x64):
    x = np.r_[np.geomspace(1e-12, 1e30, 2000), np.linspace(0.01, 12, 2000), 4, 10].astype(dtype)
    slope, exact = jax.grad(log_gamma), x.astype(float)
    found = jax.jit(jax.vmap(lambda x: (log_gamma(x), slope(x))))(x)
    np.testing.assert_allclose(found, [special.gammaln(exact), special.digamma(exact)], tolerance, tolerance)
    bend = jax.jit(jax.vmap(jax.grad(slope)))(x[2000:])
    np.testing.assert_allclose(bend, special.polygamma(1, exact[2000:]), 10 * tolerance)


def test_a_nan_parameter_gives_nan_and_no_hang():
    assert np.isnan(jax.jit(Gamma().sample)(random.key(0), jnp.array([-1, np.nan]))).all()


@given(st.integers(0, 2**32 - 1), st.integers(0, 2**31 - 2))
def test_noise_is_uniform_and_streams_are_unrelated(seed, label):
    first, second = (np.asarray(random.uniform(random.fold_in(random.key(seed), label + i), (N,))) for i in (0, 1))
    assert first.min() > 0 and first.max() < 1
    assert stats.kstest(first, "uniform").pvalue > 1e-5
    for other in second, np.roll(first, 1), np.roll(second, 1):
        assert abs(np.corrcoef(first, other)[0, 1]) < 5 / np.sqrt(N)
