"""Monitoring a synthetic pump."""

import csv
import io
import json

import numpy as np
import pytest
from scipy import signal

from gammabm import AudioModel, InputError, load
from gammabm.audio.io import writing
from gammabm.audio.io.sound import from_array, resample

RATE = 16_000


def pump(seed, seconds=10):
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * RATE)) / RATE
    speed = 98 * (1 + 0.005 * rng.normal())
    hum = sum(np.sin(2 * np.pi * k * speed * time + rng.uniform(0, 7)) / k for k in range(1, 9))
    flow = signal.lfilter([1], [1, -0.8], rng.normal(0, 0.3, len(time)))
    return (0.03 * np.exp(0.03 * rng.normal()) * (hum + flow)).astype(np.float32)


def with_tone(x, start, seconds=0.5):
    changed = x.copy()
    count = round(seconds * RATE)
    changed[start * RATE : start * RATE + count] += (
        2**0.5 * x.std() * np.sin(2 * np.pi * 3000 / RATE * np.arange(count))
    )
    return changed


@pytest.fixture(scope="module")
def monitor():
    return AudioModel.train([pump(seed) for seed in range(12)], sr=RATE, recipe="monitor")


def test_normal_sound_is_seldom_flagged_however_long_it_is(monitor):
    found = [monitor.detect(pump(seed), RATE) for seed in range(100, 160)]
    assert np.mean([own.anomalous for own in found]) <= 0.1
    assert all(own.anomalous == bool(own.events) for own in found)
    assert not monitor.detect(pump(100, 600), RATE).anomalous
    assert not monitor.detect(resample(pump(100)[None], RATE, 44_100), 44_100).anomalous


def test_a_change_of_level_and_a_steady_whine_last_the_whole_recording(monitor):
    x = pump(100)
    whine = 0.01 * np.sin(2 * np.pi * 5000 / RATE * np.arange(len(x)))
    for changed in 4 * x, x / 4, x + whine:
        found = monitor.detect(changed, RATE)
        assert found.anomalous and max(event.end - event.start for event in found.events) > 9.9


def test_short_events_are_timed_in_their_channel(monitor):
    x = with_tone(pump(100, 70), 64)
    x[7 * RATE : 7 * RATE + 300] += np.random.default_rng(0).normal(0, 0.3, 300)
    events = monitor.detect(np.stack([0 * x, x]), RATE).events
    np.testing.assert_allclose([(event.start, event.end) for event in events], [(7, 7.02), (64, 64.5)], atol=0.25)
    assert {event.channel for event in events} == {1}


@pytest.mark.parametrize(
    "x, rate, words",
    [(pump(0, 0.5), RATE, "too short"), (0 * pump(0), RATE, "silence"), (pump(0), 8000, "rate")],
)
def test_what_cannot_be_judged_is_refused(monitor, x, rate, words):
    with pytest.raises(InputError, match=words):
        monitor.detect(x, rate)


def test_training_needs_enough_sound_and_one_long_recording_will_do():
    with pytest.raises(InputError, match="two minutes"):
        AudioModel.train(pump(0, 40), sr=RATE, recipe="monitor")
    with pytest.raises(InputError, match="no threshold"):
        AudioModel.packaged().detect(pump(0), RATE)
    x = pump(0, 130)
    single = AudioModel.train(x[: 120 * RATE], sr=RATE, recipe="monitor")
    assert single.detect(with_tone(x[120 * RATE :], 3), RATE).anomalous


def test_the_command_lists_labels_and_reports(monitor, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monitor.save("pump.safetensors")
    assert load("pump.safetensors").detect(pump(100), RATE).score == monitor.detect(pump(100), RATE).score
    names = {"=good.wav": pump(100), "<b>bad.wav": with_tone(pump(101), 4)}
    for name, x in names.items():
        writing.write(tmp_path / name, from_array(x, RATE))
    command = "detect", *names, "-m", "pump.safetensors"
    good, bad = json.loads(run(*command, "--json", "--labels", "labels", "--report", "report").out)
    assert (good["anomalous"], good["events"], bad["anomalous"]) == (False, [], True)
    start, end, _ = (tmp_path / "labels/<b>bad.txt").read_text().split("\t")
    assert (float(start), float(end)) == (bad["events"][0]["start"], bad["events"][0]["end"])
    page = (tmp_path / "report/report.html").read_text()
    assert "&lt;b&gt;bad.wav" in page and "<b>bad" not in page and "bands are at 3,0" in page.replace("2,9", "3,0")
    assert len(list((tmp_path / "report/report-media").iterdir())) == 2
    assert [row[0] for row in csv.reader(io.StringIO(run(*command, "--csv").out))][1] == "./=good.wav"


def test_a_faint_steady_change_is_timed(monitor):
    x = pump(100, 90)
    x[40 * RATE : 55 * RATE] += 0.002 * np.sin(2 * np.pi * 5000 / RATE * np.arange(15 * RATE))
    events = monitor.detect(x, RATE).events
    assert abs(events[0].start - 40) < 1.5 and abs(max(event.end for event in events) - 55) < 1.5


def test_short_recordings_are_seldom_flagged(monitor):
    assert np.mean([monitor.detect(pump(seed, 1.5), RATE).anomalous for seed in range(100, 160)]) <= 0.1


def test_several_states_a_drop_out_and_a_bang_leave_the_threshold_usable(caplog):
    states = [gain * pump(seed, 70) for seed, gain in enumerate([0.2, 1, 3])]
    x = np.concatenate([state[: 60 * RATE] for state in states])
    x[70 * RATE : 71 * RATE] = 0
    x[95 * RATE : 95 * RATE + 800] += np.random.default_rng(0).normal(0, 3, 800)
    monitor = AudioModel.train(x, sr=RATE, recipe="monitor")
    assert "ignores it" in caplog.text
    for state in states:
        later = state[60 * RATE :]
        assert not monitor.detect(later, RATE).anomalous
        assert monitor.detect(with_tone(later, 4), RATE).anomalous


def test_a_silent_channel_is_mentioned_and_score_points_to_detect(monitor, tmp_path, caplog):
    writing.write(tmp_path / "a.wav", from_array(np.stack([pump(100), 0 * pump(100)]), RATE))
    assert monitor.detect_file(tmp_path / "a.wav").silent_channels == [1] and "channel 2 is silent" in caplog.text
    with pytest.raises(InputError, match="detect"):
        monitor.score(pump(100), RATE)
