"""A site's videos, with flights whose places are known."""

import numpy as np

from yolomg.demo.footage import write_video

FRAMES = 24


def cross_at(frame, lane):
    return np.array([30 + 5 * frame, 30 + 50 * lane])


def smudge_at(frame):
    return np.array([170 - 3 * frame, 130 - frame // 2])


def site_video(path, seed=0, crosses=2, frames=FRAMES):
    """Dark crosses in a blue sky, which the shipped weights follow, and a smudge that is too faint for them."""
    film, (rows, columns) = np.full((frames, 160, 192, 3), (150, 180, 220 + seed), np.uint8), np.indices((160, 192))
    for number, frame in enumerate(film):
        for x, y in (cross_at(number, lane) for lane in range(crosses)):
            frame[y - 1 : y + 2, x - 7 : x + 7] = frame[y - 4 : y + 5, x - 2 : x + 2] = 30
        x, y = smudge_at(number)
        frame -= (9 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 18)).astype(np.uint8)[..., None]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, list(film))
