"""Where compiled code is kept, and how many threads work."""

import os
import threading

import joblib
import pytest

from gammabm.runtime import cache, threads


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path


@pytest.mark.parametrize("value", [None, "", "relative", "./relative"])
def test_a_relative_cache_home_is_ignored(home, value, monkeypatch):
    if value is not None:
        monkeypatch.setenv("XDG_CACHE_HOME", value)
    assert cache.private_folder() == home / ".cache/gammabm" and not list((home / "work").iterdir())
    assert cache.private_folder().stat().st_mode & 0o077 == 0


def test_a_relative_home_gives_no_cache(home, monkeypatch):
    monkeypatch.setenv("HOME", "relative")
    assert cache.private_folder() is None and not list((home / "work").iterdir())


@pytest.mark.parametrize(
    "folder, mode, trusted",
    [
        (".cache/gammabm", 0o755, True),
        (".cache/gammabm", 0o770, False),
        (".cache/gammabm", 0o1777, False),
        (".cache", 0o777, False),
        (".cache", 0o1777, True),
    ],
)
def test_a_folder_that_others_can_write_to_or_replace_is_not_used(home, folder, mode, trusted):
    cache.private_folder()
    (home / folder).chmod(mode)
    assert bool(cache.private_folder()) == trusted


def test_another_users_folder_is_not_used(home, monkeypatch):
    cache.private_folder()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert cache.private_folder() is None


def test_threads_are_limited_to_the_usable_cpus(monkeypatch, request):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 1)
    threads.usable_cpus.cache_clear()
    request.addfinalizer(threads.usable_cpus.cache_clear)
    assert len(set(threads.in_threads(lambda _: threading.Event().wait(0.01) or threading.get_ident(), range(8)))) == 1
