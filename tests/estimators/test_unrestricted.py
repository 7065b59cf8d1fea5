import itertools

import numpy as np
import pytest
from scipy import special

from gammabm import BoltzmannMachine, GammaBoltzmannMachine, InputError, load

U, u = np.array([[0, -0.05], [-0.05, 0]]), np.array([-0.4, -0.6])
S, s = np.array([[0, 1.2], [1.2, 0]]), np.array([0.5, 0.2])


@pytest.fixture(scope="module")
def truth():
    return GammaBoltzmannMachine.from_parameters(U, u, S, s)


@pytest.fixture(scope="module")
def samples(truth):
    return truth.sample(12_000, n_steps=30)


def test_energy_and_conditionals_are_equations_12_and_14(truth):
    x = np.array([2.0, 5.0])
    logs = np.log(x)
    assert truth.energy([x])[0] == pytest.approx(-0.5 * x @ U @ x - u @ x - 0.5 * logs @ S @ logs - s @ logs)
    np.testing.assert_allclose(truth.conditionals([x])[:, 0], [u + U @ x, 1 + s + S @ logs])


def test_gibbs_samples_match_quadrature(truth, samples):
    logs = (np.arange(300) + 0.5) / 60
    grid = np.exp(list(itertools.product(logs, logs)))
    mass = special.softmax(np.log(grid).sum(1) - truth.energy(grid))
    assert samples.min() > 1
    np.testing.assert_allclose(samples.mean(0), mass @ grid, rtol=0.025)
    assert samples.prod(1).mean() == pytest.approx(mass @ grid.prod(1), rel=0.03)


def test_fit_recovers_the_parameters_in_any_units(truth, samples, run, tmp_path):
    units = np.array([1e-6, 1e3])
    fitted = GammaBoltzmannMachine(floor=units).fit(samples * units)
    np.testing.assert_allclose(fitted.couplings_, truth.couplings_, rtol=0.2)
    np.testing.assert_allclose(fitted.biases_, truth.biases_, rtol=0.2)
    fitted.save(tmp_path / "machine.safetensors")
    assert load(tmp_path / "machine.safetensors").score(samples * units) == fitted.score(samples * units)
    assert "gamma" in run("info", tmp_path / "machine.safetensors").out


def test_binary_machine_against_enumeration_and_its_own_samples():
    couplings, biases = np.array([[0, 1.0, -1.5], [1.0, 0, 0.5], [-1.5, 0.5, 0]]), np.array([0.3, -1.0, 0.4])
    machine = BoltzmannMachine.from_parameters(couplings, biases)
    states = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    energies = -0.5 * ((states @ couplings) * states).sum(1) - states @ biases
    np.testing.assert_allclose(machine.energy(states), energies)
    drawn = machine.sample(20_000, n_steps=20)
    np.testing.assert_allclose((drawn[:, None] == states).all(2).mean(0), special.softmax(-energies), atol=0.01)
    fitted = BoltzmannMachine().fit(drawn)
    np.testing.assert_allclose(fitted.couplings_[0], couplings, atol=0.1)
    np.testing.assert_allclose(fitted.biases_[0], biases, atol=0.1)


def test_parameters_of_an_improper_machine_are_refused():
    with pytest.raises(InputError, match="S >= 0"):
        GammaBoltzmannMachine.from_parameters(U, u, -S, s)
