"""The ratings here are made up to test the arithmetic; they are no one's opinion."""

import json
import shutil

import numpy as np
import pytest
from conftest import write_wav
from scipy import stats

from gammabm.audio import files


@pytest.fixture
def made(run, speech, tmp_path):
    for system, gain, rate in ("original", 1, 16_000), ("vocoder", 0.1, 8000):
        for name, start in ("sa1", 4000), ("sx2", 20_000):
            write_wav(tmp_path / system / f"{name}.wav", gain * speech[start : start + 3000 : 16_000 // rate], rate)
    run("listen", "make", tmp_path / "original", tmp_path / "vocoder", "-o", tmp_path / "test")
    return tmp_path / "test", json.loads((tmp_path / "test/key.json").read_text())


def test_the_site_gives_nothing_away(made):
    site = made[0] / "site"
    clips = list(site.rglob("*.wav"))
    visible = (site / "index.html").read_text() + " ".join(clip.name for clip in clips)
    assert len(clips) == 4 and not any(word in visible for word in ("original", "vocoder", "sa1", "sx2"))
    assert len({clip.stat().st_size for clip in clips}) == 1
    np.testing.assert_allclose([files.read(clip)[0].std() for clip in clips], 0.05, rtol=0.02)


def test_scores_have_students_interval_over_listeners(made, run, tmp_path):
    folder, key = made
    (tmp_path / "ratings").mkdir()
    for listener, score in enumerate([2, 3, 3, 5]):
        ratings = {clip: score if system == "vocoder" else 5 for clip, system in key["systems"].items()}
        sheet = {"test": key["test"], "listener": str(listener), "ratings": ratings}
        (tmp_path / f"ratings/{listener}.json").write_text(json.dumps(sheet))
    shutil.copy(tmp_path / "ratings/0.json", tmp_path / "ratings/0 (1).json")
    command = "listen", "score", tmp_path / "ratings", "--key", folder / "key.json", "--json"
    interval = stats.ttest_1samp([2, 3, 3, 5], 0).confidence_interval()
    expected = {"mos": 3.25, "interval": interval.high - 3.25, "listeners": 4}
    assert json.loads(run(*command).out)["vocoder"] == pytest.approx(expected)
    (tmp_path / "ratings/x.json").write_text(json.dumps(sheet | {"test": "other"}))
    assert "another test" in run(*command, status=1).err


def sheet_for(key, path, score=4, **fields):
    ratings = dict.fromkeys(key["systems"], score)
    path.write_text(json.dumps({"test": key["test"], "listener": "a", "ratings": ratings} | fields))
    return path


def remake(run, tmp_path, **options):
    return run(
        "listen", "make", tmp_path / "original", tmp_path / "vocoder", "-o", tmp_path / "test", "--force", **options
    )


def mos(run, folder, *sheets):
    return json.loads(run("listen", "score", *sheets, "--key", folder / "key.json", "--json").out)["vocoder"]["mos"]


def test_a_corrected_sheet_replaces_the_one_saved_before(made, run, tmp_path):
    folder, key = made
    first, second = (sheet_for(key, tmp_path / f"{n}.json", n, revision=n) for n in (2, 3))
    assert mos(run, folder, first, second) == mos(run, folder, second, first) == 3
    rival = sheet_for(key, tmp_path / "rival.json", 5, revision=3)
    assert "same listener" in run("listen", "score", second, rival, "--key", folder / "key.json", status=1).err


def test_clips_of_different_lengths_are_refused_by_name(made, run, speech, tmp_path):
    before = (made[0] / "key.json").read_bytes()
    write_wav(tmp_path / "vocoder/sx2.wav", speech)
    error = remake(run, tmp_path, status=1).err
    assert "vocoder/sx2.wav lasts 2.00 s" in error and "original/sx2.wav lasts 0.19 s" in error
    assert (made[0] / "key.json").read_bytes() == before
    write_wav(tmp_path / "vocoder/sx2.wav", speech[:3080])  # a vocoder's padding
    remake(run, tmp_path)


@pytest.mark.parametrize("fingerprints", [True, False])
def test_making_a_test_again_keeps_its_ratings_usable(made, run, speech, tmp_path, fingerprints):
    folder, key = made
    if not fingerprints:  # as earlier releases wrote it
        (folder / "key.json").write_text(json.dumps({"test": key["test"], "systems": key["systems"]}))
    old, mine = sheet_for(key, tmp_path / "old.json", 2), write_wav(folder / "site/audio/mine.wav", speech)
    assert mos(run, folder, old) == 2
    remake(run, tmp_path)
    assert json.loads((folder / "key.json").read_text()) == key
    for start in 0, 9000:
        write_wav(tmp_path / "vocoder/sx2.wav", speech[start : start + 3000])
        remake(run, tmp_path)
    key = json.loads((folder / "key.json").read_text())
    new = sheet_for(key, tmp_path / "new.json", 5, listener="b")
    assert (mos(run, folder, old), mos(run, folder, new)) == (2, 5)
    assert "separately" in run("listen", "score", old, new, "--key", folder / "key.json", status=1).err
    assert {path.stem for path in mine.parent.iterdir()} == {"mine", *key["systems"]}


def test_a_damaged_key_is_kept(made, run, tmp_path):
    damaged = (made[0] / "key.json").read_text()[:-1]
    (made[0] / "key.json").write_text(damaged)
    remake(run, tmp_path)
    assert [path.read_text() for path in made[0].glob("key-*.json")] == [damaged]
