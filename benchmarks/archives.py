"""How `predict` scales over an archive: python benchmarks/archives.py DATA

The videos are Halmstad's, of 640×512. Times are those of the whole command, with its start.
"""

import argparse
import resource
import tempfile
from pathlib import Path

from measuring import command, in_turn, spread, times

from yolomg.core.console import say

FEW, MANY = 2, 20


def archive_of(videos: list[Path], folder: Path) -> Path:
    folder.mkdir()
    for video in videos:
        (folder / video.name).symlink_to(video.absolute())
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    videos, peaks, cores = sorted(options.data.glob("halmstad/**/V_DRONE_*.mp4"))[:MANY], {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (archive_of(videos[:count], Path(scratch, str(count))) for count in (FEW, MANY))

        def seconds(archive: Path, jobs: int) -> float:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            taken, peaks[archive, jobs] = command(
                "predict", archive, "--out", tempfile.mkdtemp(dir=scratch), "--jobs", jobs
            )
            cores[archive, jobs] = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / taken
            return taken

        contenders = {f"{FEW} videos": lambda: seconds(few, 1), f"{MANY} videos": lambda: seconds(many, 1)}
        short, long, shared = in_turn(
            "Seconds", contenders | {"With two jobs": lambda: seconds(many, 2)}, options.rounds
        ).values()
    say(f"Two jobs: {times(long, shared)} one job's rate (target: 1.3). One job keeps {cores[many, 1]:.2f} cores busy.")
    say(f"Ten times the videos: {times(long, short)} the time (target: 10), of {spread(long, unit=' s')}.")
    say(f"Peak MB: {peaks[few, 1]:.0f}, and {peaks[many, 1]:.0f} for ten times the videos (target: the same).")


if __name__ == "__main__":
    main()
