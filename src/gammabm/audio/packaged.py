"""The models that come with the package. Their weights never change, because code files name them."""

from pathlib import Path

DATA = Path(__file__).parent.parent / "data"

FILES = {
    "speech": DATA / "speech.safetensors",
    "phase-free": DATA / "speech-phase-free.safetensors",
    "phase-free-binary": DATA / "speech-phase-free-binary.safetensors",
    "restoration": DATA / "speech-restoration.safetensors",
    "generative": DATA / "speech-generative.safetensors",
}

ROLES = {
    "phase-free": {"binary": "phase-free-binary"},
    "phase-free-binary": {"real": "phase-free"},
    "restoration": {"density": "generative"},
    "generative": {"prior": "restoration"},
}
"""The roles in a packaged model's bundle that another packaged model of the same sound fills."""
