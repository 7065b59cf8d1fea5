"""PESQ and STOI of one recording. Worker processes import this module, so it stays clear of JAX."""

import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gammabm.audio.io.sound import resample

LABELS = {
    "pesq_wb": "PESQ (wideband)",
    "pesq_nb": "PESQ (narrowband)",
    "stoi": "STOI",
    "mse_amp": "MSE_amp",
    "mse_log": "MSE_log",
    "negative": "Negative share",
}
SHORT_LABELS = LABELS | {"pesq_wb": "PESQ-WB", "pesq_nb": "PESQ-NB", "negative": "Negative"}
HIGHER_IS_BETTER = "pesq_wb", "pesq_nb", "stoi"
PESQ_HINT = "PESQ is left out: to get it, install gammabm with its pesq extra (in a clone: pip install '.[pesq]')"


@dataclass
class Scores:
    """The scores of one recording, by metric.

    An `unscorable` metric has no value, because the reference cannot be scored. A `failed` one counts at its worst
    value. Both dictionaries give the reason.
    """

    values: dict[str, float] = field(default_factory=dict)
    unscorable: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


class _Unscorable(Exception):
    pass


@dataclass(frozen=True)
class _Metric:
    measure: Callable[[np.ndarray, np.ndarray, int], float]
    longest_seconds: int
    worst: float


def has_pesq() -> bool:
    return importlib.util.find_spec("pesq") is not None


def perceptual_metrics() -> tuple[str, ...]:
    return ("pesq_wb", "pesq_nb", "stoi") if has_pesq() else ("stoi",)


def perceptual(reference: np.ndarray, output: np.ndarray, rate: int, names: tuple[str, ...]) -> Scores:
    """Score waveforms of shape (channels, samples): the mean over channels and, if long, over equal pieces."""
    scores = Scores()
    for name in names:
        metric = _METRICS[name]
        n_pieces = -(-reference.shape[1] // (metric.longest_seconds * rate))
        values = []
        reason = ""
        for clean, degraded in zip(_pieces(reference, n_pieces), _pieces(output, n_pieces), strict=True):
            try:
                values.append(_measure(metric, clean, degraded, rate))
            except _Unscorable as failure:
                try:  # The reference is to blame only if it cannot be scored against itself.
                    _measure(metric, clean, clean, rate)
                except _Unscorable as cause:
                    reason = str(cause)
                else:
                    values.append(metric.worst)
                    scores.failed[name] = str(failure)
        if values:
            scores.values[name] = float(np.mean(values))
        else:
            scores.unscorable[name] = reason
    return scores


def _pieces(samples: np.ndarray, n_pieces: int) -> list[np.ndarray]:
    return [piece for channel in samples for piece in np.array_split(channel, n_pieces)]


def _measure(metric: _Metric, clean: np.ndarray, degraded: np.ndarray, rate: int) -> float:
    if not (clean.any() and degraded.any()):
        raise _Unscorable("digital silence")
    if not np.isfinite(degraded).all():
        raise _Unscorable("not finite")
    value = metric.measure(clean, degraded, rate)
    if not np.isfinite(value):
        raise _Unscorable("not finite")
    return value


def _pesq(mode: str, clean: np.ndarray, degraded: np.ndarray, rate: int) -> float:
    import pesq

    if mode == "wb" and rate <= 8000:
        raise _Unscorable(f"a {rate} Hz recording has no wide band")
    new_rate = 16_000 if rate > 8000 else 8000
    try:
        return pesq.pesq(new_rate, *resample(np.stack([clean, degraded]), rate, new_rate), mode)
    except pesq.BufferTooShortError:
        raise _Unscorable("shorter than 0.25 s") from None
    except (pesq.PesqError, ValueError):
        raise _Unscorable("no speech found") from None


def _stoi(clean: np.ndarray, degraded: np.ndarray, rate: int) -> float:
    import pystoi

    too_short = _Unscorable("less than 0.4 s of sound")
    if len(clean) < 0.39 * rate:
        raise too_short
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Not enough STFT frames")  # else it returns 1e-5 as if it were a score
        try:
            return float(pystoi.stoi(clean, degraded, rate))
        except RuntimeWarning:
            raise too_short from None


# PESQ's C code has room for 50 utterances and does not check; 15 s cannot hold that many.
_METRICS = {
    "pesq_wb": _Metric(partial(_pesq, "wb"), 15, 1.0),
    "pesq_nb": _Metric(partial(_pesq, "nb"), 15, 1.0),
    "stoi": _Metric(_stoi, 60, 0.0),
}
