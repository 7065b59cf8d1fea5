"""The learning curve of a run."""

from dataclasses import dataclass, field

from gammabm.training.loop import Progress


@dataclass
class History:
    """A callback that keeps one record for each block of steps."""

    records: list[dict[str, float]] = field(default_factory=list)

    def __call__(self, progress: Progress) -> None:
        assert progress.diagnostics, "callbacks follow a block of steps"
        found = {name: float(value) for name, value in progress.diagnostics._asdict().items()}
        self.records.append({"step": progress.plan.earlier_steps + progress.position} | found)

    def validated(self, log_density: float) -> None:
        """Add the mean log density of the held-out rows to the last record."""
        self.records[-1]["held_out"] = log_density
