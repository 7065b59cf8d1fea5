"""The claims in the paper's text, as data, and their verdicts on a corpus."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gammabm.paper.design import Design, thresholded
from gammabm.paper.experiments import PESQ, STOI
from gammabm.paper.lab import Result, Spec

HOLDS, FAILS, INCONCLUSIVE = "holds", "does not hold", "inconclusive"
SAME_PESQ = 0.1
"""The paper's "little impact" and "comparable" are read as a difference within this much PESQ."""

Results = Callable[[Spec], Result | None]


@dataclass(frozen=True)
class Test:
    """The mean of Σ weight · metric(spec) lies between `low` and `high`; with `log`, of the metric's logarithm."""

    metric: str
    terms: tuple[tuple[float, Spec], ...]
    low: float = 0.0
    high: float = np.inf
    log: bool = False


@dataclass(frozen=True)
class Claim:
    """It holds if all its tests do, and does not if any fails. With `either_way`, all may also be reversed."""

    label: str
    text: str
    tests: list[Test]
    either_way: bool = False


def above(metric: str, first: Spec, *others: Spec) -> list[Test]:
    return [Test(metric, ((1, first), (-1, other))) for other in others]


def below(metric: str, first: Spec, *others: Spec) -> list[Test]:
    return [Test(metric, ((-1, first), (1, other))) for other in others]


def alike(first: Spec, *others: Spec) -> list[Test]:
    return [Test(PESQ, ((1, other), (-1, first)), -SAME_PESQ, SAME_PESQ) for other in others]


def claims(design: Design) -> list[Claim]:
    rbm, net = design.rbm, design.network
    gamma, log, amp = rbm(), rbm("gauss-log"), rbm("gauss-amp")
    bias = {letters: rbm(biases=letters) for letters in ("cd", "bcd", "bc", "b")}
    links = [rbm(rate_link=w, shape_link=v) for w, v in [("exp", "exp"), ("exp", "softplus"), ("softplus", "exp")]]
    sweep = [rbm("gamma-balanced", t=t) for t in design.ts]
    shallow, deep = design.depths[0], design.depths[-1]
    best_ae = net("ae", shallow, True)

    def sized(test: Callable[..., list[Test]], metric: str, kinds: str, sizes: Iterable[int]) -> list[Test]:
        return [t for size in sizes for t in test(metric, *(rbm(kind, size) for kind in kinds.split()))]

    def kept(spec: Spec, sign: int) -> tuple[tuple[float, Spec], ...]:
        return (sign, thresholded(spec)), (-sign, spec)

    def opposed(first: str, second: str) -> list[Test]:
        return above(first, sweep[-1], sweep[0]) + below(second, sweep[-1], sweep[0])

    every, large = design.sizes, (800, 1600, 3200)
    stated: list[tuple[str, str, list[Test]]] = [
        ("Table I", "b = -W1 is needed for the best scores", above(PESQ, bias["bcd"], bias["cd"])),
        ("Table I", "b alone learns poorly", below(PESQ, bias["b"], gamma, bias["bc"], bias["bcd"])),
        ("Table I", "One of c and d is enough", alike(bias["bcd"], gamma, bias["bc"])),
        ("Table II", "The positive function has little effect on PESQ", alike(gamma, *links)),
        ("Table II", "exp gives W a larger norm than softplus", below("norm_w", gamma, *links[:2])),
        (
            "Table III",
            "The gamma RBM does well with any normalisation",
            alike(gamma, *(rbm(normalisation=how) for how in ("none", "mean", "max"))),
        ),
        (
            "Table III",
            "The Gaussian RBM on log magnitudes depends heavily on normalisation",
            [Test(PESQ, ((1, log), (-1, log.but(normalisation="none"))), SAME_PESQ)],
        ),
        (
            "Fig. 2",
            "Only the Gaussian RBM on magnitudes gives negative values",
            [Test("negative", ((1, amp),)), *(Test("negative", ((1, s),), -1, 1e-12) for s in (gamma, log))],
        ),
        ("Fig. 3", "The Gaussian RBM on magnitudes misses small values", above("mse_log", amp, gamma, log)),
        (
            "Fig. 4",
            "The Gaussian RBM on magnitudes has the lowest PESQ at every size",
            sized(below, PESQ, "gauss-amp gamma gauss-log", every),
        ),
        ("Fig. 4", "Gauss (log) beats gamma at 100 and 200 units", sized(above, PESQ, "gauss-log gamma", (100, 200))),
        ("Fig. 4", "Gamma beats Gauss (log) from 800 units up", sized(above, PESQ, "gamma gauss-log", large)),
        (
            "Table IV",
            "Gamma beats both Gaussian RBMs with many speakers",
            [t for metric in (PESQ, STOI) for t in above(metric, *map(design.many, (gamma, log, amp)))],
        ),
        ("Fig. 6", "Gauss (amp) has the lowest MSE_amp", below("mse_amp", amp, gamma, log)),
        ("Fig. 6", "Gamma has a lower MSE_amp than Gauss (log)", below("mse_amp", gamma, log)),
        (
            "Fig. 7",
            "Gamma and Gauss (log) have a lower MSE_log than Gauss (amp) at every size",
            sized(above, "mse_log", "gauss-amp gamma gauss-log", every),
        ),
        ("Fig. 8", "By epoch 10 gamma has a lower MSE_amp than Gauss (log)", below("early_mse_amp", gamma, log)),
        ("Fig. 9", "By epoch 10 gamma has a lower MSE_log than Gauss (amp)", below("early_mse_log", gamma, amp)),
        ("Table V", "Listeners prefer gamma to Gauss (log)", above("ratings", gamma, log)),
        (
            "Table V",
            "Listeners rate gamma within 0.25 of the original",
            [Test("ratings", ((1, gamma), (-1, Spec().but(kind="original"))), -0.25, 0.25)],
        ),
        (
            "Fig. 10",
            "Deep plain networks score below shallow ones",
            [t for kind in ("ae", "vae") for t in below(PESQ, net(kind, deep, False), net(kind, shallow, False))],
        ),
        ("Fig. 12", "The gamma RBM is comparable to the shallow enhanced AE", alike(gamma, best_ae)),
        ("Fig. 12", "A shallow enhanced AE beats the gamma RBM", above(PESQ, best_ae, gamma)),
        (
            "Fig. 12",
            "Every enhanced VAE scores below the gamma RBM",
            above(PESQ, gamma, *(net("vae", depth, True) for depth in design.depths)),
        ),
        ("Fig. 14", "Most codes are within 0.1 of 0 or 1", [Test("near_binary", ((1, gamma),), 0.5)]),
        (
            "Fig. 15",
            "Binarisation lowers PESQ for every model",
            [t for s in (gamma, log, amp) for n in every for t in [Test(PESQ, kept(rbm(s.kind, n), -1))]],
        ),
        (
            "Fig. 16",
            "Binarised gamma has a higher STOI than either unbinarised Gaussian RBM at 800 and 3,200 units",
            [
                t
                for n in (800, 3200)
                for t in above(STOI, thresholded(rbm(size=n)), rbm("gauss-log", n), rbm("gauss-amp", n))
            ],
        ),
        (
            "Fig. 17",
            "Gamma keeps a larger share of its scores under binarisation than the Gaussian RBMs",
            [Test(m, kept(gamma, 1) + kept(s, -1), log=True) for m in (PESQ, STOI) for s in (log, amp)],
        ),
        ("Fig. 18", "PESQ hardly varies with t", [t for pair in pairwise(sweep) for t in alike(*pair)]),
        ("Fig. 18", "The balanced model scores below the plain one", above(PESQ, gamma, *sweep)),
        (
            "Table VI",
            "Gamma hidden units beat binary ones up to 400 units",
            sized(above, PESQ, "gamma-gamma gamma", (50, 100, 200, 400)),
        ),
        ("Table VI", "At 800 units the two are alike", alike(rbm(size=800), rbm("gamma-gamma", 800))),
    ]
    return [Claim(*claim) for claim in stated] + [
        Claim("Fig. 18", "t trades MSE_amp against MSE_log", opposed("mse_amp", "mse_log"), either_way=True),
        Claim("Fig. 18", "t trades the norm of W against that of V", opposed("norm_w", "norm_v"), either_way=True),
    ]


def judge(claim: Claim, results: Results) -> dict[str, object]:
    """The verdict, with each test's mean and 95% interval. A test that lacks a run or a metric is None."""
    intervals = [_interval(test, results) for test in claim.tests]
    verdicts = {_verdict(test, interval) for test, interval in zip(claim.tests, intervals, strict=True)}
    verdict = next(v for v in (FAILS, INCONCLUSIVE, HOLDS) if v in verdicts)
    if claim.either_way and verdict == FAILS:
        reverse = [replace(test, terms=tuple((-weight, spec) for weight, spec in test.terms)) for test in claim.tests]
        return judge(replace(claim, tests=reverse, either_way=False), results)
    return {"claim": claim.text, "verdict": verdict, "tests": intervals}


def _verdict(test: Test, interval: dict[str, float] | None) -> str:
    if interval is None:
        return INCONCLUSIVE
    if test.low < interval["low"] and interval["high"] < test.high:
        return HOLDS
    return FAILS if interval["high"] <= test.low or interval["low"] >= test.high else INCONCLUSIVE


def _interval(test: Test, results: Results) -> dict[str, float] | None:
    """By a paired bootstrap over test files (or listeners). A fact about a model, such as a norm, has no spread."""
    differences = np.zeros(())
    for weight, spec in test.terms:
        result = results(spec) or {"files": {}}
        values = np.array(result["files"].get(test.metric, result.get(test.metric)), float)
        differences = differences + weight * (np.log(values) if test.log else values)
    known = np.atleast_1d(differences)[np.isfinite(np.atleast_1d(differences))]
    if len(known) < (2 if differences.ndim else 1):
        return None
    rng = np.random.default_rng(0)
    means = [rng.choice(known, len(known)).mean() for _ in range(2000)]
    low, high = np.percentile(means, [2.5, 97.5])
    return {"mean": float(known.mean()), "low": float(low), "high": float(high)}
