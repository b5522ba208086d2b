"""A site's videos, with flights whose places are known."""

import cv2
import numpy as np

from yolomg.demo.footage import write_video

FRAMES = 24


def cross_at(frame, lane):
    return np.array([30 + 5 * frame, 30 + 50 * lane])


def smudge_at(frame):
    return np.array([170 - 3 * frame, 130 - frame // 2])


def quadcopter(frame, x, y, shade):
    """Draws its arms, its body, two rotors and two legs, 14 px wide in all."""
    halves = [((0, 0), (5, -1), 1), ((0, 1), (1, 1), 3), ((3, -3), (7, -3), 1), ((2, 1), (3, 5), 1)]
    for (start, end, width), side in ((half, side) for half in halves for side in (-1, 1)):
        ends = [(round(16 * (x + side * across)), round(16 * (y + down))) for across, down in (start, end)]
        cv2.line(frame, *ends, (shade,) * 3, width, cv2.LINE_AA, 4)
    return frame


def site_video(path, seed=0, crosses=2, frames=FRAMES, smudge=9, **coding):
    """Dark quadcopters in a blue sky, which the shipped weights follow, and a smudge that is too faint for them."""
    film, (rows, columns) = np.full((frames, 160, 192, 3), (150, 180, 220 + seed), np.uint8), np.indices((160, 192))
    for number, frame in enumerate(film):
        for x, y in (cross_at(number, lane) for lane in range(crosses)):
            quadcopter(frame, x - 0.5, y - 1, 30)
        x, y = smudge_at(number)
        frame -= (smudge * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 18)).astype(np.uint8)[..., None]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, list(film), **coding)
