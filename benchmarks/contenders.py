"""One epoch in each package. Run as a program, it prints one contender's seconds."""

import logging
import sys
import timeit
from collections.abc import Callable

import numpy as np

BATCH = 100
Epoch = Callable[[np.ndarray], object]


def ours(name: str, **options: str) -> Callable[[int, int], Epoch]:
    """A whole `fit`: checking and scaling the data, the initial weights, the epoch and the final check."""

    def make(n_columns: int, n_hidden: int) -> Epoch:
        import gammabm

        return getattr(gammabm, name)(n_hidden, n_iter=1, batch_size=BATCH, **options).fit

    return make


def floor(n_columns: int, n_hidden: int) -> Epoch:
    """The matrix products of the gamma step and nothing else."""
    v, h, weights = (
        np.ones(s, "f") for s in [(2 * BATCH, 2 * n_columns), (2 * BATCH, n_hidden), (2 * n_columns, n_hidden)]
    )
    v_out, h_out, weights_out = v[:BATCH].copy(), h[:BATCH].copy(), weights.copy()

    def epoch(data: np.ndarray) -> None:
        for _ in range(len(data) // BATCH):
            np.matmul(v[:BATCH], weights, out=h_out)
            np.matmul(h[:BATCH], weights.T, out=v_out)
            np.matmul(v[BATCH:], weights, out=h_out)
            np.matmul(v.T, h, out=weights_out)

    return epoch


def plain_torch(n_columns: int, n_hidden: int) -> Epoch:
    import torch

    from benchmarks.plain_torch import TorchGammaRBM

    model = TorchGammaRBM(n_columns, n_hidden).to("cuda" if torch.cuda.is_available() else "cpu")
    return lambda data: model.epoch(data, BATCH)


def scikit_learn(n_columns: int, n_hidden: int) -> Epoch:
    from sklearn.neural_network import BernoulliRBM

    return BernoulliRBM(n_hidden, n_iter=1, batch_size=BATCH, random_state=0).fit


def learnergy(n_columns: int, n_hidden: int) -> Epoch:
    import torch
    from learnergy.models.gaussian import VarianceGaussianRBM

    logging.disable()
    model = VarianceGaussianRBM(n_columns, n_hidden, learning_rate=1e-4)

    def epoch(data: np.ndarray) -> None:
        model.fit(torch.utils.data.TensorDataset(torch.from_numpy(data), torch.zeros(len(data))), BATCH, epochs=1)

    return epoch


def rbms(n_columns: int, n_hidden: int) -> Epoch:
    """Its own update, without the archive that its `train` rewrites at every step."""
    from types import SimpleNamespace

    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.training.pcd import fit_batch_pcd

    @torch.no_grad()
    def epoch(data: np.ndarray) -> None:
        rows, weights = torch.from_numpy(data), torch.ones(BATCH)
        model = BBRBM.init_parameters(n_hidden, SimpleNamespace(data=rows), "cpu", torch.float32)
        for parameter in model.parameters():
            parameter.grad = torch.zeros_like(parameter)
        optimiser, chains = torch.optim.SGD(model.parameters(), 0.01, maximize=True), model.init_chains(BATCH)
        for batch in rows[torch.randperm(len(rows))].split(BATCH):
            optimiser.zero_grad(set_to_none=False)
            chains, _ = fit_batch_pcd((batch, weights), chains, model, gibbs_steps=1, beta=1.0)
            optimiser.step()

    return epoch


# Each with the kind of data it gets.
CONTENDERS = {
    "floor": (floor, "positive"),
    "gamma": (ours("GammaRBM"), "positive"),
    "PyTorch": (plain_torch, "positive"),
    "gamma, paper recipe": (ours("GammaRBM", recipe="paper"), "positive"),
    "scikit-learn": (scikit_learn, "binary"),
    "Bernoulli": (ours("BernoulliRBM"), "binary"),
    "rbms": (rbms, "binary"),
    "Gaussian": (ours("GaussianRBM"), "real"),
    "learnergy": (learnergy, "real"),
}

if __name__ == "__main__":
    name, path, *numbers = sys.argv[1:]
    n_hidden, BATCH, repeats = map(int, numbers)
    make, form = CONTENDERS[name]
    data = np.load(path)
    if form != "positive":
        data = np.log(data, out=data)
        data -= data.mean(0)
        data = (data > 0).astype("f") if form == "binary" else data / data.std(0)
    epoch = make(data.shape[1], n_hidden)
    epoch(data[: max(2100, BATCH)])  # imports and compilation
    print(min(timeit.repeat(lambda: epoch(data), "import gc; gc.enable()", repeat=repeats, number=1)))
