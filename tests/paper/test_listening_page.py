"""The listening page in Chromium and Firefox. The ratings here are made up; they are no one's opinion."""

import json
import os
import shutil

import pytest
from conftest import write_wav

pytestmark = pytest.mark.browser
N_CLIPS = 4


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        pytest.skip(f"{names[0]} is not on the PATH")
    return found


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, downloads):
    from selenium import webdriver

    if request.param == "chromium":
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        flags = ["headless", "disable-background-networking", "disable-component-update", "disable-sync"]
        for flag in flags + ["no-sandbox", "disable-dev-shm-usage"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        driver = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
    else:
        options = webdriver.FirefoxOptions()
        options.binary_location = program("firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    yield driver
    driver.quit()


class Listener:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder
        key = json.loads((folder / "key.json").read_text())
        self.test, self.systems = key["test"], key["systems"]
        self.open()

    def open(self):
        self.browser.get((self.folder / "site/index.html").as_uri())

    def ask(self, expression):
        """Elements are global variables, by their ids."""
        return self.browser.execute_script(f"return {expression}")

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 20, 0.03).until(lambda _: condition())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def press(self, keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.browser).send_keys(keys).perform()

    def hear(self, before="0"):
        """Plays with the keyboard alone, so the player must have the focus."""
        self.until(lambda: self.ask("player.readyState") >= 2)
        self.ask(f"(window.over = false, player.addEventListener('ended', () => window.over = true), {before})")
        self.press(" ")
        self.until(lambda: self.ask("window.over"))

    def rate(self):
        self.hear()
        self.press("5" if self.systems[self.clip] == "original" else "2")

    @property
    def clip(self):
        return self.ask("player.src").rsplit("/", 1)[1].removesuffix(".wav")

    @property
    def can_rate(self):
        return self.find("[data-score='3']").is_enabled()

    @property
    def number(self):
        return int(self.find("#count").text.split()[1])

    @property
    def sheet(self):
        return json.loads(self.ask(f"localStorage.getItem('gammabm-listening-{self.test}')"))

    @property
    def stored(self):
        return self.sheet["ratings"]


@pytest.fixture
def listener(browser, run, speech, tmp_path):
    for system, gain in ("original", 1), ("vocoder", -0.1):
        for name, start in ("a", 4000), ("b", 20_000):
            write_wav(tmp_path / system / f"{name}.wav", gain * speech[start : start + 8000])
    run("listen", "make", tmp_path / "original", tmp_path / "vocoder", "-o", tmp_path / "test")
    return Listener(browser, tmp_path / "test")


def test_a_listener_can_reload_finish_and_save_with_the_keyboard(listener, run, downloads):
    for number in range(1, N_CLIPS + 1):
        clip = listener.clip
        if number == 2:
            listener.browser.refresh()
        listener.press("3")
        assert (listener.number, listener.clip, listener.can_rate) == (number, clip, False)
        listener.rate()
    path = downloads / f"ratings-{listener.sheet['listener']}.json"
    listener.press(" ")
    listener.until(lambda: path.exists() and path.stat().st_size)
    scores = json.loads(run("listen", "score", path, "--key", listener.folder / "key.json", "--json").out)
    assert {system: score["mos"] for system, score in scores.items()} == {"original": 5, "vocoder": 2}


@pytest.mark.parametrize("cheat", ["player.currentTime = 0.4", "player.muted = true"])
def test_a_clip_that_was_not_heard_cannot_be_rated(listener, cheat):
    listener.hear(cheat)
    assert not listener.can_rate and listener.find("#unheard").is_displayed()
    listener.hear("player.muted = false")
    assert listener.can_rate and not listener.find("#unheard").is_displayed()


def test_a_rating_can_be_undone(listener):
    first = listener.clip
    assert not listener.find("#undo").is_displayed()
    listener.hear()
    listener.find("[data-score='1']").click()
    assert listener.ask("document.activeElement.id") == "player"
    listener.find("#undo").click()
    assert (listener.number, listener.clip, listener.stored) == (1, first, {})
    listener.press("4")
    assert listener.stored == {first: 4} and not listener.can_rate


def test_tabs_share_the_ratings(listener):
    browser, first = listener.browser, listener.browser.current_window_handle
    listener.hear()
    browser.switch_to.new_window("tab")
    listener.open()
    listener.rate()
    listener.rate()
    rated = listener.stored
    browser.close()
    browser.switch_to.window(first)
    listener.press("1")  # for the clip that this tab had played
    listener.until(lambda: listener.number == 3)
    assert listener.stored == rated and len(rated) == 2
    listener.rate()
    assert len(listener.stored) == 3 and listener.stored.items() > rated.items()
