"""Permissions of replaced files, and partial files that outlive their process."""

from gammabm.cli import outputs
from gammabm.storage import atomic, partials


def mode(path):
    return path.stat().st_mode & 0o777


def test_a_replaced_file_keeps_its_mode_and_is_never_more_readable(tmp_path):
    path = tmp_path / "a"
    for wanted in 0o600, 0o664, 0o400:
        path.touch()
        path.chmod(wanted)
        with atomic.replacing(path) as partial:
            partial.write_text("new")
            assert not mode(partial) & 0o077
        assert mode(path) == wanted and path.read_text() == "new"


def test_only_abandoned_partial_files_are_removed(tmp_path):
    abandoned, live = partials.name_beside(tmp_path / "a"), partials.name_beside(tmp_path / "b")
    other = tmp_path / ".gammabm-mine.partial"
    other.touch()
    with partials.held(live, 0o600):
        for later_run in lambda: atomic.write_text(tmp_path / "a", ""), lambda: outputs.check([other], [], force=True):
            abandoned.touch()
            later_run()
            assert not abandoned.exists() and live.exists() and other.exists()
