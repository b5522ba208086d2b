"""How fast each recipe's samples reach the trainer: python benchmarks/feeding.py CACHES

CACHES is a folder that holds the caches `halmstad`, `backgrounds` and `refilmed`. Each measurement runs in a process
of its own, on the cores that it is given (Linux).
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

CACHES = ("halmstad", "backgrounds", "refilmed")
GPU_SETTINGS = {
    "pretrained": {"shares": [0.35, 0.43, 0.22]},
    "lite": {"crop": 256},
    "crops": {"crop": 256, "batch": 64},
    "paper-640": {},
    "paper-1280": {},
}
"""These settings make each recipe run as it would on a GPU."""
CEILING_SECONDS = 6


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


def apart(cores: int, caches: Path, recipe: str) -> float:
    """Returns `loaded_a_second` from a new process that has that many cores."""
    code = (
        "import sys, pathlib, cv2, feeding; from yolomg.core.memory import keep_freed_memory; keep_freed_memory();"
        "cv2.setNumThreads(0); print(feeding.loaded_a_second(pathlib.Path(sys.argv[1]), sys.argv[2]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, caches, recipe],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
    )
    return float(output.split()[-1])


def main() -> None:
    from measuring import in_turn

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caches", type=Path)
    caches = parser.parse_args().caches
    measures = {
        f"{recipe}, {cores} core(s)": partial(apart, cores, caches, recipe)
        for recipe in GPU_SETTINGS
        for cores in (1, 2)
    }
    in_turn("Samples a second that the loader can give", measures, 1)


if __name__ == "__main__":
    main()
