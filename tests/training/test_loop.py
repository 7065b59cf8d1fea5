"""The loop with a model that is no RBM, and the callbacks that steer it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import optax
import pytest
from conftest import plan_for
from sklearn.datasets import load_wine

from gammabm import GammaRBM, RBMImputer, load
from gammabm.training import loop
from gammabm.training.callbacks import EarlyStopping
from gammabm.training.objectives.base import Objective, descend

WINE = load_wine().data.astype("f")


class Centre(NamedTuple):
    unit: np.ndarray
    params: np.ndarray


@dataclass(frozen=True)
class SquaredDistance(Objective):
    def gradient(self, model, carry, batch, key):
        return descend(lambda trial: ((batch / trial.unit - trial.params) ** 2).mean(), model)


@pytest.fixture(scope="module")
def plan():
    return plan_for(WINE, n_components=16, n_iter=1)


def test_any_pytree_trains_on_any_optax_schedule_and_the_other_models_stay(plan):
    schedule, unit = optax.piecewise_constant_schedule(0.05, {200: 0.1}), WINE.max(0)
    own = replace(plan.stages[0], name="own", objectives={"centre": SquaredDistance()}, n_steps=300, schedule=schedule)
    both = replace(plan, models={**plan.models, "centre": Centre(unit, 0 * unit)}, stages=(*plan.stages, own))
    finished = loop.run(loop.begin(both))
    np.testing.assert_allclose(finished.fetch("centre").params, WINE.mean(0) / unit, atol=0.01)
    np.testing.assert_array_equal(finished.fetch("centre").unit, unit)
    assert [record["stage"] for record in finished.history] == ["main", "own"]
    assert finished.history[-1]["learning_rate"] == pytest.approx((200 * 0.05 + 100 * 0.005) / 300)
    alone = loop.run(loop.begin(plan))
    np.testing.assert_array_equal(finished.model().encode(WINE), alone.model().encode(WINE))


@pytest.mark.parametrize(
    "scores, n_searched, kept_at",
    [
        ([1, 2, 3, 4], 4, 15),
        ([1, 2, 3, 2], 4, 7),
        ([3, 2, 9, 9], 2, 1),  # the third cycle is never trained
        ([3, [0] * 19 + [1e6], 9, 9], 2, 1),  # a wild row does not hide that the others have fallen
        ([1, [-3, 4.9] * 10, 0, 9], 3, 3),  # a fall within the noise goes on, but does not lower the mark
    ],
)
def test_early_stopping(plan, scores, n_searched, kept_at):
    lengths, given = [1, 2, 4, 8], iter(scores)
    stages = tuple(replace(plan.stages[0], name="search", n_steps=length) for length in lengths)
    stopping = EarlyStopping(lengths, lambda _: np.zeros(20) + next(given))
    finished = loop.run(loop.begin(replace(plan, stages=stages)), [stopping])
    assert sum("held_out" in record for record in finished.history) == n_searched
    assert finished.position == sum(lengths[:n_searched])
    assert stopping.kept.n_steps == kept_at and stopping.has_stopped == (kept_at < finished.position)


@pytest.mark.slow
def test_a_table_trains_for_as_long_as_its_hidden_cells_do_not_lose(capsys):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 3))
    bent = np.sin(rng.uniform(-3, 3, (300, 1)) * [1, 2, 3]) + 0.05 * noise
    steps = [GammaRBM(8, recipe="generative").fit(np.exp(logs)).model_.n_steps for logs in (noise, bent)]
    assert steps[0] < 1000 and steps[1] >= 2000 and not capsys.readouterr().out


def test_verbose_shows_each_task(capsys):
    RBMImputer(8, verbose=True).fit(WINE[:, :3])
    said = capsys.readouterr().out
    for task in "Fitting the transform", "Choosing the length of training", "Training", "Computing log Z":
        assert f"[RBMImputer] {task}: " in said


def test_n_iter_counts_the_passes_that_were_made(tmp_path):
    rbm = GammaRBM(16, n_iter=50)
    assert [rbm.partial_fit(rows).n_iter_ for rows in (WINE, WINE[:7], WINE)] == [1, 2, 3]
    assert rbm.fit(WINE).n_iter_ == 50 and rbm.partial_fit(WINE).n_iter_ == 51
    rbm.save(tmp_path / "model.safetensors")
    assert load(tmp_path / "model.safetensors").n_iter_ == 51
