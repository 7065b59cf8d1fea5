"""`to_jax` and `to_torch` against the estimators' own answers, finite differences and exact sums."""

import copy
import io
import pickle
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from conftest import snr
from scipy import stats

from gammabm import AudioModel, BernoulliRBM, GammaGammaRBM, GammaRBM, GaussianRBM, InputError
from gammabm.inference import likelihood
from gammabm.interop.normaliser import Reweighted

RNG = np.random.default_rng(0)
TABLE = RNG.gamma(4, size=(600, 2)) @ RNG.gamma(1, size=(2, 3)) * RNG.gamma(20, size=(600, 3)) * [1e-3, 1, 50]
MODELS = {
    "whitened": GammaRBM(4, recipe="generative", n_iter=20),
    "gamma": GammaRBM(14, density=True, n_iter=20),
    "paper": GammaRBM(4, recipe="paper", n_iter=20),
    "gauss-log": GaussianRBM(4, log=True, n_iter=20),
    "gauss-amp": GaussianRBM(4, recipe="generative", n_iter=20),
    "bernoulli": BernoulliRBM(4, n_iter=20),
    "gamma-gamma": GammaGammaRBM(2, n_iter=5),
}
QUICK = ["whitened", "paper"]
every_model = pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in MODELS]
)
pytestmark = pytest.mark.filterwarnings("ignore:log Z is not")


def table_for(name):
    return (np.median(TABLE, 0) < TABLE) * 1.0 if name == "bernoulli" else TABLE


@cache
def fitted(name):
    return MODELS[name].fit(table_for(name))


@every_model
def test_the_methods_agree_with_the_estimator_under_jit_and_vmap(name):
    rbm, x = fitted(name), table_for(name)[:6]

    def results(machine, x):
        codes = machine.encode(x)
        return codes, machine.decode(codes), machine.log_prob(x), machine.free_energy(x)

    codes, rebuilt, log_prob, free_energy = jax.jit(jax.vmap(results, (None, 0)))(rbm.to_jax(), x.reshape(2, 3, 3))
    np.testing.assert_allclose(codes.reshape(6, -1), rbm.transform(x), 1e-3, 1e-4)
    np.testing.assert_allclose(rebuilt.reshape(6, 3), rbm.inverse_transform(rbm.transform(x)), 1e-3)
    np.testing.assert_allclose(log_prob.ravel(), rbm.score_samples(x), atol=0.01)
    np.testing.assert_allclose(log_prob + free_energy, -rbm.log_partition().value, atol=0.01)


@every_model
def test_gradients_agree_with_finite_differences(name, x64):
    machine, x = fitted(name).to_jax(), jnp.asarray(table_for(name)[:4])
    machine = jax.tree.map(lambda array: array.astype(float), machine)

    @jax.jit
    def losses(machine, x):
        rebuilt = machine.decode(machine.encode(x))
        return jnp.array([machine.log_prob(x).sum(), machine.free_energy(x).sum(), (rebuilt / TABLE.mean(0)).sum()])

    rng, point = np.random.default_rng(1), (machine, x)
    direction = jax.tree.map(lambda a: rng.normal(size=a.shape), machine), rng.normal(size=x.shape) * x
    ends = [losses(*jax.tree.map(lambda p, d, s=s: p + s * d, point, direction)) for s in (-1e-6, 1e-6)]
    gradients = jax.tree.leaves(jax.jit(jax.jacrev(losses, (0, 1)))(*point))
    slopes = sum((g * d).reshape(3, -1).sum(1) for g, d in zip(gradients, jax.tree.leaves(direction), strict=True))
    np.testing.assert_allclose(slopes, (ends[1] - ends[0]) / 2e-6, rtol=1e-3)


@every_model
def test_gibbs_keeps_the_models_distribution_and_has_no_gradient(name):
    rbm = fitted(name)
    machine, drawn = rbm.to_jax(), rbm.sample(2048, random_state=0)
    keys = jax.random.split(jax.random.key(0), len(drawn))
    moved = np.asarray(jax.jit(jax.vmap(machine.gibbs))(keys, drawn))
    assert (moved != drawn).any()
    if name != "paper":  # most of its samples are too small for a float, so they come back as zeros
        assert stats.ks_2samp(moved, drawn, method="asymp").pvalue.min() > 1e-3
    gradients = jax.jit(jax.grad(lambda *args: args[0].gibbs(jax.random.PRNGKey(0), args[1]).sum(), (0, 1)))
    assert not any(g.any() for g in jax.tree.leaves(gradients(machine, drawn[:2])))


@pytest.mark.slow
def test_the_sampled_log_z_has_the_exact_gradient_and_gives_up_far_away():
    model = fitted("whitened").model_
    trained, reweighted = model.network, Reweighted.of(model)
    value, sampled = jax.jit(jax.value_and_grad(reweighted))(trained, trained)
    exact = jax.jit(jax.grad(likelihood.enumerated_log_z))(trained)
    assert value == pytest.approx(model.log_z.value, abs=1e-3)
    for name in "hidden_bias", "weights":
        error = sampled.params.main[name] - exact.params.main[name]
        assert np.linalg.norm(error) < 0.15 * np.linalg.norm(exact.params.main[name])
    far = trained.with_params(main=trained.params.main | {"hidden_bias": trained.params.main["hidden_bias"] + 30})
    value, gradient = jax.jit(jax.value_and_grad(reweighted))(far, trained)
    assert np.isnan(value) and np.isnan(gradient.params.main["weights"]).all()


def test_copies_of_a_model_are_one_type_of_pytree_and_other_models_are_not():
    rbm = fitted("whitened")
    structure = jax.tree.structure(rbm.to_jax())
    for again in pickle.loads(pickle.dumps(rbm)).to_jax(), pickle.loads(pickle.dumps(rbm.to_jax())):
        assert jax.tree.structure(again) == structure
    other = pickle.loads(pickle.dumps(rbm)).partial_fit(rbm.sample(50, random_state=0))
    assert jax.tree.structure(other.to_jax()) != structure


def test_zeros_have_a_gradient_and_negative_values_no_density():
    table = TABLE * (RNG.random(TABLE.shape) > 0.2)
    machine = GammaRBM(4, recipe="generative", n_iter=1).fit(table).to_jax()
    assert np.isfinite(jax.jit(jax.grad(lambda x: machine.free_energy(x).sum()))(table[:16])).all()
    assert np.isneginf(jax.jit(machine.log_prob)(TABLE[:2] * [1, -1, 1])).all()


def test_named_columns_must_be_those_of_training():
    frame = pd.DataFrame(TABLE, columns=list("abc"))
    machine = pickle.loads(pickle.dumps(GammaRBM(4, recipe="paper", n_iter=1).fit(frame).to_jax()))
    np.testing.assert_array_equal(machine.encode(frame), machine.encode(TABLE))
    with pytest.raises(InputError, match="in that order"):
        machine.encode(frame[list("cba")])


@pytest.mark.torch
def test_a_state_dict_holds_the_whole_model(tmp_path):
    import torch

    module = fitted("paper").to_torch()
    other = GammaRBM(4, recipe="paper", n_iter=1).fit(10 * TABLE).to_torch()
    torch.save(module.state_dict(), tmp_path / "state.pt")
    other.load_state_dict(torch.load(tmp_path / "state.pt"))
    assert torch.equal(other.free_energy(TABLE[:4]), module.free_energy(TABLE[:4]))


def test_what_a_model_cannot_do_is_refused():
    x = TABLE[:2]
    with pytest.raises(InputError, match='recipe="generative"'):
        GammaRBM(4, n_iter=1).fit(TABLE).to_jax().log_prob(x)
    with pytest.raises(InputError, match=r"shape \(\.\.\., 3\)"):
        fitted("paper").to_jax().encode(x.T)
    assert jax.tree.structure(fitted("paper").to_jax()) == jax.tree.structure(fitted("paper").to_jax())


@pytest.mark.parametrize("rate", [16_000, 22_050])
def test_from_sound_to_rows_to_codes_and_back(model, speech, rate):
    stereo = np.stack([speech, speech[::-1] + 0.2])
    rows, codes = model.frames(stereo, rate), model.encode(stereo, rate)
    features = model.to_jax().encode(rows)
    np.testing.assert_allclose(np.sqrt((rows**2).mean(-1))[codes.gain > 0], 1, rtol=1e-4)
    np.testing.assert_allclose(features, codes.features(), atol=2e-3)
    assert snr(model.decode(codes), model.decode(codes.with_features(features))) > 50
    assert snr(model.decode(codes), model.decode(codes.with_features(features[:, ::-1]))) < 15


def test_features_that_do_not_fit_are_refused(model, speech):
    real, binary = (model.encode(speech[:999], 16_000, binary=binary) for binary in (False, True))
    np.testing.assert_array_equal(binary.with_features(1.0 - binary.features()).features(), ~binary.features())
    for codes, features, cause in [
        (real, real.features()[0], "channels, frames, units"),
        (real, real.features() * np.nan, "NaN"),
        (binary, real.features(), "0 or 1"),
    ]:
        with pytest.raises(InputError, match=cause):
            codes.with_features(features)


@pytest.mark.slow
def test_a_large_density_is_normalised_from_inside_jit(speech):
    model = AudioModel.train(speech, sr=16_000, recipe="generative", n_components=24, n_fft=32, n_iter=5)
    rows = model.frames(speech[:99], 16_000)[0]
    value, gradient = jax.jit(jax.value_and_grad(lambda m: m.log_prob(rows).mean()))(model.to_jax())
    expected = likelihood.unnormalised_log_density(model.model, rows).mean() - likelihood.log_z(model.model).value
    assert value == pytest.approx(expected, abs=0.01) and all(np.isfinite(g).all() for g in gradient.params.values())


@pytest.mark.torch
def test_the_module_has_the_machines_values_and_gradients_of_two_orders():
    import torch

    rbm, x = fitted("whitened"), torch.tensor(TABLE[:9], requires_grad=True)
    module, machine = rbm.to_torch().double(), rbm.to_jax()
    assert isinstance(module, torch.nn.Module)
    np.testing.assert_allclose(module.log_prob(x.reshape(3, 3, 3)).detach().ravel(), rbm.score_samples(x), atol=1e-4)
    np.testing.assert_allclose(module.decode(module(x)).detach(), machine.decode(machine.encode(TABLE[:9])), 1e-4)
    scale, relative = torch.tensor(TABLE[:9]), torch.ones(9, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda r: module.free_energy(r * scale), relative)
    assert torch.autograd.gradgradcheck(lambda r: module.free_energy(r * scale), relative)
    module.log_prob(x).sum().backward()
    expected = jax.grad(lambda m: m.log_prob(TABLE[:9]).sum())(machine).params
    for name, gradient in expected.items():
        np.testing.assert_allclose(getattr(module, name.replace(".", "_")).grad, gradient, rtol=2e-3, atol=2e-3)


@pytest.mark.torch
def test_the_module_trains_samples_and_is_saved_whole():
    import torch

    rbm, x = fitted("whitened"), torch.tensor(1.5 * TABLE[:200] * [1, 2, 1], dtype=torch.float32)
    module = rbm.to_torch()
    untouched, optimiser = copy.deepcopy(module), torch.optim.Adam(module.parameters(), 0.05)
    for _ in range(30):
        optimiser.zero_grad()
        (-module.log_prob(x).mean()).backward()
        optimiser.step()
    assert module.log_prob(x).mean() > untouched.log_prob(x).mean() + 0.5
    np.testing.assert_allclose(untouched.log_prob(x).detach(), rbm.score_samples(x), atol=1e-3)
    assert torch.equal(module.gibbs(1, x), module.gibbs(torch.Generator().manual_seed(1), x))
    assert not torch.equal(module.gibbs(None, x), module.gibbs(None, x))
    torch.save(module, file := io.BytesIO())
    file.seek(0)
    assert torch.equal(torch.load(file, weights_only=False).log_prob(x), module.log_prob(x))
