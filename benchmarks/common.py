"""What the benchmarks share."""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from gammabm.audio import files
from gammabm.audio.io import inputs, writing
from gammabm.audio.io.sound import Sound
from gammabm.cli.app import app


def main(description: str | None, parts: Mapping[str, Callable[[Path], None]], optional: Sequence[str] = ()) -> None:
    """The `optional` parts are run only when they are named."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of corpora; see docs/results.md")
    parser.add_argument("--only", nargs="+", choices=parts, default=[name for name in parts if name not in optional])
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as soon as it is known."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True)


def paths(folder: Path) -> list[Path]:
    return [source.path for source in inputs.find(folder)]


def gammabm(*arguments: object) -> None:
    """Run a command in this process, quietly."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as notes:
        if app(list(map(str, arguments)), standalone_mode=False):
            raise RuntimeError(notes.getvalue())


def pesq(trials: Iterable) -> float:
    from gammabm.audio.evaluation import trials as evaluation

    return evaluation.evaluate(trials, ["pesq_wb"]).means["pesq_wb"]


def pesq_of(change: Callable, front_end: object, folder: Path) -> float:
    from gammabm.audio.evaluation import trials as evaluation
    from gammabm.errors import stop

    return pesq(evaluation.trials(paths(folder), front_end, change, stop))


# A child's peak memory counts that of the process it was forked from, so a small one goes between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments: object) -> tuple[float, float, str]:
    """The seconds, peak megabytes and output of a new Python process."""
    done = subprocess.run([sys.executable, "-c", _LAUNCHER, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    *out, seconds, peak = done.stdout.split()
    return float(seconds), int(peak) / (1e6 if os.uname().sysname == "Darwin" else 1e6 / 1024), " ".join(out)


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def command(*arguments: object, repeats: int = 1) -> tuple[float, float]:
    return min(process("-m", "gammabm", *arguments)[:2] for _ in range(repeats))


def long_file(data: Path, path: Path, minutes: int) -> Path:
    minute = np.concatenate([files.read(p)[0] for p in paths(data / "arctic/train")[:30]], 1)[:, :960_000]
    writing.write(path, Sound(16_000, 1, [minute] * minutes))
    return path
