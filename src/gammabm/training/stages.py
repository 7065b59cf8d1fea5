"""The stages of a run: which objectives follow one another, and for how long."""

from dataclasses import dataclass

from gammabm.models.architectures import Autoencoder, RBMArchitecture, architecture
from gammabm.models.settings import Schedule, Structure
from gammabm.training import recipes
from gammabm.training.contrastive import Contrastive
from gammabm.training.masked import Masked
from gammabm.training.objective import Objective
from gammabm.training.reconstruction import Backpropagation, BinaryRefit, Finetuning


@dataclass(frozen=True)
class Stage:
    objective: Objective
    n_steps: int
    learning_rate: float
    cosine: bool


@dataclass(frozen=True)
class Layout:
    """What a front end knows about the columns. A table has none."""

    description: str
    importance: tuple[float, ...]
    """The weight of each column in the error of a reconstruction."""
    n_frames: int


def plan(structure: Structure, schedule: Schedule, n_rows: int, layout: Layout | None = None) -> list[Stage]:
    n_steps, model = recipes.n_steps(schedule, n_rows), architecture(structure)
    rate = schedule.learning_rate
    objective: Objective
    if isinstance(model, RBMArchitecture):
        objective = Contrastive(model, schedule.gibbs_steps, schedule.persistent)
    else:
        assert isinstance(model, Autoencoder)
        objective = Backpropagation(model)
        n_steps *= 1 if schedule.n_iter else 5  # its steps are cheaper, and it needs more of them
    if schedule.imputer:
        objective = Masked(objective, layout.n_frames if layout else 1)
    stages = [Stage(objective, n_steps, rate, schedule.decay == "cosine")]
    if schedule.finetune:
        stages.append(Stage(Finetuning(layout.importance if layout else None), 3 * n_steps, 0.4 * rate, cosine=True))
    if schedule.binary:
        assert layout, "only audio models are refitted to binary codes"
        stages.append(Stage(BinaryRefit(layout.importance), n_steps // 2 + 1, 0.2 * rate, cosine=True))
    return stages
