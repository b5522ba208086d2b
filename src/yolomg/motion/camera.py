"""Where things that stand still go as the camera moves, from the homographies that the maps were made with."""

import numpy as np

from yolomg.motion.alignment import Alignment, Status


def project(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """(..., 2) points through one (3, 3) homography, or each through its own."""
    mapped = np.einsum("...ij,...j->...i", homography[..., :2], points) + homography[..., 2]
    return mapped[..., :2] / mapped[..., 2:]


def one_frame_on(points: np.ndarray, alignment: Alignment, step: int) -> np.ndarray:
    """From the last frame to this one. Homographies span `step` frames, so the pace is taken to be even."""
    side = int(alignment.status[0] >= Status.FAILED)
    return points + (1 - 2 * side) * (project(points, alignment.homographies[side]) - points) / step


class Cuts:
    """Finds where one shot ends and the next begins, in alignments that come in order.

    A cut fails every alignment that spans it, so a failure that another alignment bridges is only a bad frame.
    Failures in a row count as one cut, or else nothing could be followed over waves or through a fast pan.
    """

    def __init__(self, step: int) -> None:
        self.step = step
        self.bridged = 0
        """How many frames ahead are known to belong to this shot."""
        self.was_broken = False
        self.last_after = Status.ABSENT
        self.open_ends = 0
        """How many frames in a row had no later neighbour. `step` of them end a run of frames."""

    def is_before(self, alignment: Alignment, frames: int = 1) -> bool:
        """Whether there is a new cut between this frame and the one given last, `frames` earlier."""
        before, after = alignment.status
        unspanned = frames > self.step or (before == Status.ABSENT and after < Status.FAILED)
        has_failed = before == Status.FAILED or (unspanned and self.last_after == Status.FAILED)
        is_broken = bool(has_failed and self.bridged < frames)
        is_new = not self.was_broken or self.open_ends >= self.step
        self.bridged = self.step if after < Status.FAILED else self.bridged - frames
        self.open_ends = self.open_ends + frames if after == Status.ABSENT else 0
        self.was_broken, self.last_after = is_broken, after
        return is_broken and is_new
