"""The plan that trains a whitened model by Monte Carlo EM.

A cycle is a run of short stages, called rounds. Each round draws the unknown values of the table again, and has its
own constant learning rate, taken from the cycle's schedule.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import optax

from gammabm.models import stack
from gammabm.models.config import TrainingConfig
from gammabm.models.model import MAIN
from gammabm.tables import cell_bounds
from gammabm.tables.completions import Completions
from gammabm.tables.start import Start
from gammabm.training import loop, plans
from gammabm.training.plan import Plan, Progress, Stage
from gammabm.training.rows import ArrayRows, Shuffled

_ROUND = 100
"""The number of updates in a round, as long as that gives a cycle between the fewest and the most rounds."""
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 16
_SETTLING_SHARE, _LEAST_SETTLING = 0.25, 400
"""This share of the updates, and at least so many, train on the Gaussian's draws. An RBM that has not settled is too
wide, so it would draw non-detects too low, and EM would take many rounds to forget that."""


def plan(name: str, lengths: Sequence[int], start: Start, config: TrainingConfig) -> Plan:
    """One cycle for each of the `lengths`, whose stages all have this name."""
    network, data = start.models[MAIN], start.data
    objectives = {MAIN: plans.main_objective(network.architecture, config, data.sample)}
    latent = cell_bounds.with_latent_zeros(start.evidence, network.transform.zero_bounds())
    completions = Completions(network, latent, config.random_state)
    settled_at = max(_SETTLING_SHARE * sum(lengths), _LEAST_SETTLING)
    source = partial(_completed_rows, start.completed, completions, settled_at)
    stages = []
    for length in lengths:
        for count, rate in _rounds(config, length):
            stages.append(Stage(name, objectives, count, optax.constant_schedule(rate), source, config.batch_size))
    return Plan({MAIN: network}, tuple(stages), config, data.sample, data.n_rows)


def _rounds(config: TrainingConfig, n_steps: int) -> list[tuple[int, float]]:
    """The number of updates in each round of a cycle, and the learning rate at its middle."""
    n_rounds = min(max(n_steps // _ROUND, _FEWEST_ROUNDS), _MOST_ROUNDS)
    size = -(-n_steps // n_rounds)
    starts = np.arange(0, n_steps, size)
    counts = np.minimum(size, n_steps - starts)
    rates = loop.rates_at(plans.main_schedule(config, n_steps), starts + counts / 2)
    return list(zip(counts.tolist(), rates.tolist(), strict=True))


def _completed_rows(first: np.ndarray, completions: Completions, settled_at: float, progress: Progress) -> Shuffled:
    has_settled = progress.position >= settled_at
    completed = completions.draw(stack.layer(progress.fetch(MAIN), 0)) if has_settled else first.astype(np.float32)
    rows = completed.reshape(-1, completed.shape[-1])
    return Shuffled(ArrayRows(rows), progress.plan.config.random_state + progress.position)
