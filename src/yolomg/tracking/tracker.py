"""What `--link` asks of a tracker, in `predict` and `eval` alike."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Protocol

import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.detections import Detections
from yolomg.motion.alignment import Alignment

TRACKER = "yolomg.tracking.linker:Linker"
"""The `module:class` of the tracker in use."""

SecondLook = Callable[[np.ndarray], Detections]
"""Runs the network around (N, 2) points of the frame with a blank map, and so finds what stands still."""


class Tracker(Protocol):
    """Follows the targets of one video. For each frame, in order, `predict` is called and then `update`.

    Places and homographies are in the pixels of the frame that the network sees, which is after any `--scale`.
    """

    def __init__(self, step: int, threshold: float) -> None:
        """The camera's homographies span `step` frames. The weights' detections are believed from `threshold` up."""

    def predict(self, time: int, camera: Alignment) -> np.ndarray:
        """Moves the tracks on, and returns (N, 2) centres at which guided tiles should look, the most urgent first.

        `time` is the frame's number, which jumps where a live source skipped frames.
        """

    def update(self, found: Detections, frame: Rgb, second_look: SecondLook) -> Detections:
        """Takes the frame's detections, however weak, and returns the boxes to report, the most confident first.

        Their `track_id` counts from 1, or is `NO_TRACK`. No track may have two boxes in a frame.
        """


def new_tracker(step: int, threshold: float) -> Tracker:
    tracker_class: type[Tracker] = resolve_name(TRACKER)
    return tracker_class(step, threshold)
