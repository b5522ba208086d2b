"""Times contenders in turn, so that a busy moment falls on all of them alike."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import partial
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import cv2

from yolomg.core.console import say, table

CHECKOUT = Path(__file__).parents[1]
PEAK = """
import sys, resource
from yolomg.cli import main
main(standalone_mode=False)
if sys.platform == "linux":  # There, the resource module's figure can be the parent's.
    print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
else:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
"""


class Figures(NamedTuple):
    """Holds what one part of `speed.py` has measured."""

    rows: dict[str, str]
    """This maps each measurement's name to its result, both as docs/figures.md words them."""
    charted: dict[str, list[float]] | None = None
    table: str = ""


def seconds(action: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    with redirect_stdout(StringIO()):
        started = clock()
        action()
        return clock() - started


def seconds_apart(function: Callable[..., object], *arguments: object) -> float:
    """Returns a call's CPU seconds in a fresh process, which yolomg's allocator settings have not touched."""
    with ProcessPoolExecutor(1, get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        return pool.submit(seconds, partial(function, *arguments)).result()


def command(*arguments: object, checkout: Path = CHECKOUT) -> tuple[float, float]:
    """Runs a `yolomg` command, and returns its seconds and the peak MB of its own process."""
    started, env = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout / "src")}
    output = subprocess.check_output([sys.executable, "-c", PEAK, *map(str, arguments)], env=env)
    return time.perf_counter() - started, int(output.split()[-1]) / 1000


def forget(folder: Path) -> None:
    """Drops a folder's files from the page cache."""
    for path in (path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def spread(values: Sequence[float], style: str = ".3g", unit: str = "") -> str:
    """Formats the median of the values, with their range if there are several."""
    median = f"{statistics.median(values):{style}}{unit}"
    return f"{median} ({min(values):{style}} to {max(values):{style}})" if len(values) > 1 else median


def times(values: Sequence[float], others: Sequence[float], style: str = ".2f") -> str:
    """Formats the ratio of two contenders' values. It is taken within each round, since a slow minute slows both."""
    return spread([value / other for value, other in zip(values, others, strict=True)], style, "×")


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def beside_the_authors(ms: dict[str, list[float]]) -> str:
    return f"{spread(ms['yolomg'])}; the authors' {spread(ms['authors'])}: {times(ms['authors'], ms['yolomg'])} as fast"


def in_turn(title: str, contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, list[float]]:
    """Measures the contenders in turn, prints their medians and ranges, and returns their values in every round."""
    values = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            values[name].append(measure())
    rows = (
        [name, f"{statistics.median(some):.4g}", f"{min(some):.4g} to {max(some):.4g}"] for name, some in values.items()
    )
    say("\n" + table([title, "Median", "Range"], rows))
    return values


def compare(title: str, contenders: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Prints each contender's median and range, and returns the medians."""
    return {name: statistics.median(some) for name, some in in_turn(title, contenders, rounds).items()}


@contextmanager
def on_one_core() -> Iterator[None]:
    """Holds this process and its children to one core. Only Linux allows that."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if cores:
        os.sched_setaffinity(0, [max(cores)])
    yield
    if cores:
        os.sched_setaffinity(0, cores)
