"""Prepares a table for training: what its values mean, draws for the unknown ones, and the first network."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from gammabm.errors import InputError
from gammabm.inference import particles, summaries
from gammabm.inference.evidence import Evidence
from gammabm.inference.posterior import Posterior
from gammabm.models import random
from gammabm.models.architectures import Architecture, RBMArchitecture
from gammabm.models.compute import in_threads, map_rows, to_device
from gammabm.models.config import TrainingConfig
from gammabm.models.gaussian import MAX_COVARIANCE_COLUMNS
from gammabm.models.model import Model
from gammabm.models.network import Imputer, Network
from gammabm.models.whitening import initial_mixing
from gammabm.training import gaussian_em
from gammabm.training.plan import Plan, check_size, prepare, visible
from gammabm.training.rows import ArrayRows, Shuffled

_DRAWS, _STEPS = 4, 3
"""The chains of each incomplete row in training, and the steps that they take between rounds."""
_ROWS_A_ROUND = 8192


def plan_table(x: np.ndarray, architecture: Architecture, config: TrainingConfig, limits: np.ndarray | None) -> Plan:
    """A run on `x`, with each unknown value drawn once from a Gaussian that is fitted by EM."""
    check_size(architecture, config, x.shape[1])
    signed = architecture.domain == "real"
    zero = None if signed else np.zeros(x.shape[1])
    unknown = Evidence.of_table(x, limits, zero if config.whiten else None).unknown
    if unknown.any() and x.shape[1] > MAX_COVARIANCE_COLUMNS:
        raise InputError(f"training with gaps or detection limits is for at most {MAX_COVARIANCE_COLUMNS:,} columns")
    if config.whiten or unknown.any():
        gaussian = gaussian_em.fit(Evidence.of_table(x, limits, zero), signed, config.random_state)
        x = np.where(unknown, gaussian.completed if signed else gaussian.completed.clip(0), x)
    found = prepare(as_rows(x), architecture, config)
    network = replace(found.network, limits=to_device(limits))
    if not config.whiten:
        return replace(found, network=network)
    assert isinstance(architecture, RBMArchitecture)
    if config.imputer:  # it sees scaled rows, so it starts from the parameters that were drawn for those
        gap_bias = to_device(np.zeros((x.shape[1], architecture.n_components)))
        network = network.with_params(imputer=Imputer(network.params.main, network.params.main, gap_bias))
    network = replace(network, whitening=to_device(gaussian.whitening))
    network = network.with_params(mixing=to_device(initial_mixing(x.shape[1])))
    shuffled = Shuffled(as_rows(gaussian.completed), config.random_state)
    sample = shuffled.slice(0, len(found.sample))
    main = architecture.initialise_whitened(
        np.random.default_rng(config.random_state), np.asarray(visible(network, sample))
    )
    return replace(found, network=network.with_params(main=to_device(main)), rows=shuffled, sample=sample)


def completed(model: Model, x: np.ndarray) -> np.ndarray:
    """`x` as rows to train on, with each unknown value drawn once from the model's posterior."""
    evidence, seed = Evidence.for_network(x, model.network), model.config.random_state + model.n_steps
    if model.network.whitening:
        return Completions(model.network, evidence, seed).draw(model.network)[:, 0]
    if evidence.unknown.any():
        x = Posterior(model, evidence, random.key(seed)).draws(1)[0]
    return x.astype(np.float32)


def as_rows(x: np.ndarray) -> ArrayRows:
    return ArrayRows(np.ascontiguousarray(x, np.float32))


class Completions:
    """The E-step of Monte Carlo EM for a whitened model: persistent chains over the unknown values of a table."""

    def __init__(self, network: Network, evidence: Evidence, seed: int) -> None:
        self._values, self._open = evidence.values.astype(np.float32), evidence.incomplete
        self._evidence = evidence.take(self._open)
        count = int(self._open.sum())
        self._keys = particles.position_keys(random.key(seed), count)
        self._blocks = particles.blocks(network, count, _DRAWS)
        self._chains: dict[int, particles.Chains] = {}
        self._turns, self._drawn = cycle(self._blocks), np.empty((count, _DRAWS, network.n_columns), np.float32)
        self._due = self._blocks

    def draw(self, network: Network) -> np.ndarray:
        """(rows, draws, columns) in the user's units, with latent values below 0 in place of zeros.

        The first call draws all rows. In a long table each later call draws a share of them in turn (incremental EM).
        """
        if not self._blocks:
            return self._values[:, None]

        def advance(rows: slice) -> np.ndarray:
            chains = self._chains.get(rows.start)
            chains = chains or particles.Chains.start(network, self._evidence.take(rows), self._keys[rows], _DRAWS)
            if rows.start * network.n_columns**2 < 2**26:  # later blocks are annealed afresh, which saves memory
                self._chains[rows.start] = chains
            return chains.advance(network, _STEPS)[: rows.stop - rows.start]

        due, y = self._due, self._drawn
        for rows, found in zip(due, in_threads(advance, due), strict=True):
            unwarped = map_rows(lambda block: summaries.unwarped(network, block), found.reshape(-1, y.shape[-1]))
            y[rows] = unwarped.reshape(found.shape)
        self._due = list(islice(self._turns, min(len(self._blocks), -(-_ROWS_A_ROUND // self._blocks[0].stop))))
        completed = self._values[:, None].repeat(_DRAWS, 1)
        completed[self._open] = np.where(self._evidence.unknown[:, None], y, completed[self._open])
        return completed
