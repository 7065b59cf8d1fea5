"""What `gammabm inspect` needs to know about an audio model: its frequencies, and how it uses its units on sound."""

from collections.abc import Sequence
from pathlib import Path

from gammabm.audio.bundle import Bundle
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.audio.packaged import DATA
from gammabm.audio.repair.denoiser.model import DENOISER
from gammabm.audio.training import corpus
from gammabm.errors import OnError
from gammabm.models.model import MAIN
from gammabm.reports.inspection import Subject
from gammabm.reports.unit_plots import Columns


def subject(bundle: Bundle, recordings: Sequence[Path], on_error: OnError) -> Subject:
    """The main model, with its usage on `recordings`. Without any, that of training or of the bundled speech."""
    model, front_end = bundle.main.model, bundle.main.front_end
    if model.usage and not recordings:
        return Subject(model, _columns(front_end), "training")
    unit_rms = bundle.companion(MAIN, DENOISER) is not None
    rows = corpus.sample(recordings or sorted((DATA / "sample").glob("*.flac")), front_end, on_error, unit_rms)
    return Subject(model.with_usage(rows), _columns(front_end), "given" if recordings else "bundled")


def _columns(front_end: FrontEnd) -> Columns:
    hertz = front_end.frequencies @ front_end.filters() if front_end.n_mels else front_end.frequencies
    start = front_end.context * front_end.n_bands
    return Columns("frequency in kHz", hertz / 1000, part=slice(start, start + front_end.n_bands))
