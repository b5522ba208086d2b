"""Times each contender on whole 1080p frames, on the same ONNX Runtime: python frame_rate.py OUT VIDEO

OUT is the race's folder, which gets frame_rates.json. VIDEO is any 1080p video. It uses the cores that it is given, or
OMP_NUM_THREADS of them. Decoding and NMS are timed for nobody, and the rival gets its input already scaled.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from contenders import OURS, PADDED_1080P, TITLES

from yolomg import MotionStream
from yolomg.core.console import say, table
from yolomg.core.memory import keep_freed_memory
from yolomg.model.onnx_sessions import import_onnxruntime, open_session, thread_count

ROUNDS = 7
FRAMES = 16
LEAST_SECONDS = 0.5


def seconds_each(action: Callable[[], object]) -> float:
    started, count = time.perf_counter(), 0
    while not count or time.perf_counter() - started < LEAST_SECONDS:
        action()
        count += 1
    return (time.perf_counter() - started) / count


def padded(image: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(image, 0, PADDED_1080P[0] - len(image), 0, 0, cv2.BORDER_CONSTANT)[None]


def network(file: Path, frame: np.ndarray, motion: np.ndarray) -> Callable[[], object]:
    session = open_session(file, "cpu")
    if file.stem in OURS:
        inputs = {"frames": padded(frame), "maps": padded(motion)}
    else:
        inputs = {"images": np.ascontiguousarray(padded(frame).transpose(0, 3, 1, 2), np.float32) / 255}
    session.run(None, inputs)
    return lambda: session.run(None, inputs)


def measure(out: Path, video: str) -> dict:
    with av.open(video) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in islice(container.decode(video=0), FRAMES)]
    if frames[0].shape != (1080, 1920, 3):
        sys.exit(f"{video} is not 1080p.")
    stream = MotionStream()
    motion = list(stream.maps(frames))[FRAMES // 2].map
    networks = {name: network(out / "onnx" / f"{name}.onnx", frames[FRAMES // 2], motion) for name in TITLES}
    seconds = {name: [] for name in ["map", *networks]}
    for _ in range(ROUNDS):  # In turn, so that a busy moment falls on all alike.
        seconds["map"].append(seconds_each(lambda: list(stream.maps(frames))) / len(frames))
        for name, action in networks.items():
            seconds[name].append(seconds_each(action))
    milliseconds = {name: sorted(round(1000 * one, 1) for one in some) for name, some in seconds.items()}
    return {"onnxruntime": import_onnxruntime().__version__, "threads": thread_count(), "milliseconds": milliseconds}


def frame_rates(measured: dict) -> dict[str, tuple[float, float]]:
    """Returns each network's median frames a second: alone, and with the making of its map if it needs one."""
    median = {name: statistics.median(some) for name, some in measured["milliseconds"].items()}
    return {name: (1000 / median[name], 1000 / (median[name] + median["map"] * (name in OURS))) for name in TITLES}


if __name__ == "__main__":
    keep_freed_memory()
    cv2.setNumThreads(thread_count())
    measured = measure(Path(sys.argv[1]), sys.argv[2])
    Path(sys.argv[1], "frame_rates.json").write_text(json.dumps(measured, indent=1) + "\n")
    rows = ([TITLES[name], *(f"{rate:.2f}" for rate in rates)] for name, rates in frame_rates(measured).items())
    say(table([f"Frames a second on {measured['threads']} thread(s)", "Network alone", "With the map"], rows))
