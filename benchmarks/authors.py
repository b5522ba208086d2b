"""The authors' preprocessing and loader, written from a description of their release: the baseline."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np


def blurred(bgr: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.GaussianBlur(bgr, (11, 11), 0), cv2.COLOR_BGR2GRAY)


def aligned(neighbour: np.ndarray, current: np.ndarray) -> np.ndarray:
    """Warps a neighbour onto the current frame, by one full-resolution homography from a 29×21 grid.

    The release resizes both frames to 1920×1080 first and never scales the homography back. That step is
    left out, which makes this baseline faster than theirs, and right at every size.
    """
    height, width = current.shape
    xs, ys = np.arange(1, 30) * width / 30, np.arange(1, 22) * height / 22.5
    points = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2).astype(np.float32)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.003)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        neighbour, current, points, None, winSize=(15, 15), maxLevel=3, criteria=stop
    )
    kept = found.ravel() == 1
    homography, _ = cv2.findHomography(points[kept], moved[kept], cv2.RANSAC, 3.0)
    return cv2.warpPerspective(neighbour, homography, (width, height))


def motion_map(before: np.ndarray, current: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Returns the motion map of three BGR frames. Each frame is blurred again for every map that uses it."""
    before, current, after = map(blurred, (before, current, after))
    earlier, later = (cv2.absdiff(current, aligned(side, current)) for side in (before, after))
    return cv2.addWeighted(earlier, 0.5, later, 0.5, 0)


def decoded(video: Path):
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        yield frame


def preprocess(video: Path, folder: Path, step: int = 2) -> None:
    """Writes a video's frames as JPEG of quality 95, and then decodes it again to write its maps as JPEG."""
    folder.mkdir()
    for number, frame in enumerate(decoded(video)):
        cv2.imwrite(str(folder / f"frame{number:06d}.jpg"), frame)
    window = deque(maxlen=2 * step + 1)
    for number, frame in enumerate(decoded(video)):
        window.append(frame)
        if len(window) == window.maxlen:
            cv2.imwrite(str(folder / f"map{number - step:06d}.jpg"), motion_map(window[0], window[step], window[-1]))


def mosaic(pairs: list[tuple[Path, Path]], size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Returns an augmented frame and map, cut from a mosaic of nine pairs that are each decoded whole."""
    canvases = [np.full((3 * size, 3 * size, 3), level, np.uint8) for level in (114, 0)]
    for place, chosen in enumerate(rng.integers(len(pairs), size=9)):
        for canvas, path in zip(canvases, pairs[chosen], strict=True):
            image = cv2.imread(str(path))
            image = cv2.resize(image, None, fx=(zoom := size / max(image.shape)), fy=zoom)
            (row, column), (height, width) = divmod(place, 3), image.shape[:2]
            canvas[size + (row - 1) * height :, size + (column - 1) * width :][:height, :width] = image
    scale = rng.uniform(0.5, 1.5)
    shift = size * rng.uniform(0.4, 0.6, 2) - scale * size * rng.uniform(1, 2, 2)
    frame, motion = (cv2.warpAffine(c, np.column_stack([scale * np.eye(2), shift]), (size, size)) for c in canvases)
    table = (np.arange(256)[:, None, None] * (1 + rng.uniform(-1, 1, 3) * [0.015, 0.7, 0.4])).clip(0, 255)
    frame = cv2.cvtColor(cv2.LUT(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV), table.astype(np.uint8)), cv2.COLOR_HSV2BGR)
    motion = cv2.convertScaleAbs(motion, alpha=rng.uniform(0.6, 1.4))
    return [cv2.flip(image, 1) for image in (frame, motion)] if rng.random() < 0.5 else [frame, motion]


def mosaics(pairs: list[tuple[Path, Path]], size: int, count: int) -> None:
    for seed in range(count):
        mosaic(pairs, size, np.random.default_rng(seed))
