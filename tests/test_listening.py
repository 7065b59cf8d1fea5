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


@pytest.mark.browser
def test_a_listener_can_reload_finish_and_save(made, run, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    folder, key = made
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto((folder / "site/index.html").as_uri())
        for number in range(1, 5):
            expect(page.locator("#count")).to_have_text(f"Recording {number} of 4")
            source = page.get_attribute("#player", "src")
            page.reload()
            assert page.get_attribute("#player", "src") == source
            system = key["systems"][source.removeprefix("audio/").removesuffix(".wav")]
            button = page.get_by_role("button", name="5 Excellent" if system == "original" else "2 Poor")
            expect(button).to_be_disabled()
            page.click("#count")
            page.evaluate("document.getElementById('player').play()")
            button.click()
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(tmp_path / "ratings.json")
    scores = json.loads(run("listen", "score", tmp_path / "ratings.json", "--key", folder / "key.json", "--json").out)
    assert {system: score["mos"] for system, score in scores.items()} == {"original": 5, "vocoder": 2}
