"""Building and loading speed, as ratios within one run: python benchmarks/speed.py [VIDEO]

VIDEO is a file or a folder of frames. Without it the footage is generated. Run nothing else meanwhile.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import authors
import cv2
import footage

import yolomg
from yolomg.datasets.dataset import load_dataset
from yolomg.preprocess.build import BuildOptions, build_cache
from yolomg.preprocess.recipe import load_motion_recipe

FRAMES = 128
ROUNDS = 3


def cpu_ms_per_frame(action) -> float:
    started = time.process_time()
    with redirect_stdout(StringIO()):
        action()
    return (time.process_time() - started) * 1000 / FRAMES


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})"


def against_the_authors(video: Path, scratch: Path) -> None:
    dataset, recipes, theirs, ours = load_dataset(str(video)), [load_motion_recipe()], [], []
    for _ in range(ROUNDS):
        theirs.append(cpu_ms_per_frame(lambda: authors.preprocess(video, scratch / "jpeg")))
        ours.append(cpu_ms_per_frame(lambda: build_cache(dataset, scratch / "zarr", recipes, BuildOptions(jobs=1))))
        sizes = [sum(path.stat().st_size for path in (scratch / name).rglob("*")) / FRAMES for name in ("jpeg", "zarr")]
        for name in ("jpeg", "zarr"):
            shutil.rmtree(scratch / name)
    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"CPU ms a frame: authors {spread(theirs)}, yolomg {spread(ours)}: {ratio:.2f}× less (target 2.5)")
    print(f"kB a frame: authors {sizes[0] / 1000:.0f}, yolomg {sizes[1] / 1000:.0f}")


def timed_build(video: Path, cache: Path, *options: str) -> tuple[float, float]:
    """Seconds for the whole command, and the peak MB of its own process: with one job, the worker."""
    shutil.rmtree(cache, ignore_errors=True)
    report = "print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    code = (
        f"from yolomg.cli import main; main(standalone_mode=False); {report if sys.platform == 'linux' else 'print(0)'}"
    )
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code, "motionmaps", video, "--cache", cache, *options])
    return time.perf_counter() - started, int(output.split()[-1]) / 1000


def scaling(video: Path, scratch: Path) -> None:
    long, cache = footage.repeat(video, scratch / "long.mp4", 10), scratch / "cache"
    _, short_mb = timed_build(video, cache, "--jobs", "1")
    one, long_mb = timed_build(long, cache, "--jobs", "1")
    two, _ = timed_build(long, cache, "--jobs", "2")
    print(f"One video of {10 * FRAMES} frames: one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f}× (target 1.7)")
    print(f"Peak MB of a worker: {short_mb:.0f}, and {long_mb:.0f} for ten times the frames (target: 600, and flat)")


def loading(video: Path, scratch: Path) -> None:
    from yolomg.model.network import Architecture, Network
    from yolomg.train.batches import Batches
    from yolomg.train.config import TrainConfig
    from yolomg.train.crops import CropSampler

    rows = (f"{i} 1 {40 + 4 * i} {40 + 3 * i} 20 14 drone\n" for i in range(FRAMES))
    video.with_suffix(".txt").write_text("".join(rows))
    descriptor = scratch / "dataset.yaml"
    descriptor.write_text(f"videos: {video.name}\nlabels: {{format: drone-vs-bird, path: '{{video}}.txt'}}\n")
    for store in ("zarr", "hdf5"):
        timed_build(descriptor, scratch / store, "--format", store)
        config, rates = TrainConfig(), []
        sampler = CropSampler(yolomg.open_cache(scratch / store).split("train").clips, config, 256)
        batches = Batches(sampler, Network(Architecture()).head)
        for first in range(0, 10 * ROUNDS, 10):
            started = time.process_time()
            for step in range(first, first + 10):
                batches[step]
            rates.append(10 * config.batch / (time.process_time() - started))
        print(f"Augmented 256 px pairs a second on one core, {store}: {spread(rates)} (target 150)")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    source = Path(sys.argv[1]) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory() as folder:
        clip = footage.encode(Path(folder, "clip.mp4"), footage.source_frames(source), FRAMES)
        rate = clip.stat().st_size * 8 * 30 / FRAMES / 1e6
        print(f"{source or 'Generated footage'}, back and forth as H.264 at {rate:.0f} Mbit/s; {os.cpu_count()} cores")
        for benchmark in (against_the_authors, scaling, loading):
            benchmark(clip, Path(folder))
