"""Judges a claim from measurements, and words the evidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gammabm.audio.evaluation.intervals import mean_and_margin
from gammabm.paper.design import Design
from gammabm.paper.experiments import PESQ
from gammabm.paper.figures import LABELS
from gammabm.paper.lab import Result, Spec

HOLDS, FAILS, INCONCLUSIVE, NOT_MEASURED = "holds", "does not hold", "inconclusive", "not measured"
VERDICTS = HOLDS, FAILS, INCONCLUSIVE, NOT_MEASURED
PESQ_FLOOR = 1.5
"""PESQ ends near 1, so two models below this score alike however much they differ."""
MIN_UNANIMOUS = 6
"""Identical differences give an interval of no width. A sign test needs this many of them to reach 95%."""
EARLY_EPOCH = 10
"""The claims about early training (Figs. 8 and 9) are judged at this epoch."""

_LABELS = LABELS | {
    "ratings": "MOS",
    "near_binary": "Share of codes within 0.1 of 0 or 1",
    **{f"early_{metric}": f"{LABELS[metric]} at epoch {EARLY_EPOCH}" for metric in ("mse_amp", "mse_log")},
}
Results = Callable[[Spec], Result | None]


@dataclass(frozen=True)
class Score:
    """A run's mean score, or with `over` the ratio of that to another run's."""

    name: str
    spec: Spec
    over: Spec | None = None

    @property
    def specs(self) -> list[Spec]:
        return [self.spec, self.over] if self.over else [self.spec]


@dataclass(frozen=True)
class Comparison:
    """The first score, less the second if there is one, lies above `low` and at most at `high`.

    An `exact` one is about the test files themselves, so it has no interval.
    """

    metric: str
    scores: tuple[Score] | tuple[Score, Score]
    low: float = 0.0
    high: float = np.inf
    exact: bool = False

    @property
    def specs(self) -> list[Spec]:
        return [spec for score in self.scores for spec in score.specs]


@dataclass(frozen=True)
class Claim:
    """It holds if every comparison of any one of its `cases` does."""

    label: str
    text: str
    cases: list[list[Comparison]]


class _Missing(Exception):
    """A score does not exist, for the reason given."""


def judge(claim: Claim, results: Results, design: Design) -> dict[str, Any]:
    """The claim's record in results.json. A comparison that is cut down keeps its numbers but decides nothing."""
    cases = [[_evidence(comparison, results, design) for comparison in case] for case in claim.cases]
    of_cases = [_first((FAILS, NOT_MEASURED, INCONCLUSIVE, HOLDS), (e["verdict"] for e in case)) for case in cases]
    verdict = _first((HOLDS, NOT_MEASURED, INCONCLUSIVE, FAILS), of_cases)
    evidence: list[dict[str, Any]] = [item | {"case": number} for number, case in enumerate(cases, 1) for item in case]
    deciding = [e for e in evidence if e["verdict"] == verdict == of_cases[e["case"] - 1]]
    return {
        "claim": claim.text,
        "verdict": verdict,
        "reason": "; ".join(dict.fromkeys(e["reason"] for e in deciding if e["reason"])),
        "tests": [item.pop("interval") for item in evidence],
        "evidence": [item | {"decides": item in deciding} for item in evidence],
    }


def _first(order: Iterable[str], found: Iterable[str]) -> str:
    """The first verdict in `order` that is among those `found`."""
    present = set(found)
    return next((verdict for verdict in order if verdict in present), NOT_MEASURED)


def _evidence(comparison: Comparison, results: Results, design: Design) -> dict[str, Any]:
    shortfall = next(filter(None, map(design.shortfall, comparison.specs)), None)
    metric = _LABELS[comparison.metric]
    record: dict[str, Any] = {
        "metric": f"Ratio of {metric}" if comparison.scores[0].over else metric,
        "of": [score.name for score in comparison.scores],
        "needed": _needed(comparison),
        "values": [],
        "sample": "",
        "slack": None,  # how far the mean lies inside what is needed; negative if it lies outside
    }
    try:
        columns = _paired(comparison, results)
    except _Missing as missing:
        reason = shortfall if design.reduced else str(missing)
        return record | {"interval": None, "verdict": NOT_MEASURED, "reason": reason}
    values = [float(column.mean()) for column in columns]
    differences = columns[0] - columns[1] if len(columns) > 1 else columns[0]
    n = differences.size
    unit = "listener" if comparison.metric == "ratings" else "file"
    exact = comparison.exact or not differences.ndim  # a fact about a model, such as a norm, is a single number
    if exact:
        mean, margin = float(differences.mean()), 0.0
    else:
        mean, margin = mean_and_margin(differences)
    interval = None if np.isnan(margin) else {"mean": mean, "low": mean - margin, "high": mean + margin}
    if shortfall:
        verdict, reason = NOT_MEASURED, shortfall
    elif interval is None or (not exact and margin < 1e-9 and n < MIN_UNANIMOUS):
        verdict, reason = INCONCLUSIVE, f"too few {unit}s for an interval"
    elif comparison.metric == PESQ and comparison.low < 0 and max(values) < PESQ_FLOOR:
        verdict, reason = INCONCLUSIVE, "the scores are at the bottom of PESQ's scale"
    elif comparison.low < interval["low"] and interval["high"] <= comparison.high:
        verdict, reason = HOLDS, ""
    elif interval["high"] <= comparison.low or interval["low"] > comparison.high:
        verdict, reason = FAILS, ""
    else:
        verdict, reason = INCONCLUSIVE, "the 95% interval allows either answer"
    record["values"] = values
    record["slack"] = min(mean - comparison.low, comparison.high - mean)
    if differences.ndim:
        record["sample"] = f"1 {unit}" if n == 1 else f"{n} {unit}s"
    return record | {"interval": interval, "verdict": verdict, "reason": reason}


def _needed(comparison: Comparison) -> str:
    if comparison.high == np.inf:
        return f"above {comparison.low:g}"
    if comparison.low == -np.inf:
        return f"at most {comparison.high:g}"
    return f"{comparison.low:g} to {comparison.high:g}"


def _paired(comparison: Comparison, results: Results) -> list[np.ndarray]:
    """Each score's values on the files, or from the listeners, that all of them have."""
    found = {spec: _values(results(spec), comparison.metric) for spec in comparison.specs}
    shared = np.isfinite(sum(found.values()))
    if not shared.any():
        raise _Missing("no listener rated it" if comparison.metric == "ratings" else "not scored")
    if shared.ndim:
        found = {spec: values[shared] for spec, values in found.items()}
    return [_ratio(found[s.spec], found[s.over]) if s.over else found[s.spec] for s in comparison.scores]


def _values(result: Result | None, metric: str) -> np.ndarray:
    if result is None:
        raise _Missing("not run")
    if "error" in result:
        raise _Missing("training failed")
    if np.inf in result["files"].get("mse_amp", []):
        raise _Missing("a model's output was not finite")
    return np.array(result["files"].get(metric, result.get(metric)), float)


def _ratio(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Values whose mean is the ratio of the means, as plotted, and whose variance is that of the delta method."""
    if before.mean() <= 0:
        raise _Missing("a ratio's denominator is not positive")
    ratio = after.mean() / before.mean()
    return ratio + (after - ratio * before) / before.mean()
