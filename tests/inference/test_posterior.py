"""Every kind of evidence against quadrature, and the Gaussian conditional against its closed form."""

import itertools
from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from gammabm import GammaRBM, InputError
from gammabm.inference import likelihood
from gammabm.inference.gaussian import Conditional
from gammabm.inference.posterior import Evidence, NoisyEvidence, Posterior
from gammabm.inference.posterior.guide import Guide
from gammabm.runtime import random

RNG = np.random.default_rng(0)
TABLE = RNG.gamma(6, size=(2000, 1)) * RNG.gamma(12, size=(2000, 2)) / 72
LOGS = np.linspace(-5, 3, 400)
KEY = random.key(0)


@cache
def model(whiten):
    return GammaRBM(8, recipe="generative", whiten=whiten, n_iter=50).fit(TABLE).model_


def distance(draws, logs, mass):
    """Kolmogorov's, between draws and the distribution that has this mass at these logarithms."""
    return stats.kstest(np.log(draws.ravel()), lambda x: np.interp(x, logs, mass.cumsum() - mass / 2))[0]


@pytest.mark.parametrize("whiten", [True, False])
@pytest.mark.parametrize("lower, upper", [(1.5, np.inf), (-np.inf, 0.6), (0, 0.6), (0.5, 1.4), (2.0, 2.01)])
def test_bounds_on_either_side(whiten, lower, upper):
    logs = np.linspace(np.log(max(lower, 0.01)), np.log(min(upper, 20)), 2000)
    line = np.column_stack([np.ones(len(logs)), np.exp(logs)])
    log_mass = likelihood.unnormalised_log_density(model(whiten), line) + logs + np.log(logs[1] - logs[0])
    mass = special.softmax(log_mass)
    posterior = Posterior(model(whiten), Evidence.of(np.tile([1.0, np.nan], (32, 1)), lower, upper), KEY)
    drawn = posterior.draws(32)
    assert (drawn[..., 0] == 1).all() and (drawn[..., 1] > lower).all() and (drawn[..., 1] < upper).all()
    assert distance(drawn[..., 1], logs, mass) < 0.06
    spread = np.sqrt(np.cov(logs, aweights=mass))
    assert np.log(posterior.estimate()[0, 1]) == pytest.approx(mass @ logs, abs=0.2 * spread)
    assert posterior.log_marginal()[0] == pytest.approx(special.logsumexp(log_mass), abs=0.15)


def test_crossed_bounds_are_refused():
    with pytest.raises(InputError, match="lower bound"):
        Evidence.of(np.array([[np.nan]]), 2, 1)


@pytest.mark.parametrize("noise_power", [0.02, 0.3, 30])
def test_noisy_draws_and_intervals_against_quadrature(noise_power):
    observed, grid = np.array([1.6, 0.5]), np.exp(list(itertools.product(LOGS, LOGS)))
    sigma = np.sqrt(noise_power / 2)
    rice = np.log(special.i0e(grid * observed / sigma**2)) - (grid - observed) ** 2 / (2 * sigma**2)
    log_mass = likelihood.unnormalised_log_density(model(False), grid) + (rice + np.log(grid)).sum(1)
    mass = special.softmax(log_mass).reshape(len(LOGS), -1).sum(1)
    rows = np.tile(observed, (32, 1))
    posterior = Posterior(model(False), NoisyEvidence(rows, np.full(rows.shape, noise_power), rows), KEY)
    assert distance(posterior.draws(32)[..., 0], LOGS, mass) < 0.06
    estimate, low, high = posterior.with_interval(0.8)[:, 0, 0]
    covered = np.diff(np.interp(np.log([low, high]), LOGS, mass.cumsum() - mass / 2))
    assert covered == pytest.approx(0.8, abs=0.12) and estimate == posterior.estimate()[0, 0]
    np.testing.assert_array_equal(posterior.codes(), model(False).encode(np.float32(posterior.estimate())))


def test_questions_that_noisy_evidence_cannot_answer_are_refused():
    evidence = NoisyEvidence(TABLE[:2], TABLE[:2], TABLE[:2])
    with pytest.raises(InputError, match="noisy values"):
        Posterior(model(False), evidence, KEY).log_marginal()
    with pytest.raises(InputError, match="not whitened"):
        Posterior(model(True), evidence, KEY).estimate()


def random_conditional(seed, n_rows=1):
    """Two known values, and then a gap, a value below a bound, one above a bound, and one between two."""
    rng = np.random.default_rng(seed)
    root, (a, b, c) = rng.normal(size=(6, 6)), rng.normal(size=3)
    lower = np.r_[[-np.inf] * 4, b, c]
    upper = np.r_[[np.inf] * 3, a, np.inf, c + rng.uniform(0.1, 3)]
    values = np.r_[rng.normal(size=2), 0, a - 1, b + 1, c + 0.05]
    parts = (np.tile(part, (n_rows, 1)) for part in (values, np.arange(6) >= 2, lower, upper))
    return Conditional(root @ root.T + 0.1 * np.eye(6), *parts)


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_laplace_is_the_exact_conditional_or_the_mode_under_a_barrier(seed):
    bounded = random_conditional(seed)
    precision, known = bounded.precision, bounded.values[0, :2]
    free = Conditional(precision, bounded.values, bounded.unknown).laplace()
    covariance = np.linalg.inv(precision[2:, 2:])
    np.testing.assert_allclose(free.centre[0, 2:], -covariance @ precision[2:, :2] @ known, atol=1e-8)
    np.testing.assert_allclose((free.root[0].T @ free.root[0])[2:, 2:], covariance, atol=1e-8)

    def loss(unknown):
        y = np.r_[known, unknown]
        slack = np.r_[y - bounded.lower[0], bounded.upper[0] - y]
        return y @ precision @ y / 2 - np.log(slack[np.isfinite(slack)].clip(1e-300)).sum()

    found = bounded.laplace().centre[0, 2:]
    assert loss(found) < optimize.minimize(loss, found, method="Nelder-Mead").fun + 1e-3


@settings(max_examples=5)
@given(st.integers(0, 2**32 - 1))
def test_the_guide_stays_within_the_bounds_and_knows_its_jacobian(seed):
    conditional = random_conditional(seed)
    guide, normal = Guide.of(conditional), np.random.default_rng(seed).normal(size=(1, 1, 6)).astype("f")
    y, log_det = guide.place(normal)
    assert ((conditional.lower < y) & (y < conditional.upper)).all()
    jacobian = jax.jacfwd(lambda z: guide.place(z)[0])(normal).reshape(6, 6)[2:, 2:]
    assert log_det.item() == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=5e-3)


@pytest.mark.parametrize("lower, upper", [(-np.inf, -9), (9, np.inf), (-1, 0.5), (30, 31), (-np.inf, np.inf)])
def test_a_sweep_draws_truncated_normals_far_into_both_tails(lower, upper):
    conditional = Conditional(np.array([[4.0]]), np.zeros((4000, 1)), np.ones((4000, 1), bool), lower, upper)
    drawn = conditional.sweep(np.random.default_rng(0).random((4000, 1)))[:, 0]
    assert stats.kstest(drawn, stats.truncnorm(2 * lower, 2 * upper, scale=0.5).cdf).pvalue > 1e-3
