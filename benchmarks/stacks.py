"""Does stacking help? Stacks beside single layers and random starts, on codes, density and spoken digits."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import spoken_digits
from benchmarks.codes import FRONT_END, scored, training_rows
from benchmarks.common import main, pesq_of, table
from benchmarks.density import rows_of
from gammabm import AudioModel, recipes
from gammabm.inference import likelihood
from gammabm.models import stack
from gammabm.models.model import MAIN, Model, Network
from gammabm.runtime.compilation import to_device
from gammabm.training import loop, plans
from gammabm.training.data import Data
from gammabm.training.rows import ArrayRows

REAL, BINARY = [(400, 100, 8), (400, 100, 16)], [(400, 200, 64), (400, 200, 100)]
_GENERATIVE = {"recipe": "generative", "imputer": False, "whiten": False}
_GAIN = 4
"""Of random weights, over the root of a unit's inputs. It undoes the slope of a sigmoid."""


def as_many_parameters(model: Model) -> int:
    """The units of one gamma layer with as many parameters as this model."""
    return round(model.n_parameters / (2 * model.n_columns + 1))


def with_random_layers(first: Network, widths: Sequence[int], rows: np.ndarray) -> Network:
    """Each new unit's input is centred, and so is what it hands down."""
    rng, network = np.random.default_rng(0), first
    for width in widths:
        mean = np.asarray(network.encode(rows[::20]).mean(0)).clip(0.01, 0.99)
        weights = rng.normal(0, _GAIN / len(mean) ** 0.5, (len(mean), width))
        visible_bias = np.log(mean / (1 - mean)) - weights.sum(1) / 2
        params = {"weights": weights, "hidden_bias": -mean @ weights, "visible_bias": visible_bias}
        network = stack.grown(network, to_device(params))
    return network


def finetuned(encoder: Network, decoder: Network, rows: np.ndarray, importance: np.ndarray, **options: float) -> Model:
    """The last stage of `--finetune`, from exactly this start."""
    settings = recipes.resolve({"n_components": encoder.architecture.widths, "finetune": True, **options})
    data = Data(ArrayRows(rows), settings.architecture, 0)
    start = encoder.with_params(decoder=decoder.params.main)
    plan = plans.whole_run(start, data, settings.training, tuple(importance.tolist()))
    return loop.run(loop.begin(replace(plan, models={MAIN: start}, stages=plan.stages[-1:]))).model()


def softened(network: Network) -> Network:
    return network.with_params(main=network.architecture.softened(network.params.main))


def random_start(first: Network, widths: Sequence[int], rows: np.ndarray) -> tuple[Network, Network]:
    """An encoder and a decoder with a pretrained first layer, which is softened as it is by default."""
    return with_random_layers(softened(first), widths, rows), with_random_layers(first, widths, rows)


def pca(rows: np.ndarray, n_components: int) -> object:
    """Of the weighted magnitudes to the power 0.3, whose error fine-tuning minimises too."""
    weights = np.sqrt(FRONT_END.importance())
    mean = (rows**0.3 * weights).mean(0)
    axes = np.linalg.eigh(np.cov((rows**0.3 * weights).T))[1][:, -n_components:].astype(np.float32)
    return lambda x: (((x**0.3 * weights - mean) @ axes @ axes.T + mean) / weights).clip(1e-3) ** (1 / 0.3)


def codes(data: Path) -> None:
    def row(widths: tuple[int, ...], binary: bool) -> tuple[object, ...]:
        def score(model: AudioModel) -> float:
            return pesq_of(model.round_trip(binary), FRONT_END, data / "arctic/test")

        options = {"binary": True} if binary else {"finetune": True}
        start = time.perf_counter()
        deep = AudioModel.train(data / "arctic/train", n_components=widths, **options)
        seconds = round(time.perf_counter() - start)
        shallow = AudioModel.train(data / "arctic/train", n_components=widths[-1], **options)
        linear = "–" if binary else scored(pca(training_rows(data), widths[-1]), data)
        return f"{widths[-1]} {'bits' if binary else 'real values'}", score(deep), score(shallow), linear, seconds

    cases = [*((widths, False) for widths in REAL), *((widths, True) for widths in BINARY)]
    table(["PESQ", "Stack", "One layer", "Weighted PCA", "Seconds to train the stack"], (row(*case) for case in cases))


def starts(data: Path) -> None:
    widths, rows = REAL[1], training_rows(data)
    greedy = AudioModel.train(data / "arctic/train", n_components=widths).model
    network, first = greedy.network, stack.layer(greedy.network, 0)
    untrained = Data(ArrayRows(rows), first.architecture, 0).initial_network(first.transform)
    only_first_soft = network.with_params(main=network.params.main | softened(first).params.main)
    wide = as_many_parameters(greedy)
    all_random = with_random_layers(untrained, widths[1:], rows)
    tuned = partial(finetuned, rows=rows, importance=FRONT_END.importance())
    ways = {
        "Pretrained, without fine-tuning": lambda: greedy,
        "Pretrained and softened (the default)": lambda: tuned(softened(network), network),
        "Pretrained, with only the first layer softened": lambda: tuned(only_first_soft, network),
        "Upper layers random": lambda: tuned(*random_start(first, widths[1:], rows)),
        "All layers random": lambda: tuned(all_random, all_random),
        "All layers random, with twice the updates": lambda: tuned(all_random, all_random, length_factor=260),
        f"One layer of as many parameters, whose code has {wide} values": lambda: (
            AudioModel.train(data / "arctic/train", n_components=wide, finetune=True).model
        ),
    }
    table([f"Start of {widths}", "PESQ"], ((name, scored(way().reconstruct, data)) for name, way in ways.items()))
    upper = [stack.up_to(greedy, number).encode(rows[::20]) for number in (2, 3)]
    table(["Saturated in layer 2", "In layer 3"], [[f"{(abs(own - 0.5) > 0.45).mean():.0%}" for own in upper]])


def density(data: Path) -> None:
    deep = AudioModel.train(data / "arctic/train", n_components=(400, 400, 400), **_GENERATIVE)
    test = rows_of(data / "arctic/test", deep.front_end)[::8]
    first, wide = stack.bottom(deep.model), as_many_parameters(deep.model)
    ways = {
        "Stack of 400, 400 and 400": deep.model,
        "Its first two layers": stack.up_to(deep.model, 2),
        "Its first layer": first,
        "Stack of 400, 100 and 16": AudioModel.train(data / "arctic/train", n_components=REAL[1], **_GENERATIVE).model,
        f"One layer of {wide}": AudioModel.train(data / "arctic/train", n_components=wide, **_GENERATIVE).model,
    }

    def row(name: str, model: Model) -> tuple[object, ...]:
        log_z = likelihood.log_z(model)
        found = (likelihood.unnormalised_log_density(model, test) + np.log(test).sum(1)).mean() - log_z.value
        return name, f"{found:.1f}", log_z.doubt or "no"

    table(["Model", "Nats per frame", "Doubt about log Z"], (row(*way) for way in ways.items()))


def digits(data: Path) -> None:
    deep = spoken_digits.trained(data, n_components=(400, 400, 400), **_GENERATIVE)
    first, wide = stack.bottom(deep.model), as_many_parameters(deep.model)
    rows = rows_of(data / "librispeech/train", deep.front_end)
    network = deep.model.network
    tuned = partial(finetuned, rows=rows, importance=deep.front_end.importance(), n_iter=1)
    ways = {
        "Stack of 400, 400 and 400": deep.model,
        "The same, fine-tuned": tuned(softened(network), network),
        "Upper layers random, then fine-tuned": tuned(*random_start(first.network, (400, 400), rows)),
        "Its first layer": first,
        "Upper layers random and untrained": replace(
            first, network=with_random_layers(first.network, (400, 400), rows)
        ),
        f"One layer of {wide}": spoken_digits.trained(data, n_components=wide, **_GENERATIVE).model,
    }
    found = ((name, spoken_digits.accuracy(data, spoken_digits.of_rows(own.encode))) for name, own in ways.items())
    table(["Model", "Digits recognised"], found)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(__doc__, {part.__name__: part for part in (codes, starts, density, digits)})
