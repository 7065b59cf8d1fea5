"""Every RBM against its energy as the paper prints it, written out again here."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.nn import sigmoid, softplus
from scipy import special, stats

from gammabm import recipes
from gammabm.inference import gibbs
from gammabm.models.architectures.balanced import beta_prior
from gammabm.models.model import Network, Parameters
from gammabm.models.transforms import Scaling
from gammabm.models.units import NonzeroBernoulli
from gammabm.runtime import random
from gammabm.training.objectives.contrastive import Contrastive

D, H = 2, 3
STATES = np.array(list(itertools.product([0.0, 1.0], repeat=H)))
LINKS = {"softplus": softplus, "exp": jnp.exp}
pytestmark = pytest.mark.usefixtures("x64")


def printed_energy(model, p, v, h):
    if model.kind == "bernoulli":  # Eq. 4
        return -v @ p["weights"] @ h - p["visible_bias"] @ v - p["hidden_bias"] @ h
    if model.kind == "gauss-amp":  # Eq. 8
        quadratic = 0.5 * (v**2 / jnp.exp(p["log_variance"])).sum()
        return quadratic - v @ p["weights"] @ h - p["visible_bias"] @ v - p["hidden_bias"] @ h
    links = [LINKS[getattr(model, name, "softplus")] for name in ("rate_link", "shape_link")]
    w, u = -links[0](p["weights"][0]), links[1](p["weights"][1])
    if model.kind == "gamma-gamma":  # Eqs. 54-55 and 60
        return -v @ w @ h - jnp.log(v / 1e-10) @ u @ jnp.log(h / 1e-10) + jnp.log(v).sum() + jnp.log(h).sum()
    linear, log = (1 - sigmoid(p["balance"]), sigmoid(p["balance"])) if "balance" in p else (1, 1)  # Eq. 42
    off = ("b" in model.biases) - model.epsilon  # Eq. 24, or Eq. 21 without b
    c, d = (p.get(name, jnp.zeros(H)) for name in "cd")
    coupling = (linear * v) @ w @ (jnp.exp(h) - off) + (log * jnp.log(v)) @ (u @ h - 1 + model.epsilon)
    return -coupling - c @ (jnp.exp(h) - 1) - d @ h


PRINTED = [
    {"kind": "bernoulli"},
    {"kind": "gauss-amp"},
    *({"biases": letters} for letters in ("bd", "bcd", "bc", "b", "cd")),
    {"rate_link": "exp"},
    {"rate_link": "exp", "shape_link": "exp"},
    {"epsilon": 0.3},
    {"kind": "gamma-balanced"},
    {"kind": "gamma-gamma"},
]
ADAPTIVE = [{"parametrisation": "adaptive"}, {"kind": "gamma-gamma", "parametrisation": "adaptive"}]
BINARY_HIDDEN = [case for case in PRINTED + ADAPTIVE if case.get("kind") != "gamma-gamma"]


def build(options, n_hidden=H, n_visible=D):
    rng = np.random.default_rng(0)
    model = recipes.resolve({"recipe": "paper", "n_components": n_hidden} | options).architecture
    rows = rng.gamma(3, 0.4, (5, n_visible))
    rows = (rows > 1).astype(float) if options.get("kind") == "bernoulli" else rows
    start = model.initialise(rng, rows)
    params = {k: jnp.array(p if k.startswith("columns") else rng.normal(0, 0.5, p.shape)) for k, p in start.items()}
    return model, params, model.rbm(params), jnp.array(rows)


def hidden_states(rbm):
    return STATES[isinstance(rbm.hidden, NonzeroBernoulli) :]


@pytest.mark.parametrize("options", PRINTED, ids=str)
def test_energy_is_the_printed_one(options):
    model, params, rbm, rows = build(options)
    h = STATES[5] + (0 if model.binary_hidden else 0.3)
    expected = jax.vmap(lambda v: printed_energy(model, params, v, h))(rows)
    np.testing.assert_allclose(rbm.energy(rbm.visible.statistics(rows), rbm.hidden.statistics(h)), expected, 1e-9)


@pytest.mark.parametrize("options", BINARY_HIDDEN, ids=str)
def test_free_energy_and_posterior_against_enumeration(options):
    _, _, rbm, rows = build(options)
    v, states = rbm.visible.statistics(rows), hidden_states(rbm)
    log_joint = -np.asarray(rbm.energy(v[:, None], states))
    np.testing.assert_allclose(rbm.free_energy(v), -special.logsumexp(log_joint, 1))
    np.testing.assert_allclose(rbm.hidden_mean(v), special.softmax(log_joint, 1) @ states)


@pytest.mark.parametrize("options", PRINTED + ADAPTIVE, ids=str)
def test_visible_conditional_against_the_integral_of_the_energy(options):
    model, _, rbm, _ = build(options, n_visible=1)
    grid = np.linspace(-200 if model.binary_hidden else -23, 12, 100_001)
    values, measure = {"bernoulli": (np.array([0.0, 1.0]), 1), "gauss-amp": (grid, grid[1] - grid[0])}.get(
        options.get("kind"), (np.exp(grid), np.exp(grid) * (grid[1] - grid[0]))
    )
    v, h = (rbm.visible.statistics(values[:, None]), rbm.hidden.statistics(STATES[3] + 0.3 * (not model.binary_hidden)))
    log_mass = np.log(measure) - rbm.energy(v, h)
    assert -rbm.hidden_free_energy(h) == pytest.approx(special.logsumexp(log_mass), rel=1e-7)
    np.testing.assert_allclose(rbm.visible_mean(h), special.softmax(log_mass) @ v, rtol=1e-6)


def test_gamma_hidden_units_against_quadrature():
    _, _, rbm, rows = build({"kind": "gamma-gamma"}, n_hidden=1)
    logs = np.linspace(-23, 8, 50_001)
    v, h = rbm.visible.statistics(rows[0]), rbm.hidden.statistics(np.exp(logs)[:, None])
    log_mass = logs + np.log(logs[1] - logs[0]) - rbm.energy(v, h)
    assert -rbm.free_energy(v) == pytest.approx(special.logsumexp(log_mass), rel=1e-8)
    np.testing.assert_allclose(rbm.hidden_mean(v), special.softmax(log_mass) @ h, rtol=1e-6)


@pytest.mark.parametrize("options", PRINTED[:3] + PRINTED[-3:] + ADAPTIVE, ids=str)
def test_contrastive_gradient_against_autodiff_of_the_free_energy(options):
    model, params, rbm, rows = build(options)
    objective, data = Contrastive(2, persistent=True), rbm.visible.statistics(rows)
    network = Network(model, Scaling.identity("real", D), Parameters(params))
    gradient, _, negative = jax.jit(objective.gradient)(network, data, rows, random.key(0))

    def loss(params):
        rbm = model.rbm(params)
        if not model.binary_hidden:  # here the floor is out of reach, so the normaliser is the plain gamma's
            return plain_free_energy(rbm, data) - plain_free_energy(rbm, negative)
        return (rbm.free_energy(data) - rbm.free_energy(negative)).mean() - model.log_prior(params)

    def plain_free_energy(rbm, v):
        minus_rate, shape = jnp.split(rbm.hidden_natural(v), 2, -1)
        return -(jax.scipy.special.gammaln(shape) - shape * jnp.log(-minus_rate * 1e-10)).sum(-1).mean()

    for name, expected in jax.jit(jax.grad(loss))(params).items():
        np.testing.assert_allclose(gradient[f"params.main.{name}"], expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("link, slope", [("exp", np.exp), ("softplus", special.expit)])
def test_gradients_are_equations_34_to_38(link, slope):
    model, params, rbm, rows = build({"biases": "bcd", "rate_link": link, "shape_link": link})
    v, h = rows[0], STATES[5]
    at_state = rbm.energy_gradient(rbm.visible.statistics(v)[None], h[None], -jnp.ones(1))
    (ascent,) = jax.vjp(model.rbm, params)[1](at_state)
    np.testing.assert_allclose(ascent["d"], h)
    np.testing.assert_allclose(ascent["c"], np.exp(h) - 1)  # the constant cancels between the phases
    np.testing.assert_allclose(ascent["weights"][0], slope(params["weights"][0]) * np.outer(v, 1 - np.exp(h)))
    np.testing.assert_allclose(ascent["weights"][1], slope(params["weights"][1]) * np.outer(np.log(v), h))


@pytest.mark.parametrize("options", [PRINTED[0], PRINTED[1], PRINTED[2], PRINTED[-2], ADAPTIVE[0]], ids=str)
@pytest.mark.slow
def test_gibbs_sampling_reaches_the_exact_distribution(options):
    _, _, rbm, rows = build(options)
    states = hidden_states(rbm)
    start = rbm.hidden_natural(rbm.visible.statistics(jnp.tile(rows[0], (10_000, 1))))
    h = jax.lax.fori_loop(
        0, 60, lambda i, h: gibbs.sweep(rbm, random.key(0), i, h).h, gibbs.start(rbm, random.key(0), start)
    )
    expected = special.softmax(-rbm.hidden_free_energy(states)) @ states
    np.testing.assert_allclose(h.mean(0), expected, atol=0.02)


def test_literal_decoder_is_higher_on_soft_codes_and_equal_on_binary_ones():
    (mean, params, _, _), literal = build({}), build({"decoder": "literal"})[0]
    np.testing.assert_allclose(literal.decode(params, STATES[1:]), mean.decode(params, STATES[1:]))
    half = jnp.full(H, 0.5)
    np.testing.assert_allclose(
        literal.decode(params, half) / mean.decode(params, half), (math.e - 1) / 2 / math.expm1(0.5)
    )


@pytest.mark.parametrize("t, s", [(0.5, 0.01), (0.1, 0.01), (0.8, 0.03), (0.5, 1 / 12)])
def test_beta_prior_has_variance_s_and_the_gradient_of_equation_49(t, s):
    alpha, beta = beta_prior(t, s)
    assert stats.beta(alpha, beta).var() == pytest.approx(s)
    model, params, _, _ = build({"kind": "gamma-balanced", "t": t, "s": s, "prior_weight": 0.25})
    gamma = sigmoid(params["balance"])
    expected = 0.25 * gamma * (1 - gamma) * ((alpha - 1) / gamma - (beta - 1) / (1 - gamma))
    np.testing.assert_allclose(jax.grad(model.log_prior)(params)["balance"], expected, atol=1e-12)
