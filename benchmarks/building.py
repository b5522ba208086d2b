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
from measuring import command, compare, seconds, seconds_apart

from yolomg.core.console import say
from yolomg.datasets.dataset import load_dataset
from yolomg.motion.recipe import load_motion_recipe
from yolomg.motion.stream import MotionWindow
from yolomg.preprocess.build import BuildOptions, build_cache
from yolomg.video.source import play


def bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def per_frame(video: Path, scratch: Path, rounds: int) -> dict[str, float]:
    video, frames, sizes = footage.repeat(video, scratch / "twice.mp4", 2), 2 * footage.FRAMES, {}

    def ours(**settings: int) -> None:
        recipes = [load_motion_recipe("default", settings)]
        build_cache(load_dataset(str(video)), scratch / "zarr", recipes, BuildOptions(jobs=1))

    def afresh(measure, name: str) -> float:
        shutil.rmtree(scratch / name, ignore_errors=True)
        taken = measure()
        sizes[name] = bytes_in(scratch / name) / frames / 1000
        return taken * 1000 / frames

    ms = compare(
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
    say(f"Building: {ms['authors'] / ms['yolomg']:.2f}× less than the authors' (target 3.3)")
    say(f"Building: {ms['yolomg'] / ms['decoding and JPEG']:.2f}× the floor (target 1.3)")
    say(f"Adding a recipe: {ms['adding a recipe'] / ms['decoding']:.2f}× decoding (target 1.5)")
    say(
        f"kB a frame: authors {sizes['jpeg']:.0f}, yolomg {sizes['zarr']:.0f}: "
        f"{sizes['zarr'] / sizes['jpeg']:.3f}× (target 1.05)"
    )
    return ms


def map_alone(video: Path, scratch: Path, rounds: int) -> dict[str, float]:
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
    ms = compare("CPU ms a map", contenders, rounds)
    say(f"The map alone: {ms['authors'] / ms['yolomg']:.1f}× less (target 8)")
    return ms


def scaling(video: Path, scratch: Path, rounds: int) -> dict[str, float]:
    long, many, peaks = footage.repeat(video, scratch / "long.mp4", 10), scratch / "many", {}
    many.mkdir()
    for count in range(10):
        shutil.copy(video, many / f"{count}.mp4")

    def build(source: Path, jobs: int):
        def measure() -> float:
            shutil.rmtree(scratch / "cache", ignore_errors=True)
            taken, peaks[source, jobs] = command("motionmaps", source, "--cache", scratch / "cache", "--jobs", jobs)
            return taken

        return measure

    contenders = {
        f"{name}, {jobs}": build(path, jobs) for name, path in (("long", long), ("many", many)) for jobs in (1, 2)
    }
    wall = compare(
        f"Seconds for {10 * footage.FRAMES} frames, by workers", contenders | {"a tenth, 1": build(video, 1)}, rounds
    )
    for name in ("long", "many"):
        say(f"Two workers, {name}: {wall[f'{name}, 1'] / wall[f'{name}, 2']:.2f}× (target 1.85)")
    say(
        f"Ten times the frames: {wall['long, 1'] / wall['a tenth, 1']:.1f}× the time, and {peaks[long, 1]:.0f} MB "
        f"against {peaks[video, 1]:.0f} (target: linear, flat and under 600)"
    )
    return wall


def idling(video: Path, scratch: Path, rounds: int) -> dict[str, float]:
    """A finished video is known by its size and dates, so its resolution does not matter here."""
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
        "147 videos, nothing to do (target 2)": lambda: command(*again)[0],
        "--help (target 0.3)": lambda: seconds(lambda: subprocess.check_output(showing), time.perf_counter),
    }
    return compare("Seconds", contenders, rounds)
