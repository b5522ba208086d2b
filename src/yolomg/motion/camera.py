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
