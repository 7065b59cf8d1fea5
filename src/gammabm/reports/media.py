"""A page whose pictures and sounds are files beside it, so that it stays small however many recordings it shows."""

import tempfile
from pathlib import Path
from typing import IO

from gammabm.reports import clips
from gammabm.storage.atomic import write_bytes, write_text


class MediaPage:
    """The files wait in a nameless one until `_write`, so that an interrupted run leaves an earlier report whole."""

    def __init__(self, folder: Path) -> None:
        self.page = folder / "report.html"
        self._waiting: IO[bytes] | None = None
        self._sizes: dict[str, int] = {}

    def paths(self, n_recordings: int) -> list[Path]:
        """Every file that a report on so many recordings may write or remove."""
        names = [name for index in range(n_recordings) for name in clips.names(index)]
        names += clips.shown_by(self._earlier_page())
        return [self.page, *(self.page.parent / name for name in dict.fromkeys(names))]

    def _hold(self, name: str, content: bytes) -> None:
        if self._waiting is None:
            self.page.parent.mkdir(parents=True, exist_ok=True)
            self._waiting = tempfile.TemporaryFile(dir=self.page.parent)  # noqa: SIM115 (`_write` closes it)
        self._sizes[name] = self._waiting.write(content)

    def _write(self, page: str) -> None:
        """Write the page and its files, and remove those that only an earlier page showed."""
        folder = self.page.parent
        if self._waiting:
            with self._waiting as waiting:
                waiting.seek(0)
                for name, size in self._sizes.items():
                    write_bytes(folder / name, waiting.read(size))
        for name in clips.shown_by(self._earlier_page()):
            if name not in self._sizes:
                (folder / name).unlink(missing_ok=True)
        write_text(self.page, page.encode(errors="replace").decode())  # a file's name need not be UTF-8

    def _earlier_page(self) -> str:
        return self.page.read_text("utf-8", errors="replace") if self.page.is_file() else ""
