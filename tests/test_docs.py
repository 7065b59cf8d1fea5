"""Runs the `python` and `sh` blocks of the docs as a reader would, follows their links, and checks the reference."""

import json
import re
import shlex
import shutil
from itertools import product
from pathlib import Path

import pytest
from conftest import FIXTURES, SAMPLE
from typer.main import get_command

from gammabm import recipes
from gammabm.audio.dsp import front_end
from gammabm.audio.dsp.front_end import FrontEnd
from gammabm.cli.app import app
from gammabm.models.architectures import ARCHITECTURES, variants

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


TUTORIALS = [["README.md"], ["repair.md"], ["speech.md", "formats.md"], ["tables.md"]]
_LONGER = [*TUTORIALS[1:], ["building-blocks.md"], ["monitoring.md"], ["stacks.md"]]


def run_examples(paths, run, with_torch=False):
    """As a reader would, in order. The caller changes to an empty folder, because a newcomer has no files."""
    text = "".join(path.read_text() for path in paths)
    blocks, names = re.findall(r"```(python|sh)\n(.*?)```", text, re.S), {"__name__": __name__}
    assert blocks
    for language, code in blocks:
        if "import torch" in code and not with_torch:  # it has a test of its own
            continue
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run(*shlex.split(line, comments=True)[1:])


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    built_in = list(ARCHITECTURES)
    yield
    ARCHITECTURES[:] = built_in


@pytest.mark.parametrize(
    "pages", [TUTORIALS[0], *(pytest.param(pages, marks=pytest.mark.slow) for pages in _LONGER)], ids=str
)
def test_examples_run(pages, run, empty_folder):
    run_examples([page for name in pages for page in PAGES if page.name == name], run)


@pytest.mark.slow
@pytest.mark.parametrize("pages", TUTORIALS, ids=str)
def test_the_examples_of_the_last_release_run_unchanged(pages, run, empty_folder):
    run_examples([FIXTURES / "manual-0.3.0" / name for name in pages], run)


@pytest.mark.torch
def test_the_rbm_serves_as_a_loss_in_pytorch(run, empty_folder):
    run_examples([ROOT / "docs/building-blocks.md"], run, with_torch=True)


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


def tables(text):
    """Each row of each Markdown table, as a mapping from the table's header."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        yield from (dict(zip(header, row, strict=True)) for row in rows)


def defaults(recipe, kind):
    """The options that a recipe gives for 16 kHz audio. One that is unset, or that has no effect, is None."""
    if not any(recipes.accepts(recipe, variant) for variant in variants(kind)):
        return {}
    front = front_end.choose(recipe, {}, {16_000: 1})
    values = recipes.resolve({"recipe": recipe, "kind": kind}, front.n_columns).in_effect()
    values |= {name: getattr(front, name) for name in FrontEnd.names()}
    return values | {"sample_rate": recipes.defaults({"recipe": recipe})["sample_rate"]}


def test_the_reference_gives_what_each_recipe_sets():
    rows = [row for row in tables((ROOT / "docs/options.md").read_text()) if "Option" in row]
    assert {row["Option"] for row in rows} == {*recipes.known_options(), *FrontEnd.names()} - {"recipe"}
    for row in rows:
        assert "Kind" in row or row.keys() >= set(recipes.RECIPES)
        for kind, recipe in product(row.get("Kind", "gamma").split("`, `"), row.keys() & set(recipes.RECIPES)):
            written = None if row[recipe] in ("–", "from the data") else json.loads(row[recipe])
            assert written == defaults(recipe, kind).get(row["Option"]), (row["Option"], kind, recipe)


def commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def test_the_reference_explains_every_option_of_every_command():
    sections = dict(part.split("\n", 1) for part in (ROOT / "docs/commands.md").read_text().split("\n## ")[1:])

    def explained(title):
        cells = " ".join(row.get("Option", "") for row in tables(sections[title]))
        return set(re.findall(r"\B-[\w-]+", cells))

    for name, command in commands(get_command(app)):
        flags = {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}
        assert explained(name) <= flags <= explained(name) | explained("Shared options"), name
