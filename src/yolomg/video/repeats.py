"""Finds frames that only show an earlier picture again, as a frozen link or a raised frame rate leaves them.

Coding makes no copy exact, and a still scene changes no more than a copy does. So a run of frames counts as repeated
only if the picture moved up to it, and then either jumps on or had been moving as a whole.
One copy alone is left as it is, since it blanks no map.
"""

from collections import deque
from typing import Generic, NamedTuple, TypeVar

import cv2
import numpy as np

from yolomg.core.arrays import Gray

CELL_PX = 4
"""Pictures are compared by the means of such squares, in which a tiny target still shows and noise hardly does."""
LEAST_JUMP, JUMP_RATIO, MOST_NOISE = 18, 4, 12
"""Grey levels in the cell that changes most. A jump is also so many times any change within the run."""
FIRST_JUMP = 32
"""Stands in for the motion before a video's first frame."""
MOVING_AS_A_WHOLE, STOP_RATIO = 1.0, 20
"""The mean change of all cells, and the factor by which it falls when the picture freezes."""
SHORT_RUN, LONG_RUN, LONGEST_FREEZE = 8, 60, 150
"""Frames: after one jump, after steady motion, and after steady motion of the whole picture."""
HELD_PIXELS = 50_000_000
"""Frames wait while their run is in doubt, so large ones get shorter runs."""

Item = TypeVar("Item")


class Change(NamedTuple):
    peak: float
    mean: float


NO_CHANGE = Change(0, 0)


def thumbnail(pixels: np.ndarray) -> Gray:
    """Of (H, W) or (H, W, 3) uint8."""
    whole_cells = pixels[: len(pixels) // CELL_PX * CELL_PX, : pixels.shape[1] // CELL_PX * CELL_PX]
    small = cv2.cvtColor(whole_cells, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else whole_cells
    for _ in range(CELL_PX.bit_length() - 1):  # OpenCV halves several times faster than it quarters.
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return small


class RepeatFinder(Generic[Item]):
    """Takes an item for each frame in order, and gives each back with whether that frame is a repeat."""

    def __init__(self, at_start: bool = True) -> None:
        self.original: Gray | None = None
        self.steps = deque([NO_CHANGE, Change(FIRST_JUMP * at_start, 0)], maxlen=2)
        """The two changes that led up to the original."""
        self.moved: Gray | None = None
        """The later of them, cell by cell. What froze moves on from there, unlike a target that comes after another."""
        self.doubtful: list[Item] = []
        self.follows_a_run = False
        self.noise, self.frozen = NO_CHANGE, 0

    def push(self, item: Item, small: Gray) -> list[tuple[Item, bool]]:
        """`small` is the frame's `thumbnail`."""
        if self.original is None or small.shape != self.original.shape:
            run = [] if self.original is None else self.finish()
            self.original = small
            return [*run, (item, False)]
        difference = cv2.absdiff(small, self.original)
        change, jump = Change(int(difference.max()), cv2.mean(difference)[0]), self.steps[-1].peak
        has_room = len(self.doubtful) < self.longest_run(small.size) and self.frozen < LONGEST_FREEZE
        if has_room and jump >= LEAST_JUMP and change.peak <= min(jump / JUMP_RATIO, MOST_NOISE):
            self.doubtful.append(item)
            self.noise = Change(*map(max, self.noise, change))
            if not self.frozen and not self.has_stopped_dead():
                return []
            self.frozen += len(self.doubtful)
            return self.release(True)
        is_run = len(self.doubtful) > 1 and self.jumps_on(difference)
        self.follows_a_run = is_run or self.frozen > 0
        run = self.release(is_run)
        self.original, self.moved, self.noise, self.frozen = small, difference, NO_CHANGE, 0
        self.steps.append(change)
        return [*run, (item, False)]

    def finish(self) -> list[tuple[Item, bool]]:
        """At the end, or before a gap. Frames may follow."""
        run = self.release(self.follows_a_run and len(self.doubtful) > 1)
        self.original, self.moved, self.noise, self.frozen, self.follows_a_run = None, None, NO_CHANGE, 0, False
        self.steps.extend([NO_CHANGE] * 2)
        return run

    def jumps_on(self, difference: Gray) -> bool:
        least = max(JUMP_RATIO * self.noise.peak, LEAST_JUMP)
        in_both = difference if self.moved is None else cv2.min(difference, self.moved)
        return bool(difference.max() >= least and in_both.max() >= 0.75 * least)

    def longest_run(self, cells: int) -> int:
        is_steady = min(step.peak for step in self.steps) >= LEAST_JUMP
        return max(min(LONG_RUN * is_steady, HELD_PIXELS // (cells * CELL_PX**2)), SHORT_RUN)

    def has_stopped_dead(self) -> bool:
        before = min(step.mean for step in self.steps)
        return len(self.doubtful) > 1 and before >= max(MOVING_AS_A_WHOLE, STOP_RATIO * self.noise.mean)

    def release(self, are_repeats: bool) -> list[tuple[Item, bool]]:
        released, self.doubtful = self.doubtful, []
        return [(item, are_repeats) for item in released]
