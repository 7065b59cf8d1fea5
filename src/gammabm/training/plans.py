"""The plans that train a network on fixed rows: a whole run, and one pass over rows that have just arrived."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import optax

from gammabm.errors import InputError
from gammabm.models.architectures import Architecture, RBMArchitecture
from gammabm.models.config import TrainingConfig
from gammabm.models.model import MAIN, Model, Network
from gammabm.training.data import Data, check_size
from gammabm.training.objectives.base import Objective
from gammabm.training.objectives.contrastive import Contrastive
from gammabm.training.objectives.layerwise import OneLayer
from gammabm.training.objectives.reconstruction import Backpropagation, BinaryFinetuning, BinaryRefit, Finetuning
from gammabm.training.objectives.sparse import SparseContrastive, has_many_zeros
from gammabm.training.objectives.whitened import Whitened
from gammabm.training.plan import Plan, Stage, fixed
from gammabm.training.rows import ArrayRows, Rows, Shuffled

_FEWEST_STEPS = 2000
_FINETUNE_LENGTH, _FINETUNE_RATE = 3, 0.4
_BINARY_RATE = 0.2
"""The length and the learning rates of the later stages, as multiples of those of the main stage."""
_WARM_UP_SHARE = 0.03
"""Of the fine-tuning of a stack. Adam's first steps move all of a unit's weights one way, which would saturate it."""
_UPPER_RATE = 0.02
"""The highest learning rate of the upper layers of a stack, which is the default of a binary RBM."""
_PERSISTENT_SHIFT = 0.5
"""The most by which one update may shift a logit of an upper layer, if its chains persist. They cannot follow faster
change: on speech, 16 times as much cost 20 nats."""
_ONLINE_RATE = 0.2
"""A pass over new rows has no end to decay towards, so it keeps this share of a decaying schedule's peak."""


def whole_run(
    network: Network, data: Data, config: TrainingConfig, importance: tuple[float, ...] | None = None
) -> Plan:
    """The main stage, those of any upper layers, and any fine-tuning.

    `importance` weights the columns in the error of a reconstruction.
    """
    length = n_steps(data.architecture, config, data.rows_in_an_epoch)
    objectives = {MAIN: main_objective(data.architecture, config, data.sample)}
    main = Stage("main", objectives, length, main_schedule(config, length), fixed(data.shuffled), config.batch_size)
    stages = layer_by_layer(main, network, data.architecture, config)
    if config.finetune:
        stages.append(finetuning(main, data.architecture, config, importance))
    return Plan({MAIN: network}, tuple(stages), config, data.sample, data.n_rows)


def layer_by_layer(first: Stage, start: Network, architecture: Architecture, config: TrainingConfig) -> list[Stage]:
    """A stage for each layer of the architecture. `first` would train a single RBM, and `start` is where it begins."""
    ((name, objective),) = first.objectives.items()
    if start.architecture.is_stack:
        first = replace(first, objectives={name: OneLayer(0, architecture.widths[0], objective, config.random_state)})
    return [first, *upper_layers(first, architecture, config)]


def upper_layers(like: Stage, architecture: Architecture, config: TrainingConfig) -> list[Stage]:
    """A stage for each layer above the first, with the model, the rows and the length of the stage `like`."""
    name = next(iter(like.objectives))
    contrastive = Contrastive(config.gibbs_steps, config.persistent)
    stages = []
    for index, (below, width) in enumerate(pairwise(architecture.widths), 1):
        rate = min(config.learning_rate, _UPPER_RATE)
        if config.persistent:
            rate = min(rate, _PERSISTENT_SHIFT / below)
        schedule = main_schedule(replace(config, learning_rate=rate), like.n_steps)
        objectives = {name: OneLayer(index, width, contrastive, config.random_state)}
        stages.append(replace(like, name=f"{like.name} layer {index + 1}", objectives=objectives, schedule=schedule))
    return stages


def finetuning(
    main: Stage, architecture: Architecture, config: TrainingConfig, importance: tuple[float, ...] | None
) -> Stage:
    objective = BinaryFinetuning(importance) if config.binary else Finetuning(importance)
    count = _FINETUNE_LENGTH * main.n_steps
    warm_up = int(_WARM_UP_SHARE * count) if architecture.is_stack else 0
    schedule = optax.warmup_cosine_decay_schedule(0, _FINETUNE_RATE * config.learning_rate, warm_up, count)
    batch_size = config.batch_size * len(architecture.layers)  # the gradient of a deeper network is noisier
    return Stage("finetune", {MAIN: objective}, count, schedule, main.source, batch_size)


def with_binary_refit(plan: Plan, importance: tuple[float, ...]) -> Plan:
    """`plan`, followed by a stage that fits a decoder to the binary codes that a search with `importance` finds."""
    main = plan.stages[0]
    count = main.n_steps // 2 + 1
    schedule = optax.cosine_decay_schedule(_BINARY_RATE * plan.config.learning_rate, count)
    stage = replace(main, name="binary", objectives={MAIN: BinaryRefit(importance)}, n_steps=count, schedule=schedule)
    return replace(plan, stages=(*plan.stages, stage))


def from_scratch(rows: Rows, architecture: Architecture, config: TrainingConfig) -> Plan:
    """A whole run on complete rows, for a new network whose transform scales each column."""
    check_size(architecture, config.batch_size, rows.shape[1])
    data = Data(rows, architecture, config.random_state)
    return whole_run(data.initial_network(data.scaling()), data, config)


def starting_from(plan: Plan, model: Model) -> Plan:
    """`plan`, from the transform and the weights of a finished model.

    A fine-tuned model is no longer an RBM, so it goes on with fine-tuning only. A decoder for binary codes belongs to
    the weights that it was fitted to, so it is dropped.
    """
    network = model.network.with_params(binary_decoder=None)
    stages = plan.stages
    if network.params.decoder:
        stages = tuple(stage for stage in stages if stage.kind != "main")
    models = {**plan.models, MAIN: network}
    return replace(plan, models=models, stages=stages, earlier_steps=model.n_steps, history=model.history)


def one_pass(model: Model, config: TrainingConfig, rows: np.ndarray) -> Plan:
    """Go on training `model` for one epoch of `rows`, at a constant learning rate."""
    if config.finetune or config.binary:
        raise InputError("partial_fit is not possible with binary or finetune, which follow a whole fit")
    rate = config.learning_rate
    if config.decay == "cosine":
        rate *= _ONLINE_RATE
    stage = Stage(
        name="main",
        objectives={MAIN: main_objective(model.architecture, config, rows)},
        n_steps=-(-len(rows) // config.batch_size),
        schedule=optax.constant_schedule(rate),
        source=fixed(Shuffled(ArrayRows(rows), config.random_state + model.n_steps)),
        batch_size=config.batch_size,
    )
    earlier_rows = model.n_rows if model.n_steps else 0
    return starting_from(Plan({}, (stage,), config, rows[:2048], earlier_rows + len(rows)), model)


def main_objective(architecture: Architecture, config: TrainingConfig, sample: np.ndarray) -> Objective:
    """For the first layer."""
    architecture = architecture.layers[0]
    if not isinstance(architecture, RBMArchitecture):
        return Backpropagation()
    if config.whiten:
        return Whitened(config.gibbs_steps, config.persistent)
    if architecture.sharp_codes and not config.density and has_many_zeros(sample):
        return SparseContrastive(config.gibbs_steps, config.persistent)
    return Contrastive(config.gibbs_steps, config.persistent)


def main_schedule(config: TrainingConfig, length: int) -> optax.Schedule:
    if config.decay == "cosine":
        return optax.cosine_decay_schedule(config.learning_rate, length)
    return optax.constant_schedule(config.learning_rate)


def n_steps(architecture: Architecture, config: TrainingConfig, n_rows: int) -> int:
    """The number of updates in the main stage, which is `n_iter` epochs if that is set.

    Otherwise the number of updates matters more than that of epochs. It grows with the square root of the data, and
    always covers one epoch.
    """
    if config.n_iter is not None:
        return -(-config.n_iter * n_rows // config.batch_size)
    epoch = n_rows / config.batch_size
    return architecture.update_multiplier * int(max(_FEWEST_STEPS, config.length_factor * epoch**0.5, epoch + 1))
