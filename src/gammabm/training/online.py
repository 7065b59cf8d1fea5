"""Training on rows as they arrive."""

from dataclasses import replace

import numpy as np

from gammabm.errors import InputError
from gammabm.models.model import Model
from gammabm.training import stages
from gammabm.training.rows import ArrayRows, Shuffled
from gammabm.training.run import settled
from gammabm.training.stepper import Stepper


class Online:
    """Goes on from `model`, with its scaling. No end is known, so the rate is constant: a fifth of the
    peak of a schedule that would decay."""

    def __init__(self, model: Model, rows: np.ndarray) -> None:
        stage, *later = stages.plan(model.structure, model.schedule, len(rows))
        if later:
            raise InputError("partial_fit is not possible with binary or finetune, which follow a whole fit")
        steady = replace(stage, cosine=False, learning_rate=stage.learning_rate / (5 if stage.cosine else 1))
        self._stepper = Stepper(model.network, steady, model.schedule, rows)
        self._stepper.done, self._n_rows = model.n_steps, model.n_rows if model.n_steps else 0

    def absorb(self, rows: np.ndarray) -> Model:
        """One pass over `rows`."""
        stepper = self._stepper
        shuffled = Shuffled(ArrayRows(rows), stepper.schedule.random_state + stepper.done)
        n_steps = -(-len(rows) // stepper.schedule.batch_size)
        for first in range(0, n_steps, stepper.block_size):
            stepper.advance(shuffled, first, min(stepper.block_size, n_steps - first))
        self._n_rows += len(rows)
        return Model(settled(stepper.network(), rows), stepper.schedule, self._n_rows, stepper.done)
