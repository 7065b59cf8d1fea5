"""The core knows nothing of its applications."""

import re
from pathlib import Path

import pytest

import gammabm
from gammabm.storage.migrations import pickles


@pytest.mark.parametrize("package", ["runtime", "models", "inference", "training"])
def test_the_core_does_not_mention_them(package):
    files = list((Path(gammabm.__file__).parent / package).rglob("*.py"))
    words = re.compile(r"denois|noise.estimator|noise_steps|waveform|dataframe|imputer|filler", re.IGNORECASE)
    assert files and not [path.name for path in files if words.search(path.read_text())]


def test_no_module_has_a_name_that_old_pickles_reserve():
    root = Path(gammabm.__file__).parent.parent
    for name in pickles.RETIRED:
        path = root / name.replace(".", "/")
        assert not path.exists() and not path.with_suffix(".py").exists()
