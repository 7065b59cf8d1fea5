"""Audio files and folders as users have them."""

import os

import av
import numpy as np
import pytest
from conftest import snr, write_wav
from hypothesis import given
from hypothesis import strategies as st

from gammabm import InputError
from gammabm.audio import files
from gammabm.audio.io import inputs
from gammabm.audio.io.sound import resample


def encode(path, samples, codec, container=None, start=0, **options):
    with av.open(str(path), "w", container, container_options=options) as out:
        stream = out.add_stream(codec, 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = 16_000, start
        out.mux(stream.encode(frame))
        out.mux(stream.encode(None))
    return path


FORMATS = [
    ("a.wav", "pcm_s16le", 100), ("a.wav", "pcm_s24le", 100), ("a.wav", "pcm_f64le", 100), ("a.wav", "pcm_u8", 20),
    ("a.wav", "pcm_alaw", 30), ("a.wav", "pcm_mulaw", 30), ("a.w64", "pcm_s16le", 100), ("a.aiff", "pcm_s16be", 100),
    ("a.flac", "flac", 100), ("a.m4a", "alac", 100), ("a.m4a", "aac", 12), ("a.mp3", "libmp3lame", 12),
    ("a.opus", "libopus", 12), ("a.caf", "pcm_s16le", 100), ("a.webm", "libopus", 12), ("a.mka", "flac", 100),
    ("a.au", "pcm_s16be", 100), ("a.avi", "pcm_s16le", 100),
]  # fmt: skip


@pytest.mark.parametrize("name, codec, decibels", FORMATS)
def test_formats_give_the_same_audio_and_a_cut_is_noticed(name, codec, decibels, speech, tmp_path):
    path = encode(tmp_path / name, speech, codec)
    samples = resample(*files.read(path), 16_000)
    counted_delay = 529 * (name == "a.mp3")  # some versions of the encoder declare it as audio, at either end
    assert samples.shape[1] - len(speech) in (0, counted_delay)
    assert max(snr(speech, samples[0, : len(speech)]), snr(speech, samples[0, -len(speech) :])) > decibels
    if name != "a.opus":  # Ogg declares no length
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        with pytest.raises(InputError, match=f"{name}: .*(cut short|damaged)"):
            files.read(path)


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_header_that_declares_no_length(size, speech, tmp_path):
    path = encode(tmp_path / "a.wav", speech, "pcm_s16le")
    content = bytearray(path.read_bytes())
    for place in 4, content.index(b"data") + 4:
        content[place : place + 4] = size.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_array_equal(files.read(path)[0][0], speech)


LYRICS = b"LYRICSBEGININD0000211LYR00300" + b"la la la. " * 30 + b"000329LYRICS200TAG" + bytes(125)


@pytest.mark.parametrize("tail", [bytes(5000), LYRICS, None], ids=["padding", "lyrics", "another"])
def test_an_mp3_with_something_after_it_is_read_whole(tail, speech, tmp_path):
    path = encode(tmp_path / "a.mp3", speech, "libmp3lame")
    whole, content = files.read(path)[0], path.read_bytes()
    path.write_bytes(content + (tail or content))
    found = files.read(path)[0]
    np.testing.assert_allclose(found[:, : len(speech)], whole[:, : len(speech)], atol=1e-6)
    assert 0 <= found.shape[1] - len(speech) * (1 if tail else 2) < 2500


def test_an_mp3_with_a_hole_is_refused(speech, tmp_path):
    content = (path := encode(tmp_path / "a.mp3", speech, "libmp3lame")).read_bytes()
    path.write_bytes(content[:2000] + bytes(1500) + content[3500:])
    with pytest.raises(InputError, match="damaged"):
        files.read(path)


@pytest.mark.parametrize("codec, container", [("libopus", "ogg"), ("flac", "ogg"), ("flac", "matroska")])
def test_a_stream_that_starts_late_is_read_whole(codec, container, speech, tmp_path):
    samples = resample(*files.read(encode(tmp_path / "a", speech, codec, container, start=60 * 16_000)), 16_000)
    assert samples.shape[1] == len(speech) and snr(speech, samples[0]) > 12


def test_a_riff_size_that_is_too_large_does_no_harm(speech, tmp_path):
    content = (path := encode(tmp_path / "a.wav", speech, "pcm_s16le")).read_bytes()
    path.write_bytes(content[:4] + (len(content) + 5000).to_bytes(4, "little") + content[8:])
    np.testing.assert_array_equal(files.read(path)[0][0], speech)


@given(st.floats(0.3, 0.999), st.integers(0, 7))
def test_a_flipped_bit_in_flac_is_refused(speech, tmp_path_factory, where, bit):
    content = bytearray((path := encode(tmp_path_factory.getbasetemp() / "a.flac", speech, "flac")).read_bytes())
    content[int(where * len(content))] ^= 1 << bit
    path.write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        files.read(path)


@pytest.mark.parametrize("length", [20_480, 31_000, 32_000])
def test_alac_in_caf_is_whole_or_refused(length, speech, tmp_path):
    try:
        np.testing.assert_array_equal(
            files.read(encode(tmp_path / "a.caf", speech[:length], "alac"))[0][0], speech[:length]
        )
    except InputError as error:
        assert length % 4096 and "cut short" in str(error)


@pytest.mark.parametrize(
    "name, text",
    [
        ("x.wav", "ffconcat version 1.0\nfile a.mp3\n"),
        ("x.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_does_not_read_other_files(name, text, speech, tmp_path):
    encode(tmp_path / "a.mp3", speech, "libmp3lame")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="not an audio file"):
        files.read(tmp_path / name)


@pytest.mark.parametrize("channels, peak", [(1, 1.0), (2, 3.0), (6, 0.5)])
def test_flac_is_written_without_clipping(channels, peak, tmp_path):
    samples = np.random.default_rng(0).uniform(-peak, peak, (channels, 70_000)).astype(np.float32)
    samples[0, :2] = peak, -peak
    path = write_wav(tmp_path / "a.flac", samples)
    assert path.read_bytes().startswith(b"fLaC")
    np.testing.assert_allclose(files.read(path)[0], samples / max(peak, 1), atol=3e-7)


def test_tags_that_are_not_utf8(speech, tmp_path):
    path = encode(tmp_path / "a.wav", speech, "pcm_s16le")
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", "Zoë ".encode("latin-1"), 1))
    np.testing.assert_array_equal(files.read(path)[0][0], speech)


def test_sphere_named_like_timit(speech, tmp_path):
    fields = f"sample_count -i {len(speech)}\nsample_rate -i 16000\nchannel_count -i 1\nsample_n_bytes -i 2\n"
    header = f"NIST_1A\n   1024\n{fields}sample_byte_format -s2 01\nend_head\n".encode().ljust(1024)
    (tmp_path / "SA1.WAV").write_bytes(header + (speech * 32768).astype("<i2").tobytes())
    np.testing.assert_array_equal(files.read(inputs.find(tmp_path)[0].path)[0][0], speech)
    (tmp_path / "SA1.WAV").write_bytes(header + bytes(2000))
    with pytest.raises(InputError, match="cut short"):
        files.read(tmp_path / "SA1.WAV")


@pytest.mark.parametrize("channels, length", [(1, 1), (2, 1), (3, 70_000), (6, 100), (11, 100), (64, 5)])
def test_float_wav_round_trip_above_full_scale(channels, length, tmp_path):
    samples = np.random.default_rng(0).normal(0, 5, (channels, length)).astype(np.float32)
    read, rate = files.read(write_wav(tmp_path / "näme: [1] 100%d.wav", samples, 44_101))
    np.testing.assert_array_equal(read, samples)
    assert rate == 44_101


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path: None, "no such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("A transcript.\n" * 99), "not an audio file"),
        (lambda path: write_wav(path, [0, np.nan]), "NaN"),
        (lambda path: write_wav(path, [0, -np.inf]), "infinite"),
    ],
)
def test_bad_files_are_named_with_the_cause(make, cause, tmp_path):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav: .*{cause}"):
        files.read(tmp_path / "bad.wav")


def test_an_untidy_corpus_folder(tmp_path):
    for name in "b/1.FLAC", "b/2.mov", "b/1.txt", "b/._1.wav", ".git/2.wav", "a [x]/é.wav":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    (tmp_path / "a link").symlink_to(tmp_path / "b")
    assert [str(source.relative) for source in inputs.find(tmp_path)] == ["a [x]/é.wav", "b/1.FLAC", "b/2.mov"]
    with pytest.raises(InputError, match="holds no audio"):
        inputs.find(tmp_path / "empty")


def test_a_list_saved_on_windows_keeps_its_tree(tmp_path):
    (tmp_path / "list.txt").write_bytes(f"\ufeff{tmp_path}/a/1.wav\r\n\r\n{tmp_path}/b/1.wav \r\n".encode())
    assert [os.fspath(source.relative) for source in inputs.find(f"@{tmp_path}/list.txt")] == ["a/1.wav", "b/1.wav"]
