"""Trains a whitened model in cycles of doubling length, until the likelihood of held-out rows stops rising.

Each cycle decays its learning rate to 0, so the model is compared only where it has settled. Between the rounds
of a cycle the unknown values of the table are drawn again, which makes training Monte Carlo EM.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gammabm.inference import likelihood
from gammabm.inference.evidence import Evidence
from gammabm.inference.posterior import Posterior
from gammabm.models import random
from gammabm.models.model import Model
from gammabm.training import health, history, loop, tables
from gammabm.training.plan import Plan
from gammabm.training.recipes import ROWS_FOR_A_UNIT
from gammabm.training.rows import Shuffled

_CYCLES = 16, 8, 4, 2
"""The planned number of updates is divided by each of these in turn."""
_ROUND, _FEWEST_ROUNDS, _MOST_ROUNDS = 100, 4, 16
_PATIENCE = 2
_HELD_OUT_SHARE, _MOST_HELD_OUT, _LEAST_HELD_OUT = 0.15, 1000, 3
_LARGEST_GAIN = 10.0
"""In nats, for one held-out row, so that a single wild row cannot decide when to stop."""


def train(plan: Plan, x: np.ndarray) -> Model:
    """With `n_iter` or very many rows, one cycle. Otherwise a search on most rows, and a last cycle on all of them.

    The last cycle is the next longer one if the held-out rows were still clearly gaining, and else the best one again.
    """
    config, evidence = plan.config, Evidence.for_network(x, plan.network)
    completions = tables.Completions(plan.network, evidence, config.random_state)
    order = np.random.default_rng(config.random_state).permutation(len(x))
    held, kept = np.split(order, [min(int(_HELD_OUT_SHARE * len(x)), _MOST_HELD_OUT)])

    def cycle(start: loop.Progress, n_steps: int, rows: np.ndarray) -> loop.Progress:
        return _cycle(start, n_steps, lambda model: completions.draw(model.network)[rows])

    progress = loop.begin(plan)
    # Without an exact log Z a comparison is slow and noisy, and a table this long has little to gain from one.
    plenty = (
        not likelihood.can_enumerate(progress.model())
        and len(x) >= ROWS_FOR_A_UNIT * plan.network.architecture.n_components
    )
    fixed = config.n_iter is not None or plenty
    last = progress, plan.n_steps if fixed else max(plan.n_steps // _CYCLES[0], 1)
    if not fixed and len(held) >= _LEAST_HELD_OUT:
        best_scores, failures = None, 0
        for n_steps in (plan.n_steps // divisor for divisor in _CYCLES):
            start, progress = progress, cycle(progress, n_steps, kept)
            scores = _held_out_scores(progress.model(), evidence.take(held))
            searched = tuple(record | {"stage": "search"} for record in progress.history)
            progress = replace(progress, history=history.annotated(searched, {"held_out": float(scores.mean())}))
            gains = np.ones(1) if best_scores is None else (scores - best_scores).clip(-_LARGEST_GAIN, _LARGEST_GAIN)
            if gains.mean() > 0:
                last, best_scores, failures = (start, n_steps), scores, 0
            elif (failures := failures + 1) == _PATIENCE:
                break
        if gains.mean() > gains.std() / len(gains) ** 0.5:
            last = progress, plan.n_steps
    model = cycle(replace(last[0], history=progress.history), last[1], order).model()
    health.check_finite(plan, model)
    return model.with_usage(plan.short_sample)


def _cycle(progress: loop.Progress, n_steps: int, complete: Callable[[Model], np.ndarray]) -> loop.Progress:
    """`n_steps` more updates, in rounds that each have their own draws and their own point on the cosine."""
    config, (stage,) = progress.plan.config, progress.plan.stages
    size = -(-n_steps // min(max(n_steps // _ROUND, _FEWEST_ROUNDS), _MOST_ROUNDS))
    for done in range(0, n_steps, size):
        model, count = progress.model(), min(size, n_steps - done)
        decay = 0.5 + 0.5 * math.cos(math.pi * (done + count / 2) / n_steps) if config.decay == "cosine" else 1
        rows = tables.as_rows(complete(model).reshape(-1, model.n_columns))
        plan = replace(
            progress.plan,
            stages=[replace(stage, n_steps=count, learning_rate=config.learning_rate * decay, cosine=False)],
            rows=Shuffled(rows, config.random_state + model.n_steps),
            earlier_steps=model.n_steps,
        )
        progress = loop.run(loop.Progress(plan, 0, progress.state, history=progress.history))
    return progress


def _held_out_scores(model: Model, evidence: Evidence) -> np.ndarray:
    log_z = likelihood.exact_log_z(model) if likelihood.can_enumerate(model) else likelihood.ais_log_z(model, 64)
    return Posterior(model, evidence, random.key(model.config.random_state)).log_marginal(n_runs=1) - log_z.value
