"""How fast a cache is built, against the authors' procedure and against the floor."""

import shutil
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import authors
import cv2
import footage
import numpy as np
from measuring import PEAK, Figures, beside_the_authors, command, in_turn, seconds, seconds_apart, spread, times

from yolomg.datasets.loading import load_dataset
from yolomg.motion.recipe import load_motion_recipe
from yolomg.motion.window import MotionWindow
from yolomg.preprocess.build.run import BuildOptions, build_cache
from yolomg.video.source import play


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def per_frame(video: Path, scratch: Path, rounds: int) -> Figures:
    video, frames, sizes = footage.repeat(video, scratch / "twice.mp4", 2), 2 * footage.FRAMES, {}

    def ours(**settings: int) -> None:
        recipes = [load_motion_recipe("default", settings)]
        build_cache(load_dataset(str(video)), scratch / "zarr", recipes, BuildOptions(jobs=1))

    def afresh(measure, name: str) -> float:
        shutil.rmtree(scratch / name, ignore_errors=True)
        taken = measure()
        sizes[name] = bytes_in(scratch / name) / frames / 1000
        return taken * 1000 / frames

    ms = in_turn(
        "CPU ms a frame",
        {
            "authors": lambda: afresh(lambda: seconds_apart(authors.preprocess, video, scratch / "jpeg"), "jpeg"),
            "yolomg": lambda: afresh(lambda: seconds(ours), "zarr"),
            "decoding and JPEG": lambda: (
                seconds(lambda: [cv2.imencode(".jpg", f)[0] for f in play(video)]) * 1000 / frames
            ),
            "adding a recipe": lambda: seconds(lambda: ours(step=1)) * 1000 / frames,
            "decoding": lambda: seconds(lambda: deque(play(video), 0)) * 1000 / frames,
        },
        rounds,
    )
    ours_ms, floor, adding = ms["yolomg"], ms["decoding and JPEG"], ms["adding a recipe"]
    rows = {
        "Building, CPU ms a frame": beside_the_authors(ms),
        "Building, against decoding and JPEG alone": f"{times(ours_ms, floor)} their {spread(floor, unit=' ms')}",
        "Adding a recipe, CPU ms a frame": (
            f"{spread(adding)}; decoding alone {spread(ms['decoding'])}: {times(adding, ms['decoding'])}"
        ),
        "Size a frame": (
            f"{sizes['zarr']:.0f} kB; the authors' JPEGs {sizes['jpeg']:.0f}: {sizes['zarr'] / sizes['jpeg']:.2f}×"
        ),
    }
    return Figures(rows, ms)


def map_alone(video: Path, scratch: Path, rounds: int) -> Figures:
    frames = footage.source_frames(video)

    def ours() -> int:
        stream = MotionWindow(load_motion_recipe().recipe)
        return sum(len(stream.push(number, frame)) for number, frame in enumerate(frames))

    def theirs() -> None:
        for i in range(len(frames) - 4):
            authors.motion_map(*frames[i : i + 5 : 2])

    contenders = {
        "authors": lambda: seconds(theirs) * 1000 / (len(frames) - 4),
        "yolomg": lambda: seconds(ours) * 1000 / (len(frames) - 2),
    }
    return Figures({"The map alone, CPU ms": beside_the_authors(in_turn("CPU ms a map", contenders, rounds))})


def timed_build(source: Path, cache: Path, jobs: int) -> tuple[float, float, float]:
    """Builds a cache, and returns the command's seconds, its seconds before the first frame, and its peak MB."""
    shutil.rmtree(cache, ignore_errors=True)
    arguments = [sys.executable, "-u", "-c", PEAK, "motionmaps", source, "--cache", cache, "--jobs", str(jobs)]
    started = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        lines = [(time.perf_counter() - started, line) for line in process.stdout]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    start_up = next(at for at, line in lines if "frames to build" in line)
    return time.perf_counter() - started, start_up, int(lines[-1][1]) / 1000


def scaling(video: Path, scratch: Path, rounds: int) -> Figures:
    long, runs = footage.repeat(video, scratch / "long.mp4", 10), {1: [], 2: []}

    def build(jobs: int) -> float:
        runs[jobs].append(timed_build(long, scratch / "cache", jobs))
        return runs[jobs][-1][0]

    frames = f"{10 * footage.FRAMES:,} frames"
    in_turn(f"Seconds for {frames}", {"one worker": lambda: build(1), "two workers": lambda: build(2)}, rounds)
    (one, start_one, peak), (two, start_two, _) = (np.array(runs[jobs]).T for jobs in (1, 2))
    tenth, _, tenths_peak = timed_build(video, scratch / "cache", 1)
    rows = {
        f"Two workers against one, on one video of {frames}": times(one, two),
        f"The same without start-up, which takes {np.median(start_two):.1f} s": times(one - start_one, two - start_two),
        "Ten times the frames": (
            f"{np.median(one) / tenth:.1f}× the time, with start-up; {max(peak):.0f} MB against {tenths_peak:.0f}"
        ),
    }
    return Figures(rows)


def idling(video: Path, scratch: Path, rounds: int) -> Figures:
    """Times `yolomg --help` and a build with nothing to do.

    The videos are tiny, since a finished one is known by its size and dates and is not decoded.
    """
    clip = footage.encode(
        scratch / "small.mp4", [frame[:32, :32].copy() for frame in footage.source_frames(video)], 320
    )
    (data := scratch / "idle").mkdir()
    for count in range(147):
        shutil.copy(clip, data / f"{count}.mp4")
        (data / f"{count}.txt").write_text("".join(f"{i} 1 4 4 9 9 drone\n" for i in range(320)))
    (data / "dataset.yaml").write_text(f"{footage.DESCRIPTOR}splits: {{val: []}}\nrest: train\n")
    again = ("motionmaps", data, "--cache", scratch / "idle-cache", "--stride", 64)
    command(*again)
    showing = [sys.executable, "-m", "yolomg", "--help"]
    contenders = {
        "Nothing to do, 147 videos": lambda: command(*again)[0],
        "`yolomg --help`": lambda: seconds(lambda: subprocess.check_output(showing), time.perf_counter),
    }
    return Figures({name: spread(taken, ".2f", " s") for name, taken in in_turn("Seconds", contenders, rounds).items()})
