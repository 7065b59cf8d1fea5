"""The stages of a run: which objectives follow one another, and for how long."""

from dataclasses import dataclass

from gammabm.models.architectures import Autoencoder, RBMArchitecture, architecture
from gammabm.models.settings import Schedule, Structure
from gammabm.training import recipes
from gammabm.training.contrastive import Contrastive
from gammabm.training.objective import Objective
from gammabm.training.reconstruction import Backpropagation, BinaryRefit, Finetuning


@dataclass(frozen=True)
class Stage:
    objective: Objective
    n_steps: int
    learning_rate: float
    cosine: bool


def plan(
    structure: Structure, schedule: Schedule, n_rows: int, importance: tuple[float, ...] | None = None
) -> list[Stage]:
    """`importance` weights the columns in the error of a reconstruction."""
    n_steps = recipes.n_steps(schedule, n_rows)
    model = architecture(structure)
    objective: Objective
    if isinstance(model, RBMArchitecture):
        objective = Contrastive(model, schedule.gibbs_steps, schedule.persistent)
    else:
        assert isinstance(model, Autoencoder)
        objective = Backpropagation(model)
        n_steps *= 1 if schedule.n_iter else 5  # its steps are cheaper, and it needs more of them
    stages = [Stage(objective, n_steps, schedule.learning_rate, schedule.decay == "cosine")]
    if schedule.finetune:
        stages.append(Stage(Finetuning(importance), 3 * n_steps, 0.04, cosine=True))
    if schedule.binary:
        assert importance, "only audio models are refitted to binary codes"
        stages.append(Stage(BinaryRefit(importance), n_steps // 2 + 1, 0.02, cosine=True))
    return stages
