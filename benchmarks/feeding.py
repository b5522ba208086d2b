"""How fast planted samples reach the trainer: python benchmarks/feeding.py CACHES [--against CHECKOUT]

CACHES is the folder that holds the three caches of `make pretrained`. CHECKOUT is another version of this repository,
which takes turns with this one. Each measurement runs in a process of its own, on the cores that it is given (Linux).
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

CACHES = ("halmstad", "backgrounds", "refilmed")
CROPS = 1200
RUN_EPOCHS = 0.4
GPU_SETTINGS = {
    "pretrained": {"shares": [0.35, 0.43, 0.22]},
    "lite": {"crop": 256},
    "crops": {"crop": 256, "batch": 64},
    "paper-640": {},
    "paper-1280": {},
}
"""These settings make each recipe run as it would on a GPU."""
CEILING_SECONDS = 6


def crops_a_second(caches: Path) -> float:
    """Returns the planted crops made in a second, with a third from each cache.

    Only the second pass is timed, since the first fills the page cache and the bank of sprites.
    """
    import yolomg

    sets = [yolomg.CropDataset(caches / name, crop=128, plant=0.9) for name in CACHES]
    for _ in range(2):
        started = time.perf_counter()
        for crops in sets:
            for index in range(CROPS // len(sets)):
                crops[index]
    return CROPS / (time.perf_counter() - started)


def run_samples_a_second(caches: Path) -> float:
    """Returns the samples a second of a whole training run, including its setting up, mining and validation."""
    import yolomg

    with tempfile.TemporaryDirectory() as scratch:
        paths = [caches / name for name in CACHES]
        run = yolomg.train(
            paths, recipe="pretrained", epochs=RUN_EPOCHS, **GPU_SETTINGS["pretrained"], out=Path(scratch, "run")
        )
        return run.history[-1]["step"] * run.config.batch / run.history[-1]["seconds"]


def loaded_a_second(caches: Path, recipe: str) -> float:
    """Returns the samples that the loader gives in a second, if a training step takes no time.

    There is a worker for each core, and the same cores also receive the batches.
    """
    import torch

    from yolomg.training.batches import Batches, load
    from yolomg.training.config import load_train_config
    from yolomg.training.data import open_training_data
    from yolomg.training.prepare import fresh_network, make_sampler

    config = load_train_config(recipe, GPU_SETTINGS[recipe])
    data = open_training_data([caches / n for n in (CACHES if recipe == "pretrained" else CACHES[:1])], config)
    batches = Batches(make_sampler(config, data), fresh_network(config, data).head)
    stream = load(batches, 0, len(os.sched_getaffinity(0)), torch.device("cpu"))
    for _ in range(4):
        next(stream)
    started, count = time.perf_counter(), 0
    while time.perf_counter() - started < CEILING_SECONDS:
        next(stream), next(stream)  # Two workers finish their batches together.
        count += 2 * config.batch
    return count / (time.perf_counter() - started)


def apart(checkout: Path, cores: int, function: str, caches: Path, *arguments: str) -> float:
    code = (
        "import sys, pathlib, cv2, feeding; from yolomg.core.memory import keep_freed_memory; keep_freed_memory();"
        f"cv2.setNumThreads(0); print(feeding.{function}(pathlib.Path(sys.argv[1]), *sys.argv[2:]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, caches, *arguments],
        env=os.environ | {"PYTHONPATH": f"{checkout / 'src'}{os.pathsep}{Path(__file__).parent}"},
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    return float(output.split()[-1])


def main() -> None:
    from measuring import in_turn, times

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caches", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--only", nargs="+", choices=("crops", "run", "ceiling"), default=("crops", "run", "ceiling"))
    options, here = parser.parse_args(), Path(__file__).parents[1]
    checkouts = {"this": here} | ({"other": options.against} if options.against else {})
    for part, title, function, cores, rounds in (
        ("crops", "Planted 128 px crops a second on one core", "crops_a_second", 1, 5),
        ("run", "Samples a second in a run of `pretrained` on two cores", "run_samples_a_second", 2, 2),
    ):
        if part in options.only:
            measures = {name: partial(apart, path, cores, function, options.caches) for name, path in checkouts.items()}
            rates = in_turn(title, measures, rounds)
            if options.against:
                print(times(rates["this"], rates["other"]), "as fast")
    if "ceiling" in options.only:
        measures = {
            f"{recipe}, {cores} core(s)": partial(apart, here, cores, "loaded_a_second", options.caches, recipe)
            for recipe in GPU_SETTINGS
            for cores in (1, 2)
        }
        in_turn("Samples a second that the loader can give", measures, 1)


if __name__ == "__main__":
    main()
