"""The two networks side by side: work, CPU time to predict at 1080p, and training samples a second.

python benchmarks/networks.py CACHE VIDEO_1080P
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import torch
from torch.utils.flop_counter import FlopCounterMode

import yolomg
from yolomg.core.memory import keep_freed_memory
from yolomg.model.checkpoint import load_checkpoint

CROP, BATCH = 96, 16
STEPS = {"paper": 25, "lite": 150}
FRAMES = {"paper": 4, "lite": 24}
"""Each network predicts this many frames, so that both are timed for about as long."""


def measure(network: str, cache: yolomg.Cache, video: Path, out: Path) -> dict[str, float]:
    frames = sum(len(clip.labelled()) for clip in cache.split("train").clips)
    epochs = STEPS[network] * BATCH / frames
    run = yolomg.train(cache, network=network, crop=CROP, epochs=epochs, val_frames=5, out=out)
    rates = sorted(row["samples_per_second"] for row in run.history)

    with FlopCounterMode(display=False) as counter, torch.no_grad():
        load_checkpoint(run.best).network().eval()(torch.zeros(1, 64, 96, 3).byte(), torch.zeros(1, 64, 96).byte())

    results = yolomg.Detector.load(run).predict(video)
    for _ in range(2):  # Until the memory is in place and reading ahead has settled.
        next(results)
    started = time.process_time()
    for _ in range(FRAMES[network]):
        next(results)
    return {
        "GFLOPs for a 1080p frame": counter.get_total_flops() * (1088 * 1920) / (64 * 96) / 1e9,
        "CPU ms to predict a frame, end to end": (time.process_time() - started) * 1000 / FRAMES[network],
        f"Training samples a second, at {CROP} px": rates[len(rates) // 2],
    }


def main(cache: str, video: str) -> None:
    keep_freed_memory()  # As the commands do.
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as scratch:
        paper, lite = (measure(name, yolomg.open_cache(cache), Path(video), Path(scratch, name)) for name in STEPS)
    for what in paper:
        ratio = max(paper[what], lite[what]) / min(paper[what], lite[what])
        print(f"{what}: paper {paper[what]:.1f}, lite {lite[what]:.1f}, {ratio:.1f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
