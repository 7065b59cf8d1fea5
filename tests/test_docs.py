"""Runs the `python` and `sh` blocks of the docs as a reader would, and follows their links."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from conftest import SAMPLE

from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.training import recipes

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("pages", [["README.md"], ["docs/speech.md", "docs/formats.md"], ["docs/tables.md"]], ids=str)
def test_examples_run(pages, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if pages == ["README.md"]:  # its examples use the reader's own files
        for folder, path in ("corpus", SAMPLE[2]), ("test", SAMPLE[5]):
            Path(folder).mkdir()
            shutil.copy(path, folder)
        shutil.copy(SAMPLE[5], "speech.flac")
    text = "".join((ROOT / page).read_text() for page in pages)
    blocks, names = re.findall(r"```(python|sh)\n(.*?)```", text, re.S), {}
    assert blocks
    for language, code in blocks:
        if "import torch" in code:  # it has a test of its own
            continue
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run(*shlex.split(line, comments=True)[1:])


@pytest.mark.torch
def test_codes_feed_a_data_loader(run, tmp_path, monkeypatch):
    """The workers are forked from a process that has used JAX, which is safe only because they do not compute."""
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    for path in SAMPLE[2], SAMPLE[5]:
        shutil.copy(path, "corpus")
    section, names = (ROOT / "docs/speech.md").read_text().split("## Codes for PyTorch")[1], {"__name__": "__main__"}
    run(*shlex.split(re.search(r"```sh\n(.*?)```", section, re.S)[1])[1:])
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], names)
    assert names["features"].shape == (2, max(names["lengths"]), 1280) and len(set(names["lengths"])) == 2
    assert 0 < names["features"].mean() < 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_option_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    names = {*recipes.known_options(), *FrontEnd.names()} - {"recipe"}
    assert not [name for name in names if f"`{name}`" not in reference]
