"""The stages of a run: which objectives follow one another, and for how long."""

from dataclasses import dataclass

from gammabm.models.architectures import Autoencoder, RBMArchitecture, architecture
from gammabm.models.settings import Schedule, Structure
from gammabm.training import recipes
from gammabm.training.contrastive import Contrastive
from gammabm.training.objective import Objective
from gammabm.training.reconstruction import Backpropagation


@dataclass(frozen=True)
class Stage:
    name: str
    objective: Objective
    n_steps: int
    learning_rate: float
    cosine: bool


def plan(structure: Structure, schedule: Schedule, n_rows: int) -> list[Stage]:
    n_steps = recipes.n_steps(schedule, n_rows)
    model = architecture(structure)
    objective: Objective
    if isinstance(model, RBMArchitecture):
        objective = Contrastive(model, schedule.gibbs_steps, schedule.persistent)
    else:
        assert isinstance(model, Autoencoder)
        objective = Backpropagation(model)
    return [Stage("Training", objective, n_steps, schedule.learning_rate, schedule.decay == "cosine")]
