"""`make bench`: building, loading, training and predicting, each beside its rivals. Run nothing else meanwhile."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import building
import cv2
import footage
import loading
import predicting
from matplotlib.figure import Figure
from measuring import Figures, markdown

from yolomg.core.console import say
from yolomg.core.memory import keep_freed_memory

PARTS = {
    "building": (building.per_frame, 3),
    "map": (building.map_alone, 7),
    "idling": (building.idling, 3),
    "crops": (loading.crops, 3),
    "neighbours": (loading.neighbours, 3),
    "mosaics": (loading.mosaics, 5),
    "training": (loading.training, 5),
    "loggers": (loading.loggers, 1),
    "scaling": (building.scaling, 5),
    "predicting": (predicting.per_frame, 2),
}
"""Each part has a function and a number of rounds. Together they take about a quarter of an hour at 1080p."""
CHARTED = {
    "building": "CPU ms a frame (less is better)",
    "crops": "256 px pairs a CPU second",
    "mosaics": "CPU ms a mosaic (less is better)",
}


def chart(results: dict[str, Figures], path: Path) -> None:
    figure = Figure(figsize=(4 * len(results), 2.8), layout="constrained")
    for axes, (part, found) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        values = {name: median(some) for name, some in found.charted.items()}
        colours = ["navy" if name.startswith(("yolomg", "adding")) else "lightsteelblue" for name in values]
        axes.bar_label(axes.barh(list(values), list(values.values()), color=colours), fmt="%.0f", padding=2)
        axes.set(title=CHARTED[part], xlim=(0, 1.2 * max(values.values())), ylim=(len(values) - 0.5, -0.5))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    say(f"Chart: {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", nargs="?", type=Path, help="a file or a folder of frames (default: generated footage)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, help="of every part (default: 3 to 7, by part)")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also time this other checkout's `predict`")
    parser.add_argument("--chart", type=Path, default=Path("runs/bench.png"))
    options = parser.parse_args()
    if options.against and not (options.against / "src" / "yolomg").is_dir():
        parser.error(f"{options.against} is not a checkout of yolomg.")
    cv2.setNumThreads(1)
    keep_freed_memory()  # As yolomg would, so that the order of the parts does not matter.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").mkdir()
        frames = footage.source_frames(options.video)
        clip = footage.encode(Path(folder, "data", "clip.mp4"), frames, footage.FRAMES)
        say(
            f"{options.video or 'Generated footage'}: its first {len(frames)} frames, "
            f"{frames[0].shape[1]}×{len(frames[0])}, back and forth as H.264 "
            f"at {clip.stat().st_size * 8 * 30 / footage.FRAMES / 1e6:.0f} Mbit/s. "
            f"{os.cpu_count()} cores."
        )
        results = {}
        for part in options.only:
            measure, rounds = PARTS[part]
            if part == "predicting":
                measure = partial(measure, against=options.against)
            results[part] = measure(clip, Path(folder), options.rounds or rounds)
            say("".join(f"{what}: {result}\n" for what, result in results[part].rows.items()))
            if part in CHARTED:  # At once, so that a run that is cut short has its chart.
                chart({part: results[part] for part in CHARTED if part in results}, options.chart)
    say(markdown(["What", "Measured"], (row for found in results.values() for row in found.rows.items())))
    say("".join(f"\n{found.table}\n" for found in results.values() if found.table))
