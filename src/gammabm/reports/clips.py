"""The names of the pictures and sounds beside a report."""

import re
from pathlib import Path

_FOLDER = "report-media"
_KINDS = "spectrograms.jpg", "input.wav", "output.wav", "removed.wav"
_NAME = re.compile(rf"{_FOLDER}/\d+-(?:{'|'.join(map(re.escape, _KINDS))})")


def names(index: int) -> list[str]:
    """The picture and then the sounds of one recording, relative to the page."""
    return [f"{_FOLDER}/{index + 1}-{kind}" for kind in _KINDS]


def shown_by(page: str) -> list[str]:
    return [name for name in re.findall(r'src="([^"]*)"', page) if _NAME.fullmatch(name)]


def is_clip(path: Path) -> bool:
    return bool(_NAME.fullmatch(f"{path.parent.name}/{path.name}"))
