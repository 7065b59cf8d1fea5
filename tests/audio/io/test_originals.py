"""What travels from an input file to its output beside the samples."""

import numpy as np
import pytest
from making import facts, make, noise

from gammabm import Codes, InputError
from gammabm.audio import files
from gammabm.audio.io import writing
from gammabm.audio.io.originals import Original
from gammabm.audio.io.sound import Sound
from gammabm.storage.metadata import Encoding, Metadata

TAGS = {"title": "Zoë", "artist": "A", "comment": "two\nlines", "date": "1999"}
BEXT = {
    "time_reference": "172800000",
    "description": "Scene 4",
    "originator": "Recorder",
    "originator_reference": "R1",
    "origination_date": "2020-01-02",
    "origination_time": "10:00:00",
    "umid": "0x" + "AB" * 32,
    "coding_history": "A=PCM\r\n",
}


def rewrite(source, target, keep_format=False, gain=1):
    original = Original(source)
    with original.opened() as sound:
        return original.write(target, Sound(sound.rate, sound.channels, [gain * sound.whole()]), keep_format)


def bext_of(path):
    content = path.read_bytes()
    return content[content.index(b"bext") :][: 8 + 602 + 8]


def test_tags_timecode_and_layout_survive_flac_and_wav(tmp_path):
    first = make(tmp_path / "a.wav", noise(4), layout="3.1", tags=TAGS | BEXT, write_bext="1")
    assert rewrite(first, tmp_path / "b.flac") == rewrite(tmp_path / "b.flac", tmp_path / "c.wav") == []
    for name in "b.flac", "c.wav":
        _, _, layout, tags = facts(tmp_path / name)
        assert layout == "3.1" and tags.items() >= TAGS.items() and tags["time_reference"] == BEXT["time_reference"]
    assert bext_of(tmp_path / "c.wav") == bext_of(first)


def test_timecode_follows_the_rate(tmp_path):
    source = make(tmp_path / "a.wav", noise(), tags={"time_reference": "8001"}, rate=8000, write_bext="1")
    Original(source).write(tmp_path / "b.wav", Sound(16_000, 1, [noise()]))
    assert facts(tmp_path / "b.wav")[3]["time_reference"] == "16002"


def test_the_tags_of_a_stream_and_tags_in_latin_1(tmp_path):
    assert rewrite(make(tmp_path / "a.opus", noise() / 9, "libopus", tags=TAGS), tmp_path / "a.flac") == []
    assert facts(tmp_path / "a.flac")[3].items() >= TAGS.items()
    source = make(tmp_path / "b.wav", noise(), tags={"title": "Zo?"})
    source.write_bytes(source.read_bytes().replace(b"Zo?", "Zoë".encode("latin-1"), 1))
    assert Original(source).metadata.tags == {"title": "Zoë"}


def test_what_cannot_be_held_is_named(tmp_path):
    source = make(tmp_path / "a.flac", noise(), "flac", tags={"title": "T", "mood": "calm"})
    assert rewrite(source, tmp_path / "a.wav") == ["this format cannot hold these tags in full: mood"]
    content = make(tmp_path / "b.wav", noise()).read_bytes()
    (tmp_path / "b.wav").write_bytes(content + b"iXML\4\0\0\0<a/>")
    assert rewrite(tmp_path / "b.wav", tmp_path / "c.wav") == ["the output leaves out the iXML chunk"]
    said = writing.write(tmp_path / "d.flac", Sound(8000, 4, [noise(4)]), Metadata(layout="ambisonic 1"))
    assert "layout ambisonic 1" in said[0]


def test_a_second_track_is_refused(model, tmp_path):
    source = make(tmp_path / "a.mka", noise(), tracks=2)
    for convert in model.reconstruct_file, model.encode_to_file:
        with pytest.raises(InputError, match=r"a\.mka: it has 2 audio tracks.*ffmpeg"):
            convert(source, tmp_path / "out")
    assert files.read(source)[0].size and list(tmp_path.iterdir()) == [source]


LOSSLESS = [
    ("a.wav", "pcm_u8", 8), ("a.wav", "pcm_s16le", 16), ("a.wav", "pcm_s24le", 24), ("a.wav", "pcm_f32le", 24),
    ("a.w64", "pcm_s24le", 24), ("a.aiff", "pcm_s24be", 24), ("a.au", "pcm_s16be", 16), ("a.caf", "pcm_s24le", 24),
    ("a.flac", "flac", 16), ("a.flac", "flac", 24), ("a.m4a", "alac", 16), ("a.m4a", "alac", 24),
    ("a.wv", "wavpack", 16), ("a.wv", "wavpack", 24), ("a.tta", "tta", 24), ("a.mka", "flac", 16),
    ("a.oga", "flac", 24), ("a.mov", "pcm_s16be", 16),
]  # fmt: skip


@pytest.mark.parametrize("name, codec, bits", LOSSLESS)
def test_a_kept_format_has_the_same_bits(name, codec, bits, tmp_path):
    sample_format = ("s16" if bits == 16 else "s32") + ("p" if codec in ("alac", "wavpack") else "")
    stream = {} if "pcm" in codec else {"format": sample_format, "options": {"bits_per_raw_sample": str(bits)}}
    samples = noise(2, 5004, bits)
    source = make(tmp_path / name, samples, codec, layout="stereo", tags={"title": "T"}, stream=stream)
    target = source.with_stem("b")
    assert rewrite(source, target, keep_format=True) == []
    assert facts(target)[:2] == facts(source)[:2] and Original(target).metadata == Original(source).metadata
    assert Original(target).metadata.encoding.bits == (32 if "f32" in codec else bits)
    np.testing.assert_array_equal(files.read(target)[0], files.read(source)[0])


@pytest.mark.parametrize("length", [5001, 5002])
def test_wave64_gains_no_samples_from_its_padding(length, tmp_path):
    samples = noise(length=length, bits=24)
    metadata = Metadata(encoding=Encoding("w64", "pcm_s24le", 24))
    writing.write(tmp_path / "a.w64", Sound(8000, 1, [samples]), metadata, keep_format=True)
    np.testing.assert_array_equal(files.read(tmp_path / "a.w64")[0], samples)


def test_a_peak_above_full_scale_is_mentioned_and_never_clipped(tmp_path):
    source = make(tmp_path / "a.wav", noise())
    assert "peaks 6.02 dB above full scale" in rewrite(source, tmp_path / "float.wav", gain=2)[0]
    assert "turned down by 6.02 dB" in rewrite(source, tmp_path / "b.wav", keep_format=True, gain=2)[0]
    np.testing.assert_array_equal(files.read(tmp_path / "b.wav")[0], noise())


def test_a_lossy_file_is_copied_or_becomes_float_wav(tmp_path):
    original = Original(make(tmp_path / "a.mp3", noise() / 9, "libmp3lame"))
    targets = [tmp_path / "b.mp3", tmp_path / "b.wav"]
    with original.opened() as sound:
        assert original.write_or_copy(targets, sound, keep_format=True, changed=False) == []
    assert targets[0].read_bytes() == original.path.read_bytes() and not targets[1].exists()
    with original.opened() as sound:
        assert "float WAV" in original.write_or_copy(targets, sound, keep_format=True, changed=True)[0]
    with pytest.raises(InputError, match=r"must end in \.wav"):
        rewrite(original.path, targets[0], keep_format=True)


def test_metadata_passes_through_a_code_file(model, tmp_path):
    source = make(tmp_path / "a.wav", noise(4) / 4, layout="3.1", tags=TAGS | BEXT, write_bext="1")
    model.encode_to_file(source, tmp_path / "codes")
    model.decode_to_file(Codes.open(tmp_path / "codes"), tmp_path / "b.wav", keep_format=True)
    model.reconstruct_file(source, tmp_path / "c.wav", keep_format=True)
    for name in "b.wav", "c.wav":
        assert Original(tmp_path / name).metadata == Original(source).metadata


@pytest.mark.parametrize(
    "metadata",
    [Metadata(layout="5.1"), Metadata(layout="?"), Metadata(encoding=Encoding("mp3", "flac", 16))],
    ids=["channels", "name", "container"],
)
def test_the_metadata_of_a_code_file_is_checked(metadata, tmp_path):
    with pytest.raises(InputError, match="is not a"):
        writing.write(tmp_path / "a.wav", Sound(8000, 1, [noise()]), metadata, keep_format=True)
