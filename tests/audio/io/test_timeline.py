"""Holes in time stamps and damaged pages, and the intact streams that resemble them."""

import numpy as np
import pytest
from making import make, noise

from gammabm import InputError
from gammabm.audio import files

RATE = 48_000
SOUND = noise(length=3 * RATE) / 4
OPUS = {"codec": "libopus", "rate": RATE, "stream": {"options": {"compression_level": "0"}}}


def zeroed(path, start, size=2000):
    content = path.read_bytes()
    start = start % len(content)
    path.write_bytes((content[:start] + bytes(size) + content[start + size :])[: len(content)])
    return path


@pytest.mark.parametrize("name, codec", [("a.mka", "flac"), ("a.ts", "mp2"), ("a.m4a", "alac")])
def test_a_hole_becomes_silence_and_is_mentioned(name, codec, tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("gammabm.audio.io.notes.say", lambda path, note: said.append(note))
    whole = files.read(make(tmp_path / name, SOUND, codec, rate=RATE))[0]
    found = files.read(make(tmp_path / name, SOUND, codec, rate=RATE, late=lambda index: 0.5 * (index >= 10)))[0]
    assert abs(found.size - whole.size - RATE / 2) <= RATE / 1000
    np.testing.assert_array_equal(found[:, -RATE:], whole[:, -RATE:])
    assert len(said) == 1 and "0.50 s of sound is missing" in said[0]


def test_single_lost_packets_are_found(tmp_path):
    path = make(tmp_path / "a.webm", SOUND, **OPUS, late=lambda index: 0.02 * (index // 7))
    assert abs(files.read(path)[0].size - SOUND.size - 21 * 0.02 * RATE) <= RATE / 500


@pytest.mark.parametrize(
    "late",
    [
        lambda index: 0.04 * (index % 7 / 6) ** 2,
        lambda index: index / 2000,
        lambda index: max(0, 3 - abs(index - 70)) / 55,
    ],
    ids=["jitter", "drift", "burst"],
)
def test_uneven_time_stamps_are_no_holes(late, tmp_path):
    def in_order(index):
        return max(late(earlier) - 0.019 * (index - earlier) for earlier in range(index + 1))

    even = files.read(make(tmp_path / "a.webm", SOUND, **OPUS))[0]
    uneven = files.read(make(tmp_path / "b.webm", SOUND, **OPUS, late=in_order))[0]
    np.testing.assert_array_equal(uneven, even)


def test_an_absurd_time_stamp_is_refused(tmp_path):
    path = make(tmp_path / "a.webm", SOUND, **OPUS, late=lambda index: 1e7 * (index > 9), live="1")
    with pytest.raises(InputError, match="too much to fill"):
        files.read(path)


def test_damaged_webm_keeps_its_length_or_is_refused(tmp_path):
    path = make(tmp_path / "a.webm", SOUND, **OPUS, cluster_time_limit="500")
    assert abs(files.read(zeroed(path, 10_000))[0].size - SOUND.size) <= RATE / 500
    for at_start in True, False:
        path = make(tmp_path / "b.webm", SOUND, **OPUS, cluster_time_limit="500", live="1")
        first_cluster = path.read_bytes().index(b"\x1f\x43\xb6\x75")
        with pytest.raises(InputError, match="do not tell how much"):
            files.read(zeroed(path, first_cluster + 9 if at_start else -1500))


@pytest.mark.parametrize("start", [500, 12_000, -100])
def test_a_damaged_ogg_page_is_refused(start, tmp_path):
    with pytest.raises(InputError, match="Ogg page"):
        files.read(zeroed(make(tmp_path / "a.opus", SOUND, **OPUS), start, 10))


def test_ogg_that_is_chained_tagged_or_captured_is_read(tmp_path):
    first = make(tmp_path / "a.opus", SOUND, **OPUS).read_bytes()
    large = OPUS | {"stream": {"bit_rate": 256_000}}  # a chain that ends in a short link declares the time of its end
    second = make(tmp_path / "b.opus", SOUND, **large, late=lambda _: 60).read_bytes()
    for content, seconds in (first + second, 6), (first + b"TAG" + bytes(125), 3), (first[: len(first) * 4 // 5], 2):
        (tmp_path / "c.opus").write_bytes(content)
        assert files.read(tmp_path / "c.opus")[0].size / RATE == pytest.approx(seconds, abs=0.02)
