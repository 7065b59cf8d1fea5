"""The models that come with the package. Their weights never change, because code files name them."""

from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"


@dataclass(frozen=True)
class Packaged:
    path: Path
    partner: str | None = None
    """Another packaged model of the same sound, which does what this one cannot."""


PACKAGED = {
    "speech": Packaged(DATA / "speech.safetensors"),
    "phase-free": Packaged(DATA / "speech-phase-free.safetensors", "phase-free-binary"),
    "phase-free-binary": Packaged(DATA / "speech-phase-free-binary.safetensors", "phase-free"),
    "restoration": Packaged(DATA / "speech-restoration.safetensors", "generative"),
    "generative": Packaged(DATA / "speech-generative.safetensors", "restoration"),
}
