"""The things in generated footage. Each is a mask, drawn large and shrunk, that fills its own box."""

import cv2
import numpy as np

from yolomg.arrays import Rgb

CANVAS = 120


def shrunk(canvas: np.ndarray, width: float) -> np.ndarray:
    x, y, w, h = cv2.boundingRect(canvas)
    size = (round(width), max(round(width * h / w), 3))
    return cv2.resize(canvas[y : y + h, x : x + w].astype(np.float32) / 255, size, interpolation=cv2.INTER_AREA)


def quadcopter(rng: np.random.Generator, width: float) -> np.ndarray:
    canvas, middle, tilt = np.zeros((CANVAS, CANVAS), np.uint8), CANVAS // 2, rng.uniform(0.45, 0.8)
    for angle in rng.uniform(0.55, 1.0) + np.arange(4) * np.pi / 2:
        tip = (round(middle + 42 * np.cos(angle)), round(middle + 42 * tilt * np.sin(angle)))
        cv2.line(canvas, (middle, middle), tip, 255, 9)
        cv2.ellipse(canvas, tip, (17, round(13 * tilt)), 0, 0, 360, 215, cv2.FILLED)
    cv2.ellipse(canvas, (middle, middle + 2), (19, 14), 0, 0, 360, 255, cv2.FILLED)
    return shrunk(canvas, width)


def bird(width: float, flap: float) -> np.ndarray:
    canvas, lift = np.zeros((CANVAS, CANVAS), np.uint8), round(26 * np.sin(flap))
    wings = np.array([[6, 60 - lift], [34, 50 - lift // 2], [60, 62], [86, 50 - lift // 2], [114, 60 - lift]], np.int32)
    cv2.polylines(canvas, [wings], False, 255, 8)
    cv2.circle(canvas, (60, 63), 8, 255, cv2.FILLED)
    return shrunk(canvas, width)


def car(width: float) -> np.ndarray:
    return np.ones((max(round(width * 0.45), 3), round(width)), np.float32)


def paste(frame: Rgb, mask: np.ndarray, corner: np.ndarray, colour: np.ndarray) -> None:
    """Blend `colour` through the mask, with its top left at a fractional x, y."""
    low = np.maximum(np.floor(corner).astype(int), 0)
    high = np.minimum(np.floor(corner).astype(int) + mask.shape[::-1] + 1, frame.shape[1::-1])
    if (high > low).all():
        alpha = cv2.warpAffine(mask, np.column_stack([np.eye(2), corner - low]), (high - low).tolist())[..., None]
        patch = frame[low[1] : high[1], low[0] : high[0]]
        patch[:] = patch * (1 - alpha) + colour * alpha
