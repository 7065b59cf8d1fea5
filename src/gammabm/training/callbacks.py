"""Callbacks that show the progress of a run, add figures to its history, and stop it early."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gammabm.models.model import Model
from gammabm.training import history
from gammabm.training.plan import Callback, Progress, Stage

OnProgress = Callable[[str, int, int], object]
"""Takes the name of a task, the work done and the total."""

_PATIENCE = 2
"""Training stops after this many cycles in a row that were no better than the best."""
_LARGEST_GAIN = 10.0
"""In nats, for one held-out row, so that a single wild row cannot decide when to stop."""


def reporting(on_progress: OnProgress, tasks: Mapping[str, str]) -> Callback:
    """Report the steps taken in the current task. `tasks` gives the task that each name of a stage belongs to."""

    def report(progress: Progress) -> None:
        task = tasks[progress.stage.name]
        start = done = total = 0
        for stage in progress.plan.stages:
            if tasks[stage.name] == task:
                done += min(max(progress.position - start, 0), stage.n_steps)
                total += stage.n_steps
            start += stage.n_steps
        on_progress(task, done, total)

    return report


def measuring(measure: Callable[[Model], dict[str, float]], stages: Sequence[str]) -> Callback:
    """Add figures about the network to each record of the named stages."""

    def annotate(progress: Progress) -> Progress:
        if progress.stage.name not in stages:
            return progress
        return replace(progress, history=history.annotated(progress.history, measure(progress.model())))

    return annotate


class EarlyStopping:
    """Chooses the length of training from the log density of held-out rows.

    The plan consists of cycles of growing length. Each decays its learning rate to 0, so models are compared only
    where they have settled. The callback ends the search when the cycles stop gaining or run out, and replaces the
    rest of the plan with a last cycle. That one has the `longest` length if the held-out rows were still clearly
    gaining. Otherwise the run goes back to the start of the best cycle, and repeats its length.
    """

    def __init__(
        self,
        start: Progress,
        lengths: Sequence[int],
        longest: int,
        score: Callable[[Model], np.ndarray],
        last_cycle: Callable[[int], tuple[Stage, ...]],
    ) -> None:
        """`score` gives the log density of each held-out row, and `last_cycle` the stages for a number of steps."""
        self._remaining = list(lengths)
        self._longest = longest
        self._score = score
        self._last_cycle = last_cycle
        self._cycle_start = self._best_start = start
        self._best_length = lengths[0]
        self._best_scores: np.ndarray | None = None
        self._failures = 0

    def __call__(self, progress: Progress) -> Progress:
        if not self._remaining or progress.position < self._cycle_start.position + self._remaining[0]:
            return progress
        length = self._remaining.pop(0)
        scores = self._score(progress.model())
        progress = replace(progress, history=history.annotated(progress.history, {"held_out": float(scores.mean())}))

        gains = np.ones(1) if self._best_scores is None else scores - self._best_scores
        gains = gains.clip(-_LARGEST_GAIN, _LARGEST_GAIN)
        if gains.mean() > 0:
            self._best_start, self._best_length, self._best_scores = self._cycle_start, length, scores
            self._failures = 0
        else:
            self._failures += 1
        self._cycle_start = progress
        if self._remaining and self._failures < _PATIENCE:
            return progress

        self._remaining = []
        standard_error = gains.std() / len(gains) ** 0.5
        if gains.mean() > standard_error:
            return progress.continued_by(self._last_cycle(self._longest))
        best = replace(self._best_start, history=progress.history)
        return best.continued_by(self._last_cycle(self._best_length))
