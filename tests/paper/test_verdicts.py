"""Verdicts on made-up results. The ratings here are no one's opinion."""

import numpy as np
import pytest
from scipy import stats

from gammabm.paper import claims, experiments, figures, report, verdicts
from gammabm.paper.design import QUICK, Design, thresholded
from gammabm.paper.lab import Spec
from gammabm.paper.reproduce import early
from gammabm.paper.verdicts import FAILS, HOLDS, INCONCLUSIVE, NOT_MEASURED

FULL = Design()
PARTS = {part.label: part for part in experiments.parts(FULL)}
CLAIMS = claims.claims(FULL)
PESQ, STOI = experiments.PESQ, experiments.STOI
rbm, net = FULL.rbm, FULL.network
GAMMA, LOG, AMP = rbm(), rbm("gauss-log"), rbm("gauss-amp")


def as_the_paper_says(spec):
    """Scores that agree with the paper's text, and that are its own where it has a table."""
    options, kind = spec.chosen, spec.kind
    size, depth, t = options.get("n_components", 0), options.get("depth", 0), options.get("t", 0)
    scores = {"gamma": (4.2, 2, 30), "gauss-log": (4.1, 5, 25), "gauss-amp": (3, 1, 250)}.get(kind, (4, 3 - t, 30 + t))
    pesq = {"ae": 4.5 - 0.13 * depth, "vae": 3 - 0.1 * depth}.get(kind, scores[0])
    pesq -= 0.4 * (kind == "gamma" and size <= 200)
    if spec.thresholded:
        pesq *= 0.99 if kind == "gamma" else 0.9
    found = {PESQ: pesq, STOI: 0.55 + pesq / 10, "negative": 0.1 * (kind == "gauss-amp"), "near_binary": 0.9}
    found |= {"mse_amp": scores[1], "mse_log": scores[2], "early_mse_amp": scores[1], "early_mse_log": scores[2]}
    return found | {"norm_w": 1 + t, "norm_v": 1 - t}


def made_up(label, changes=()):
    part, rng = PARTS[label], np.random.default_rng(0)
    means = {spec: as_the_paper_says(spec) for spec in part.specs}
    for entry in part.entries:
        means[entry.spec] |= entry.paper | {"ratings": entry.paper.get("mos", 0)}
    for spec, metric, value in changes:
        means[spec][metric] = value
    results = {}
    for spec, scores in means.items():
        facts = {metric: value for metric, value in scores.items() if metric.startswith(("norm", "early"))}
        columns = {m: list(value * rng.normal(1, 1e-4, 8)) for m, value in scores.items() if m not in facts}
        results[spec] = facts | {"ratings": columns.pop("ratings", None), "files": columns}
    return results


def claim_of(label, words=""):
    (found,) = (claim for claim in CLAIMS if claim.label == label and words in claim.text)
    return found


def judge(claim, results, design=FULL):
    return verdicts.judge(claim, results.get, design)


def every_ae(metric, value):
    return [(net("ae", depth, True), metric, value) for depth in FULL.depths]


COUNTEREXAMPLES = [
    ("Table I", "Adding b", [(rbm(biases="cd"), PESQ, 4.2)]),
    ("Table I", "b alone", [(rbm(biases="b"), PESQ, 4.0)]),
    ("Table I", "is enough", [(rbm(biases="bc"), PESQ, 4.0)]),
    ("Table II", "little effect", [(rbm(rate_link="exp", shape_link="exp"), PESQ, 4.3)]),
    ("Table II", "larger norm", [(rbm(rate_link="exp", shape_link="softplus"), "norm_w", 600)]),
    ("Table III", "does well", [(rbm(normalisation=how), PESQ, 1.05) for how in ("none", "std", "mean", "max")]),
    ("Table III", "does well", [(rbm(normalisation="max"), PESQ, 3.9)]),
    ("Table III", "heavily", [(LOG.but(normalisation="none"), PESQ, 3.9)]),
    ("Fig. 2", "", [(AMP, "negative", 0)]),
    ("Fig. 2", "", [(GAMMA, "negative", 1e-9)]),
    ("Fig. 3", "", [(GAMMA, "mse_log", 300)]),
    ("Fig. 4", "lowest", [(rbm("gauss-amp", 100), PESQ, 3.9)]),
    ("Fig. 4", "100 and 200", [(rbm(size=200), PESQ, 4.15)]),
    ("Fig. 4", "3,200", [(rbm(size=3200), PESQ, 4.0)]),
    ("Table IV", "", [(FULL.many(GAMMA), STOI, 0.98)]),
    ("Fig. 6", "Gauss (amp) has", [(rbm("gauss-amp", 100), "mse_amp", 6)]),
    ("Fig. 6", "Gamma has", [(rbm(size=100), "mse_amp", 6)]),
    ("Fig. 7", "Gauss (log) has", [(rbm("gauss-log", 400), "mse_log", 300)]),
    ("Fig. 7", "Gamma has", [(rbm(size=400), "mse_log", 300)]),
    ("Fig. 8", "", [(GAMMA, "early_mse_amp", 6)]),
    ("Fig. 8", "", [(rbm(size=100), "early_mse_amp", 6)]),
    ("Fig. 9", "", [(rbm(size=100), "early_mse_log", 300)]),
    ("Fig. 9", "", [(LOG, "early_mse_log", 300)]),
    ("Table V", "prefer", [(LOG, "ratings", 4.4)]),
    ("Table V", "original", [(Spec().but(kind="original"), "ratings", 4.7)]),
    ("Fig. 10", "", [(net("vae", 5, False), PESQ, 3.5)]),
    ("Fig. 11", "", [(net("ae", 5, False), STOI, 1)]),
    ("Fig. 12", "comparable", every_ae(PESQ, 4.4)),
    ("Fig. 12", "two layers", every_ae(PESQ, 4.5)[2:] + every_ae(PESQ, 4)[:2]),
    ("Fig. 12", "VAE", [(net("vae", 3, True), PESQ, 4.15)]),
    ("Fig. 13", "comparable", every_ae(STOI, 0.9)),
    ("Fig. 13", "two layers", every_ae(STOI, 0.9)),
    ("Fig. 13", "VAE", [(net("vae", 3, True), STOI, 0.965)]),
    ("Fig. 14", "", [(GAMMA, "near_binary", 0.4)]),
    ("Fig. 15", "", [(thresholded(rbm("gauss-amp", 200)), PESQ, 3.1)]),
    ("Fig. 16", "lowers", [(thresholded(rbm("gauss-amp", 200)), STOI, 0.9)]),
    ("Fig. 16", "unbinarised", [(rbm("gauss-log", 3200), STOI, 0.99)]),
    ("Fig. 17", "PESQ", [(thresholded(rbm(size=100)), PESQ, 3.0)]),
    ("Fig. 17", "STOI", [(thresholded(rbm(size=100)), STOI, 0.8)]),
    ("Fig. 18", "hardly", [(rbm("gamma-balanced", t=t), PESQ, 4 + t / 5) for t in FULL.ts]),
    ("Fig. 18", "plain", [(GAMMA, PESQ, 3.9)]),
    ("Fig. 18", "MSE", [(rbm("gamma-balanced", t=0.9), "mse_log", 20)]),
    ("Fig. 18", "norms", [(rbm("gamma-balanced", t=0.9), "norm_v", 2)]),
    ("Table VI", "beat", [(rbm("gamma-gamma", 400), PESQ, 3.8)]),
    ("Table VI", "within", [(rbm("gamma-gamma", 800), PESQ, 3.9)]),
]


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.label)
def test_a_claim_holds_on_the_papers_results_and_is_not_measured_without_them(claim):
    results = made_up(claim.label)  # of its own part only, so that --only can judge it
    judged = judge(claim, results)
    assert judged["verdict"] == HOLDS
    for item in report.evidence(judged):
        assert all(f"{name} = " in item["text"] for name in item["of"]) and len(set(item["of"])) == len(item["of"])
    quick = judge(claim, results, QUICK)
    assert (quick["verdict"], quick["tests"]) == (NOT_MEASURED, judged["tests"])
    for missing in None, {"files": {}}, {"files": {}, "error": "diverged"}:
        judged = judge(claim, dict.fromkeys(results, missing))
        assert judged["verdict"] == NOT_MEASURED and judged["reason"]


@pytest.mark.parametrize("label, words, changes", COUNTEREXAMPLES, ids=[case[0] for case in COUNTEREXAMPLES])
def test_one_counterexample_refutes_a_claim(label, words, changes):
    assert judge(claim_of(label, words), made_up(label, changes))["verdict"] == FAILS


def test_every_claim_has_a_counterexample_and_only_fig_5_has_no_claim():
    assert all(any(claim == claim_of(*case[:2]) for case in COUNTEREXAMPLES) for claim in CLAIMS)
    assert PARTS.keys() - {claim.label for claim in CLAIMS} == {"Fig. 5", *experiments.ADDED}


def test_a_shortened_run_decides_nothing_but_the_full_ones_may_refute():
    short = Design(heavy_epochs=20)
    (claim,) = (claim for claim in claims.claims(short) if "1,600 and 3,200" in claim.text)
    results = made_up("Fig. 4", [(rbm(size=3200), PESQ, 2)])
    results |= {short.rbm(kind, 3200): results[rbm(kind, 3200)] for kind in ("gamma", "gauss-log")}
    judged = judge(claim, results, short)
    assert (judged["verdict"], judged["reason"]) == (NOT_MEASURED, "trained for 20 of the paper's 100 epochs")
    results[GAMMA] = results[AMP]
    assert judge(claim, results, short)["verdict"] == FAILS


@pytest.mark.parametrize("shift, verdict", [(0.05, HOLDS), (-0.05, FAILS), (0, INCONCLUSIVE)])
def test_the_interval_is_paired(shift, verdict):
    files, jitter = np.linspace(1, 4, 40), np.tile([0.02, -0.02], 20)
    columns = {rbm(biases="bcd"): [*(files + jitter + shift), None], rbm(biases="cd"): [*files, 9]}
    judged = judge(claim_of("Table I", "Adding"), {spec: {"files": {PESQ: c}} for spec, c in columns.items()})
    assert judged["verdict"] == verdict and judged["evidence"][0]["sample"] == "40 files"


@pytest.mark.parametrize(
    "gamma, log, verdict",
    [
        ([4.3, 4.0], [3.9, 3.2], INCONCLUSIVE),
        ([4.3, 4.0, 4.5, 3.9], [3.9, 3.5, 4.1, 3.3], HOLDS),
        ([5, 5], [4, 4], INCONCLUSIVE),
        ([5], [1], INCONCLUSIVE),
    ],
)
def test_listeners_get_students_paired_interval(gamma, log, verdict):
    judged = judge(
        claim_of("Table V", "prefer"), {GAMMA: {"files": {}, "ratings": gamma}, LOG: {"files": {}, "ratings": log}}
    )
    assert judged["verdict"] == verdict and f"{len(gamma)} listener" in report.evidence(judged)[0]["text"]
    if np.ptp(gamma):
        expected = stats.ttest_rel(gamma, log).confidence_interval()
        assert (judged["tests"][0]["low"], judged["tests"][0]["high"]) == pytest.approx(tuple(expected))


def test_useless_models_are_not_called_alike():
    changes = [(spec, PESQ, 1.05) for spec in PARTS["Table II"].specs]
    assert judge(claim_of("Table II", "little"), made_up("Table II", changes))["verdict"] == INCONCLUSIVE


def test_a_file_on_which_a_model_fails_is_not_dropped():
    results = made_up("Fig. 3")
    results[GAMMA]["files"]["mse_amp"][0] = results[GAMMA]["files"]["mse_log"][0] = np.inf
    assert judge(claim_of("Fig. 3"), results)["verdict"] == NOT_MEASURED


def test_a_trade_may_go_either_way():
    results, ends = made_up("Fig. 18"), [rbm("gamma-balanced", t=t) for t in (0.1, 0.9)]
    results[ends[0]], results[ends[1]] = results[ends[1]], results[ends[0]]
    assert judge(claim_of("Fig. 18", "MSE"), results)["verdict"] == HOLDS


def test_the_ratios_that_are_judged_are_those_that_are_plotted():
    results = made_up("Fig. 17")
    for spec, column in (rbm(size=100), [1, 4] * 4), (thresholded(rbm(size=100)), [1, 2] * 4):
        results[spec]["files"][PESQ] = column
    first = judge(claim_of("Fig. 17", "PESQ"), results)["evidence"][0]
    assert first["values"][0] == pytest.approx(1.5 / 2.5) and first["metric"].startswith("Ratio")
    rows = [{"name": "gamma", "x": 100, "paper": {}, PESQ: 0.6, STOI: 0.9}]
    titles = [axis.get_ylabel() for axis in figures.plot(PARTS["Fig. 17"], rows).axes]
    assert all(title.startswith("Ratio") for title in titles + report.table(PARTS["Fig. 17"], rows)[0][2:4])


@pytest.mark.parametrize(
    "epochs, value", [([0, 8, 12], 1.5), ([0, 2, 4], np.nan), ([0, 7, 9], np.nan), ([0, 30, 60], np.nan)]
)
def test_the_tenth_epoch_is_never_extrapolated(epochs, value):
    np.testing.assert_equal(early({"epoch": epochs, "x": [9, 2, 1]}, "x"), value)


def test_no_plot_is_empty():
    row = {"name": "gamma", "x": None, "mse_amp": 2.0, "history": {"epoch": [4.0], "mse_amp": [2.0]}}
    (axis,) = figures.plot(PARTS["Fig. 8"], [row]).axes
    assert axis.lines[0].get_marker() != "None" and axis.get_xlim()[0] < 4 < axis.get_xlim()[1]
    assert figures.plot(PARTS["Fig. 4"], [{"name": "gamma", "x": 100, PESQ: None}]) is None
