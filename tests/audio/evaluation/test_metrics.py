import numpy as np
import pytest
from conftest import write_wav
from pystoi import stoi

from gammabm.audio.dsp.front_end import of_paper
from gammabm.audio.evaluation import metrics
from gammabm.audio.evaluation import trials as evaluation

needs_pesq = pytest.mark.skipif(not metrics.has_pesq(), reason="the pesq extra is not installed")


def score(reference, output, rate=16_000):
    return metrics.perceptual(reference[None], output[None], rate, metrics.perceptual_metrics())


@needs_pesq
def test_scores_are_those_of_the_libraries(speech):
    from pesq import pesq

    noisy = speech + np.random.default_rng(0).normal(0, 0.01, len(speech)).astype(np.float32)
    expected = {f"pesq_{mode}": pesq(16_000, speech, noisy, mode) for mode in ("wb", "nb")}
    assert score(speech, noisy).values == pytest.approx(expected | {"stoi": stoi(speech, noisy, 16_000)})


@pytest.mark.parametrize("length, gain", [(1, 1), (3000, 1), (32_000, 0)])
def test_a_reference_that_cannot_be_scored_has_a_reason_and_no_value(speech, length, gain):
    scores = score(gain * speech[-length:], gain * speech[-length:])
    assert not scores.values and not scores.failed
    assert set(scores.unscorable) == set(metrics.perceptual_metrics())


def test_mostly_silent_sound_does_not_give_pystois_placeholder(speech):
    burst = np.where(np.arange(len(speech)) < 1500, 1, 0) * np.sin(np.arange(len(speech)))
    assert score(burst, burst).unscorable["stoi"] == "less than 0.4 s of sound"


@pytest.mark.parametrize("value", [0, np.nan])
def test_an_output_that_cannot_be_scored_counts_as_the_worst(speech, value):
    scores = score(speech, np.full_like(speech, value))
    assert scores.values == {name: 0 if name == "stoi" else 1 for name in metrics.perceptual_metrics()}
    assert set(scores.failed) == set(scores.values)


@needs_pesq
def test_pesq_survives_more_utterances_than_its_code_has_room_for(speech):
    long = np.tile(np.concatenate([speech[8000:14_000], np.zeros(6000, np.float32)]), 70)[None]
    assert metrics.perceptual(long, long, 16_000, ("pesq_wb",)).values["pesq_wb"] > 4.6


@needs_pesq
def test_narrowband_speech_has_no_wideband_score(speech):
    scores = score(speech[::2], speech[::2], 8000)
    assert "pesq_wb" in scores.unscorable and scores.values["pesq_nb"] > 4.5


def test_errors_are_equations_40_and_41(speech):
    magnitudes = np.abs(of_paper().stft.forward(speech[None]))
    values = evaluation.trial("a", speech[None], 16_000, of_paper(), lambda m: -2 * m).scores.values
    expected = {"mse_amp": 9 * (magnitudes**2).sum(-1).mean(), "mse_log": 129 * np.log(2) ** 2, "negative": 1}
    assert values == pytest.approx(expected, rel=1e-3)


def test_means_leave_out_only_what_the_reference_cannot_give(model, wav, speech):
    write_wav(wav.with_name("short.wav"), speech[:2000])
    result = model.evaluate(wav.parent)
    assert result.means["stoi"] == result.files[str(wav)].values["stoi"] > 0.9
    assert result.as_dict()["n_scored"]["mse_log"] == 2
