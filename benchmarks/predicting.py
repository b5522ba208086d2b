"""What `predict` costs on one core, beside its floor and beside another checkout, and its memory on a long video."""

import resource
import tempfile
from collections import deque
from functools import partial
from pathlib import Path

import footage
from measuring import CHECKOUT, Figures, command, in_turn, on_one_core, seconds, spread, times

from yolomg.motion.pairs import Scaling, Stopwatch
from yolomg.motion.recipe import MotionRecipe
from yolomg.prediction.sources import FileSource
from yolomg.video.source import Recording

CASES = {"Judged tracks, the default": (), "The same with the video saved": ("--save", "video")}
REPEATS, LONG_REPEATS = 3, 10


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def per_frame(video: Path, scratch: Path, rounds: int, against: Path | None = None) -> Figures:
    """Times whole `predict` commands, with their start-up. Each checkout runs its own shipped weights."""
    clip, frames = footage.repeat(video, scratch / "predicted.mp4", REPEATS), REPEATS * footage.FRAMES

    def predict(source: Path, arguments: tuple[str, ...], checkout: Path = CHECKOUT) -> tuple[float, float]:
        with tempfile.TemporaryDirectory(dir=scratch) as out:
            return command("predict", source, "--device", "cpu", "--out", out, *arguments, checkout=checkout)

    def ms(arguments: tuple[str, ...], checkout: Path) -> float:
        return 1000 * seconds(partial(predict, clip, arguments, checkout), cpu_of_children) / frames

    def floor_ms() -> float:
        pairs = FileSource(Recording(clip)).pairs(MotionRecipe(), Scaling(), Stopwatch())
        return 1000 * seconds(lambda: deque(pairs, 0)) / frames

    contenders = {"Decoding and maps alone": floor_ms}
    for case, arguments in CASES.items():
        contenders[case] = partial(ms, arguments, CHECKOUT)
        if against:
            contenders[f"{case}, in the other checkout"] = partial(ms, arguments, against)
    with on_one_core():
        costs = in_turn("CPU ms to predict a frame", contenders, rounds)
    rows = {f"{case}: CPU ms a frame": spread(some) for case, some in costs.items()}
    for case in CASES if against else ():
        ratio = times(costs[f"{case}, in the other checkout"], costs[case])
        rows[f"{case}: the rate over the other checkout's"] = ratio
    long = footage.repeat(video, scratch / "long-predicted.mp4", LONG_REPEATS)
    short_mb, long_mb = (predict(source, ("--save", "video"))[1] for source in (video, long))
    rows["Peak MB with the video saved"] = f"{short_mb:.0f}, and {long_mb:.0f} for {LONG_REPEATS} times the frames"
    return Figures(rows)
