"""Checks all that uses a GPU against the CPU, and measures it against its targets: python benchmarks/gpu.py [PART]...

Each part ends within ten minutes and needs no other. Every measurement runs in a process of its own, and is saved as
soon as it ends. The script needs no connection, no PyAV and no installed yolomg.
Without an NVIDIA GPU it runs scaled down on the CPU, which tests the script and measures nothing worth keeping.

    agreement          losses, gradients, scores and boxes against the CPU's, and stopping and resuming
    recipes            each recipe's rate, its waiting for data, and its minutes for 30 epochs of ARD100
    steps              the default step against a plain one in float32, other batches and JPEG folders, with a profile
    compile, graphs    the time to compile and the rate after it, without and with CUDA graphs
    compiled-runs      the AP with and without `compile`, for the same samples
    minute, batches    the AP of `lite` and of `crops` after one minute, at four batch sizes each
    inference          the networks at 640 and 1280 px, and `predict` from end to end
    building           `motionmaps` on every core against one
    classifier, adapt  the seconds that each takes, on less than the default amounts

The targets are for one card with 16 cores. Scores should agree within 0.005. Every recipe should wait for data under
10% of the time, and reach 0.9 of its rate on batches that are already on the card. 30 epochs of ARD100 should take 15
minutes. The default step should be 3 times as fast as a plain one, and 6 times as fast as from JPEG folders. `lite`
should reach an AP50 of 0.85 on Halmstad in a minute, and 16 cores should build 12 times as fast as one. The paper has
133 and 35 frames a second at 640 and 1280 px, on an RTX 2080 Ti. Compiling, CUDA graphs or a larger batch should
become the default if it pays within five minutes and costs no AP.

It generates 1080p footage unless it is given real data. The `pretrained` recipes and the classifier use every cache.
"""

import argparse
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from io import StringIO
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

sys.path.insert(1, SOURCES := str(Path(__file__).resolve().parents[1] / "src"))

import cv2
import torch
from gpu_parts import agreement, jobs, recipes, steps
from gpu_parts.bench import ON_GPU, Bench, Figures

from yolomg.core.console import say, table
from yolomg.core.engines import available_cores
from yolomg.core.files import write_atomically
from yolomg.core.memory import keep_freed_memory
from yolomg.core.version import code_digest

PART_SECONDS = 560
"""This leaves time for Python to start and for the last save."""
NETWORKS = ("lite", "crops")
"""These recipes stand for the two networks."""
Measurement = tuple[Callable[..., Figures], tuple[Any, ...]]


def each(function: Callable[..., Figures], cases: Any, *more: Any) -> list[Measurement]:
    """Returns a measurement for each case, or scaled down only for the first, which runs the same code."""
    return [(function, (case, *more)) for case in (cases if ON_GPU else cases[:1])]


PARTS: dict[str, list[Measurement]] = {
    "agreement": [
        *each(agreement.losses, NETWORKS),
        *each(agreement.resuming, NETWORKS),
        *each(agreement.scores, ("pretrained", *NETWORKS)),
    ],
    "recipes": [(recipes.feeding, (name,)) for name in recipes.RECIPES],
    "steps": [
        *each(steps.eager_trials, NETWORKS),
        *each(steps.cudnn_search, NETWORKS),
        *each(steps.profile, NETWORKS),
        (steps.jpeg_folders, ("crops",)),
    ],
    "compile": each(steps.compiled, NETWORKS, "default"),
    "graphs": each(steps.compiled, NETWORKS, "reduce-overhead") if ON_GPU else [],
    "compiled-runs": each(recipes.compiled_run, NETWORKS) if ON_GPU else [],
    "minute": each(recipes.one_minute, (32, 64, 128, 256), "lite"),
    "batches": each(recipes.one_minute, (16, 64, 128, 256), "crops") if ON_GPU else [],
    "inference": [*each(jobs.inference, NETWORKS), *each(jobs.predict, ("pretrained", *NETWORKS))],
    "building": [(jobs.building, ())],
    "classifier": [(jobs.classifier, ())],
    "adapt": [(jobs.adapt, ())],
}


def measure(function: Callable[..., Figures], arguments: tuple[Any, ...], bench: Bench, parent: Connection) -> None:
    """Runs in a child process, whose group holds all that it starts."""
    os.setpgid(0, 0)
    os.chdir(bench.work)
    keep_freed_memory()  # The commands set this and the next.
    cv2.setNumThreads(0)
    try:
        with redirect_stdout(StringIO()):
            figures = function(bench, *arguments)
        parent.send(figures | {"device": torch.cuda.get_device_name() if ON_GPU else "CPU, scaled down"})
    except Exception:
        parent.send({"error": traceback.format_exc()})


def measure_apart(measurement: Measurement, bench: Bench, seconds: float) -> Figures:
    """Returns the figures or an `error`. A crash or a hang on the GPU costs only this measurement."""
    if seconds <= 0:
        return {"error": "Its part had no time left. Name it alone to run it."}
    context = multiprocessing.get_context("fork")  # This process never starts CUDA, so its children can.
    receiver, sender = context.Pipe(duplex=False)
    (child := context.Process(target=measure, args=(*measurement, bench, sender))).start()
    deadline = time.monotonic() + seconds
    try:
        while not receiver.poll(0.1) and child.is_alive() and time.monotonic() < deadline:
            pass
        if receiver.poll():
            return receiver.recv()
        return {"error": "It ran out of time." if child.is_alive() else f"Its process died with {child.exitcode}."}
    finally:
        child.join(5 if time.monotonic() < deadline else 0)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def name_of(part: str, measurement: Measurement) -> str:
    function, arguments = measurement
    return "/".join(dict.fromkeys([part, function.__name__, *map(str, arguments)]))


def save(name: str, figures: Figures, bench: Bench) -> None:
    """Adds the figures to those that the folder holds already, with what they were measured on."""
    path = bench.out / "results.json"
    results = json.loads(path.read_bytes()) if path.exists() else {}
    inputs = [str(path) for path in (*bench.given_caches, bench.given_dataset, bench.given_video) if path]
    setting = {"cores": available_cores(), "torch": torch.__version__, "yolomg": code_digest(), "inputs": inputs}
    write_atomically(path, [json.dumps(results | {name: figures | setting}, indent=1).encode(), b"\n"])


def main() -> None:
    def path(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}, or one measurement's name")
    parser.add_argument("--out", type=Path, default=Path("runs/gpu"), help="The figures are added to this folder.")
    parser.add_argument("--work", type=Path, help="Keep generated footage and runs here, for the next part to use.")
    parser.add_argument("--cache", type=path, action="append", default=[], help="A real cache with a val split.")
    parser.add_argument("--dataset", type=path, help="A real descriptor, for `building` and `adapt`.")
    parser.add_argument("--video", type=path, help="A real 1080p video, for `predict`.")
    options, failed = parser.parse_args(), []
    chosen = {part: {name_of(part, one): one for one in some} for part, some in PARTS.items()}
    if options.parts:
        if unknown := set(options.parts).difference(chosen, *chosen.values()):
            parser.error(
                f"{min(unknown)} is not one of: {', '.join(name for some in chosen.values() for name in some)}"
            )
        for part in chosen.keys() - options.parts:
            chosen[part] = {name: one for name, one in chosen[part].items() if name in options.parts}
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SOURCES, os.environ.get("PYTHONPATH")]))
    say(f"{'A GPU' if ON_GPU else 'No GPU, so scaled down'}; {available_cores()} cores; torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        work, out = (options.work or Path(scratch)).resolve(), options.out.resolve()
        for folder in (work, out):
            folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(work, out, options.cache, options.dataset, options.video)
        for measurements in chosen.values():
            deadline = time.monotonic() + PART_SECONDS
            for name, measurement in measurements.items():
                started = time.monotonic()
                save(name, figures := measure_apart(measurement, bench, deadline - started), bench)
                rows = ([key, f"{value:.5g}" if isinstance(value, float) else value] for key, value in figures.items())
                say("\n" + table([name, f"{time.monotonic() - started:.0f} s"], rows))
                if figures.keys() & {"error", "disagrees"}:
                    failed.append(name)
    say(f"\nThe figures are in {out / 'results.json'}.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
