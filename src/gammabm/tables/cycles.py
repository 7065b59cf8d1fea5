"""The plan that trains a whitened model by Monte Carlo EM, in cycles that early stopping can choose among.

A cycle is a run of short stages, called rounds. Each round draws the unknown values of the table again, and has its
own constant learning rate, taken from the cycle's schedule.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import optax

from gammabm.filling.model import FILLER
from gammabm.filling.training import MaskedFilling
from gammabm.inference import likelihood
from gammabm.inference.posterior import Evidence, Posterior
from gammabm.models.config import TrainingConfig
from gammabm.models.model import Model
from gammabm.recipes import ROWS_FOR_A_UNIT
from gammabm.runtime import random
from gammabm.tables.completions import Completions
from gammabm.training import loop, plans
from gammabm.training.callbacks import EarlyStopping
from gammabm.training.data import Data
from gammabm.training.plan import MAIN, Callback, Plan, Progress, Stage
from gammabm.training.rows import ArrayRows, Shuffled

_CYCLES = 16, 8, 4, 2
"""The cycles of the search take the full number of updates divided by each of these in turn."""
_ROUND = 100
"""The number of updates in a round, as long as that gives a cycle between the fewest and the most rounds."""
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 16
_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.15, 3, 1000


def begin(
    models: Mapping[str, Any], data: Data, evidence: Evidence, config: TrainingConfig
) -> tuple[Progress, list[Callback]]:
    """The start of the run, and the callbacks that steer it.

    With `n_iter` or very many rows, there is one cycle. Otherwise cycles on most of the rows search for the best
    length, and a last cycle trains on all the rows.
    """
    network = models[MAIN]
    objectives = {MAIN: plans.main_objective(network.architecture, config, data.sample)}
    if FILLER in models:
        objectives[FILLER] = MaskedFilling(n_frames=1)
    completions = Completions(network, evidence, config.random_state)
    order = np.random.default_rng(config.random_state).permutation(data.n_rows)
    held, kept = np.split(order, [min(int(_HELD_OUT_SHARE * data.n_rows), _MOST_HELD_OUT)])

    def cycle(name: str, rows: np.ndarray, n_steps: int) -> tuple[Stage, ...]:
        source = partial(_completed_rows, completions, rows)
        return tuple(
            Stage(name, objectives, count, optax.constant_schedule(rate), source, config.batch_size)
            for count, rate in _rounds(config, n_steps)
        )

    def start(stages: tuple[Stage, ...]) -> Progress:
        return loop.begin(Plan(models, stages, config, data.sample, data.n_rows))

    longest = plans.n_steps(network.architecture, config, data.n_rows)
    lengths = [longest // divisor for divisor in _CYCLES]
    last_cycle = partial(cycle, "main", order)
    # Without an exact log Z a comparison is slow and noisy, and a table this long has little to gain from one.
    n_units = network.architecture.n_components
    has_plenty = n_units > likelihood.MAX_ENUMERATED and data.n_rows >= ROWS_FOR_A_UNIT * n_units
    if config.n_iter is not None or has_plenty:
        return start(last_cycle(longest)), []
    if len(held) < _FEWEST_HELD_OUT:
        return start(last_cycle(lengths[0])), []
    progress = start(tuple(stage for length in lengths for stage in cycle("search", kept, length)))
    score = partial(_log_densities, evidence.take(held))
    return progress, [EarlyStopping(progress, lengths, longest, score, last_cycle)]


def _rounds(config: TrainingConfig, n_steps: int) -> list[tuple[int, float]]:
    """The number of updates in each round of a cycle, and the learning rate at its middle."""
    n_rounds = min(max(n_steps // _ROUND, _FEWEST_ROUNDS), _MOST_ROUNDS)
    size = -(-n_steps // n_rounds)
    starts = np.arange(0, n_steps, size)
    counts = np.minimum(size, n_steps - starts)
    rates = loop.rates_at(plans.main_schedule(config, n_steps), starts + counts / 2)
    return list(zip(counts.tolist(), rates.tolist(), strict=True))


def _completed_rows(completions: Completions, rows: np.ndarray, progress: Progress) -> Shuffled:
    network = progress.fetch(MAIN)
    completed = completions.draw(network)[rows].reshape(-1, network.n_columns)
    return Shuffled(ArrayRows(completed), progress.plan.config.random_state + progress.position)


def _log_densities(evidence: Evidence, model: Model) -> np.ndarray:
    log_z = likelihood.exact_log_z(model) if likelihood.can_enumerate(model) else likelihood.ais_log_z(model, 64)
    return Posterior(model, evidence, random.key(model.config.random_state)).log_marginal(n_runs=1) - log_z.value
