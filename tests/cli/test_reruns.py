"""Running a command again, with --resume or --force, and keeping the formats of a folder."""

import shutil

import av
import numpy as np
import pytest
from conftest import write_wav

from gammabm import InputError
from gammabm.audio.repair.outcome import Outcome, Repair
from gammabm.audio.repair.restorer import Request, Restorer
from gammabm.cli import ledger
from gammabm.reports import plots
from gammabm.reports.repair import RepairReport


@pytest.fixture
def restore(run, model, tmp_path, monkeypatch):
    """`gammabm restore` in `tmp_path`, with a quick stand-in for the repair: it halves what is at 8 kHz."""

    def restorer(request, *_):
        def step(sound, _):
            if sound.rate != 8000:
                return sound, []
            gain = 0.5 if request.level_db is None else 0.25
            return type(sound)(8000, 1, [gain * sound.whole()]), [Repair(None, "halved")]

        return Restorer(None, [step])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gammabm.cli.runtime.load_model", lambda *_: model)
    monkeypatch.setattr(Request, "restorer", restorer)
    monkeypatch.setattr(Outcome, "__str__", lambda outcome: "halved" if outcome.repairs else "unchanged")
    monkeypatch.setattr(plots, "spectrograms", lambda *_: None)
    monkeypatch.setattr(plots, "encoded", lambda *_: b"picture")
    for index, name in enumerate("abc", 1):
        write_wav(tmp_path / f"in/{name}.wav", np.full(900, index / 10), 8000)
    return lambda arguments, status=0: run("restore", *arguments.split(), status=status)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*.*")}


@pytest.mark.parametrize("output", ["out", "out.wav"])
def test_resume_accepts_no_output_of_another_input_or_other_options(output, restore, tmp_path):
    write_wav(tmp_path / "other/a.wav", np.full(900, 0.9), 8000)
    restore(f"in/a.wav -o {output}")
    before = contents(tmp_path)
    for arguments in "other/a.wav", "in/a.wav --level 3":
        assert "is not what this input gives" in restore(f"{arguments} -o {output} --resume", status=1).err
    assert "kept 1 of 1" in restore(f"in/a.wav -o {output} --resume").err
    assert contents(tmp_path) == before


def test_resume_does_no_work_twice_and_checks_outputs_without_a_record(restore, tmp_path, monkeypatch):
    restore("in -o out")
    (tmp_path / "out" / ledger.NAME).write_text('{"task": "Resto')
    (tmp_path / "out/b.wav").write_text("precious")
    said = restore("in -o out --resume", status=1).err
    assert "kept 2 of 3" in said and "out/b.wav exists" in said and (tmp_path / "out/b.wav").read_text() == "precious"
    (tmp_path / "out/b.wav").unlink()
    assert restore("in -o out --resume").out.split() == ["out/b.wav"]
    monkeypatch.delattr(Restorer, "restoring")
    shutil.move("out", "moved")
    assert "kept 3 of 3" in restore("in -o moved --resume").err


@pytest.mark.parametrize("folders", ["-o out --report r", "-o in/out --report in/r", "-o in --format flac --report in"])
def test_reruns_end_with_the_same_outputs_and_report(folders, restore, tmp_path):
    restore(f"in {folders}")
    whole = contents(tmp_path)
    assert "already exists" in restore(f"in {folders}", status=1).err
    next(path for path in tmp_path.rglob("b.*") if path != tmp_path / "in/b.wav").unlink()
    for option in "--resume", "--resume", "--force":
        restore(f"in {folders} {option}")
        assert contents(tmp_path) == whole


def test_a_finished_report_outlives_a_smaller_or_interrupted_run(restore, tmp_path, monkeypatch):
    restore("in -o out --report r")
    whole = contents(tmp_path / "r")
    assert "left as it is" in restore("in/b.wav -o out --report r --resume", status=1).err
    monkeypatch.setattr(RepairReport, "write", lambda *_: exit(9))
    restore("in/c.wav -o out --report r --force", status=9)
    assert contents(tmp_path / "r") == whole


def test_resume_replaces_no_page_of_other_recordings_or_of_the_user(restore, tmp_path):
    write_wav(tmp_path / "other/a.wav", np.full(900, 0.9), 8000)
    restore("in/a.wav -o out --report r")
    assert "left as it is" in restore("other/a.wav -o out2 --report r --resume", status=1).err
    (tmp_path / "r/report.html").write_text("mine")
    restore("in/a.wav -o out --report r --resume", status=1)
    assert (tmp_path / "r/report.html").read_text() == "mine"


def test_resume_inside_the_input_needs_no_record(restore, tmp_path):
    restore("in -o in/out")
    (tmp_path / "in/out" / ledger.NAME).unlink()
    assert "kept 3 of 3" in restore("in -o in/out --resume").err


def test_a_kept_format_needs_a_name_that_fits_it(model, tmp_path):
    source = write_wav(tmp_path / "a.flac", np.full(900, 0.5))
    with pytest.raises(InputError, match=r"must end in \.flac"):
        model.reconstruct_file(source, tmp_path / "b.wav", keep_format=True)
    with pytest.raises(InputError, match=r"must end in \.flac"):
        model.decode_to_file(model.encode_file(source), tmp_path / "b.wav", keep_format=True)


def test_force_removes_the_old_clips_and_nothing_else(restore, tmp_path):
    restore("in -o out --report r")
    (tmp_path / "r/report-media/9-input.wav").write_text("mine")
    restore("in/b.wav -o out --report r --force")
    assert sorted(path.name[0] for path in (tmp_path / "r/report-media").iterdir()) == [*"11119"]


def test_keep_copies_what_needs_no_repair_and_names_what_was_lossy(restore, tmp_path):
    write_wav(tmp_path / "in/d.flac", np.full(900, 0.5), 8000)
    for name, rate in ("a.mp3", 8000), ("e.MP3", 16_000):
        with av.open(f"in/{name}", "w") as out:
            stream = out.add_stream("libmp3lame", rate, layout="mono")
            frame = av.AudioFrame.from_ndarray(np.zeros((1, 4000), np.float32), "flt", "mono")
            frame.sample_rate = rate
            out.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "in/bad.aiff").write_text("no")
    said = restore("in -o out --format keep", status=1).err
    found = contents(tmp_path / "out")
    assert sorted(found) == ["a.mp3.wav", "a.wav", "b.wav", "c.wav", "d.flac", "e.MP3"]
    assert found["e.MP3"] == (tmp_path / "in/e.MP3").read_bytes() and found["d.flac"].startswith(b"fLaC")
    assert "a.mp3.wav: written as 32-bit float WAV" in said
    assert "kept 6 of 7" in restore("in -o out --format keep --resume", status=1).err
    assert "must end in .wav" in restore("in/a.mp3 -o x.mp3 --format keep --force", status=1).err
    assert not list(tmp_path.glob("x.*"))
    assert "must end in .flac" in restore("in/d.flac -o y.wav --format keep", status=1).err
