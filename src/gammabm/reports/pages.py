"""Self-contained HTML pages. Templates escape all text, so file names stay text."""

import base64
import wave
from io import BytesIO
from typing import Any

import jinja2
import numpy as np


def render(package: str, template: str, **values: Any) -> str:
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader(__package__)])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(template).render(values)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def playable(samples: np.ndarray, rate: int, peak: float = 1.0) -> bytes:
    """Mono 16-bit WAV, which every browser plays, with `peak` at full scale."""
    scaled = np.nan_to_num(samples / peak).clip(-1, 1)
    integers = np.round(scaled * 32767).astype("<i2")
    buffer = BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(integers.tobytes())
    return buffer.getvalue()


def players(sounds: dict[str, np.ndarray], rate: int) -> dict[str, str]:
    """Sources for audio elements, turned down together if any would clip."""
    peaks = [float(np.abs(np.nan_to_num(samples)).max()) for samples in sounds.values()]
    peak = max(1.0, *peaks)
    return {name: data_uri(playable(samples, rate, peak), "audio/wav") for name, samples in sounds.items()}
