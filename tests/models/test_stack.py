"""The bound and the samples of small stacks, against sums over all their states that NumPy and SciPy compute."""

import itertools

import numpy as np
import pytest
from conftest import plan_for
from scipy import special, stats

from gammabm import BernoulliRBM, GammaRBM, GaussianRBM, InputError, RBMImputer, load
from gammabm.inference import bound
from gammabm.models import stack
from gammabm.models.paper_form import paper_parameters
from gammabm.runtime.compilation import to_device

WIDTHS = 5, 4, 3


def clusters(n_rows, seed=0):
    centres = np.random.default_rng(0).normal(0, 1, (4, 4))
    rng = np.random.default_rng(seed)
    return np.exp(centres[rng.integers(4, size=n_rows)] + rng.normal(0, 0.4, (n_rows, 4)))


@pytest.fixture(scope="module")
def deep():
    return GammaRBM(WIDTHS, recipe="generative", whiten=False).fit(clusters(600))


def states(n_units):
    return np.array(list(itertools.product([0, 1], repeat=n_units)), float)


def log_bernoulli(logits, on):
    """(rows of logits, states)."""
    return logits @ on.T - np.logaddexp(0, logits).sum(1, keepdims=True)


class Enumerated:
    def __init__(self, estimator):
        self.first = paper_parameters(stack.bottom(estimator.model_))
        self.scale = np.asarray(estimator.model_.network.transform.scale, float)
        params = {name: np.asarray(array, float) for name, array in estimator.to_jax().params.items()}
        (w2, b2, c2), (w3, b3, c3) = (
            [params[f"main.layer{number}.{name}"] for name in ("weights", "visible_bias", "hidden_bias")]
            for number in (2, 3)
        )
        self.h1, h2, h3 = map(states, WIDTHS)
        top = h2 @ w3 @ h3.T + (h2 @ b3)[:, None] + h3 @ c3
        self.log_joint = log_bernoulli(h2 @ w2.T + b2, self.h1).T + special.logsumexp(top, 1) - special.logsumexp(top)
        self.log_q2 = log_bernoulli(self.h1 @ w2 + c2, h2)
        self.shape = self.h1 @ self.first.V.T + self.first.alpha0
        self.rate = -(np.exp(self.h1) @ self.first.W.T + self.first.b) / self.scale
        self.encode = estimator.encode

    def log_likelihoods(self, x):
        return stats.gamma.logpdf(x[:, None], self.shape, scale=1 / self.rate).sum(-1)

    def log_density(self, x):
        return special.logsumexp(self.log_likelihoods(x) + special.logsumexp(self.log_joint, 1), 1)

    def bound(self, x):
        v = x / self.scale
        logits = (np.e - 1) * (v @ self.first.W + self.first.c) + np.log(v) @ self.first.V + self.first.d
        log_q = log_bernoulli(logits, self.h1)[:, :, None] + self.log_q2
        return (np.exp(log_q) * (self.log_likelihoods(x)[:, :, None] + self.log_joint - log_q)).sum((1, 2))


def test_the_score_is_the_variational_bound(deep):
    x, exact = clusters(200, 1), Enumerated(deep)
    np.testing.assert_allclose(deep.score_samples(x), exact.bound(x), atol=0.1)
    assert 0 < (exact.log_density(x) - deep.score_samples(x)).mean() < 1
    np.testing.assert_allclose(deep.score_samples(x[::-7]), deep.score_samples(x)[::-7], atol=1e-6)


def test_the_bound_of_a_row_with_a_gap_is_below_its_marginal_density_and_near_it(deep):
    x, exact = clusters(40, 1), Enumerated(deep)
    known = stats.gamma.logpdf(x[:, None, 1:], exact.shape[:, 1:], scale=1 / exact.rate[:, 1:]).sum(-1)
    marginal = special.logsumexp(known + special.logsumexp(exact.log_joint, 1), 1)
    x[:, 0] = np.nan
    assert 0 < (marginal - deep.score_samples(x)).mean() < 1
    assert deep.transform(x).shape == (40, 3)


def test_samples_have_the_exact_moments(deep):
    exact = Enumerated(deep)
    mass = np.exp(exact.log_joint).sum(1)
    means = special.digamma(exact.shape) - np.log(exact.rate)
    second = means.T * mass @ means + np.diag(mass @ special.polygamma(1, exact.shape))
    logs = np.log(deep.sample(40_000, random_state=0))
    np.testing.assert_allclose(logs.mean(0), mass @ means, atol=0.03)
    np.testing.assert_allclose(logs.T @ logs / len(logs), second, atol=0.06)


def test_the_bound_holds_where_the_first_layer_may_not_be_all_off():
    x = clusters(30)
    params = {"weights": np.array([[2.0], [-1]]), "visible_bias": np.array([1.0, -2]), "hidden_bias": np.zeros(1)}
    untrained = plan_for(x.astype(np.float32), n_components=2, biases="bd").network
    network = stack.grown(untrained, to_device(params))
    first, upper = (layer.rbm() for layer in stack.layers(network))
    h = states(2)[1:].astype(np.float32)
    v = first.visible.statistics(network.transform.forward(x.astype(np.float32)))
    posterior = special.softmax(np.asarray(first.hidden_natural(v)) @ h.T, 1)
    expected = posterior @ np.asarray(first.hidden_free_energy(h) - upper.free_energy(h))
    np.testing.assert_allclose(bound.gain(network, x), expected, atol=0.2)


def test_upper_layers_leave_the_first_as_a_single_rbm_would_be(deep):
    x = clusters(600)
    single = GammaRBM(WIDTHS[0], recipe="generative", whiten=False).fit(x)
    np.testing.assert_allclose(deep.encode(x, layer=1), single.transform(x), atol=1e-6)
    np.testing.assert_allclose(deep.to_jax().encode(x, layer=2), deep.encode(x, layer=2), atol=1e-5)
    assert deep.score(clusters(300, 1)) > single.score(clusters(300, 1)) - 1


def test_a_stack_is_saved_whole(deep, tmp_path):
    x = clusters(20, 1)
    deep.save(tmp_path / "deep.safetensors")
    loaded = load(tmp_path / "deep.safetensors")
    assert loaded.n_components == WIDTHS and loaded.components_.shape == (3, 4)
    np.testing.assert_array_equal(loaded.score_samples(x), deep.score_samples(x))
    np.testing.assert_array_equal(loaded.inverse_transform(loaded.transform(x)), deep.inverse_transform(deep.encode(x)))


def test_what_a_stack_cannot_do_is_refused(deep):
    x = clusters(20, 1)
    gaps = np.where(x > 2, np.nan, x)
    attempts = [
        lambda: deep.impute(gaps),
        lambda: deep.sample_missing(gaps),
        lambda: deep.partial_fit(x),
        lambda: deep.paper_parameters(),
        lambda: deep.to_jax().log_prob(x),
        lambda: RBMImputer(WIDTHS).fit(x),
        lambda: GammaRBM(WIDTHS, recipe="generative", imputer=True).fit(x),
    ]
    for attempt in attempts:
        with pytest.raises(InputError, match="stack"):
            attempt()
    for widths in (), (4, 0), (4, 2.5), "4,2", (2,) * 9:
        with pytest.raises(InputError, match="n_components"):
            GammaRBM(widths).fit(x)
    with pytest.raises(InputError, match="layer"):
        deep.encode(x, layer=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator, change",
    [
        (GammaRBM((8, 6), recipe="generative"), lambda x: np.where(x < 0.2, 0, x)),
        (GaussianRBM((8, 6), recipe="generative"), np.log),
        (BernoulliRBM((8, 6), recipe="generative"), lambda x: np.tile(x > 1, 2).astype(float)),
    ],
)
def test_other_first_layers_learn_how_columns_go_together(estimator, change):
    estimator.fit(change(clusters(600)))
    x = change(clusters(200, 1))
    assert estimator.score(x) > estimator.score(np.random.default_rng(0).permuted(x, axis=0)) + 1
    correlations = [stats.spearmanr(rows).statistic for rows in (x, estimator.sample(2000, random_state=0))]
    assert np.abs(np.subtract(*correlations)).mean() < 0.1
