"""Callbacks that show the progress of a run, add figures to its history, and stop it early."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from gammabm.models.model import Model
from gammabm.training import history
from gammabm.training.plan import Callback, Progress

OnProgress = Callable[[str, int, int], object]
"""Takes the name of a task, the work done and the total."""

_LARGEST_GAIN = 10.0
"""In nats, for one held-out row, so that a single wild row cannot decide when to stop."""


def reporting(on_progress: OnProgress, tasks: Mapping[str, str]) -> Callback:
    """Report the steps taken in the current task. `tasks` gives the task that each kind of stage belongs to."""

    def report(progress: Progress) -> None:
        task = tasks[progress.stage.kind]
        start = done = total = 0
        for stage in progress.plan.stages:
            if tasks[stage.kind] == task:
                done += min(max(progress.position - start, 0), stage.n_steps)
                total += stage.n_steps
            start += stage.n_steps
        on_progress(task, done, total)

    return report


def measuring(measure: Callable[[Model], dict[str, float]], stages: Sequence[str]) -> Callback:
    """Add figures about the network to each record of these kinds of stage."""

    def annotate(progress: Progress) -> Progress:
        if progress.stage.kind not in stages:
            return progress
        return replace(progress, history=history.annotated(progress.history, measure(progress.model())))

    return annotate


class EarlyStopping:
    """Ends a run when its score on held-out data has fallen by more than a standard error from the best so far.

    The plan consists of cycles. Each decays its learning rate to 0, so models are compared only when they have settled.
    """

    def __init__(self, lengths: Sequence[int], score: Callable[[Model], np.ndarray]) -> None:
        """`lengths` are the steps of each cycle, and `score` gives a log density for each held-out row."""
        self._ends = np.cumsum(lengths).tolist()
        self._score = score
        self._best_scores: np.ndarray | None = None
        self.kept: Model | None = None
        """The last model before the fall."""
        self.has_stopped = False

    def __call__(self, progress: Progress) -> Progress:
        if progress.position not in self._ends:
            return progress
        model = progress.model()
        scores = self._score(model)
        progress = replace(progress, history=history.annotated(progress.history, {"held_out": float(scores.mean())}))

        gains = np.ones(1) if self._best_scores is None else scores - self._best_scores
        gains = gains.clip(-_LARGEST_GAIN, _LARGEST_GAIN)
        if gains.mean() < -gains.std() / len(gains) ** 0.5:
            self.has_stopped = True
            return progress.stopped()
        if gains.mean() > 0:
            self._best_scores = scores
        self.kept = model
        return progress
