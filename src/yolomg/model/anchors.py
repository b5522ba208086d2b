"""Fits anchor sizes to a dataset's boxes."""

import numpy as np

MOST_BOXES = 20_000


def fit_anchors(sides: np.ndarray, count: int, scale: float) -> np.ndarray:
    """(count, 2) widths and heights, smallest first: k-means on the logarithms of (N, 2) box sides.

    The boxes are resized by up to `scale` either way, as augmentation will resize them.
    """
    rng = np.random.default_rng(0)
    logs = np.log(np.maximum(rng.choice(sides, MOST_BOXES), 2)) + rng.uniform(-1, 1, (MOST_BOXES, 1)) * np.log(scale)
    centres = np.array([part.mean(0) for part in np.array_split(logs[np.argsort(logs.sum(1))], count)])
    for _ in range(20):
        nearest = ((logs[:, None] - centres) ** 2).sum(2).argmin(1)
        for cluster in np.unique(nearest):
            centres[cluster] = logs[nearest == cluster].mean(0)
    return np.exp(centres[np.argsort(centres.sum(1))]).astype(np.float32)
