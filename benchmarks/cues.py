"""What each cue costs in time and disk: python benchmarks/cues.py VIDEO"""

import sys
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
from measuring import in_turn, markdown, seconds, spread, times

import yolomg
from yolomg.core.console import say
from yolomg.video.source import play

CUES, FRAMES, ROUNDS = ("difference", "signed", "distances"), 60, 3


def ms_a_frame(cue: str, frames: list) -> float:
    return 1000 * seconds(lambda: sum(1 for _ in yolomg.MotionStream(cue=cue).maps(frames))) / len(frames)


def main(video: str) -> None:
    cv2.setNumThreads(1)
    frames, rows = list(islice(play(Path(video)), FRAMES)), []
    ms = in_turn("CPU ms a frame", {cue: partial(ms_a_frame, cue, frames) for cue in CUES}, ROUNDS)
    with tempfile.TemporaryDirectory() as scratch:
        for cue in CUES:
            [clip] = yolomg.build(video, cache=Path(scratch, "cache"), cue=cue).values()
            sizes = (f"{sum(array.sizes.values()) / len(clip) / 1000:.0f}" for array in (clip.maps, clip.frames))
            rows.append([cue, spread(ms[cue]), times(ms[cue], ms[CUES[0]]), *sizes])
    say(markdown(["Cue", "CPU ms a frame", "Against the default", "kB a map", "kB a frame"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
