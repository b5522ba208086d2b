"""Augmentation. One matrix moves the frame, the map and the boxes alike."""

import math

import cv2
import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Boxes
from yolomg.core.boxes import centres, sides
from yolomg.samples.sample import Sample, labelled_sample, read_pair

UNRESAMPLED_SHARE = 0.25
"""Of crops that keep their pixels as they are, since inference sees no interpolation."""


def random_linear(rng: np.random.Generator, scale: float, rotate: float) -> np.ndarray:
    """(2, 2): a mirror image half of the time, a turn and a change of size."""
    mirror = np.diag([rng.choice([-1.0, 1.0]), 1.0])
    if rng.random() < UNRESAMPLED_SHARE:
        return mirror
    size, angle = scale ** rng.uniform(-1, 1), math.radians(rng.uniform(-rotate, rotate))
    return size * np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) @ mirror


def move_boxes(boxes: Boxes, linear: np.ndarray, shift: np.ndarray) -> Boxes:
    """A box turns as the ellipse inside it: boxing its corners would inflate it."""
    centre, half = centres(boxes) @ linear.T + shift, np.sqrt(sides(boxes) ** 2 @ (linear**2).T) / 2
    return np.hstack([centre - half, centre + half]).astype(np.float32)


def cut(clip: Clip, frame: int, centre: np.ndarray, linear: np.ndarray, side: int, loose: bool = False) -> Sample:
    """The crop around `centre` under `linear`, decoded from just the tiles that it covers."""
    size = np.array([clip.width, clip.height])
    reach = np.abs(np.linalg.inv(linear)).sum(1) * side / 2
    centre = np.clip(centre, np.minimum(reach, size / 2), np.maximum(size - reach, size / 2)).round()
    low, high = np.maximum(np.floor(centre - reach) - 1, 0), np.minimum(np.ceil(centre + reach) + 1, size)
    region = (int(low[0]), int(low[1]), int(high[0]), int(high[1]))
    shift = side / 2 - linear @ centre
    # Boxes count from a pixel's corner and OpenCV from its middle, hence the halves.
    matrix = np.column_stack([linear, linear @ (low + 0.5) + shift - 0.5])
    rgb, motion = read_pair(clip, frame, region)
    rgb = cv2.warpAffine(rgb, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    motion = cv2.warpAffine(motion, matrix, (side, side))

    boxes, class_id = clip.labels.of(frame)
    return labelled_sample(rgb, motion, move_boxes(boxes, linear, shift), class_id, loose)


def recolour(sample: Sample, rng: np.random.Generator, strength: float) -> Sample:
    """Light, colour, sharpness and noise. Contrast changes around the crop's mean, so dark frames stay legible."""
    if not strength:
        return sample

    def factor(most: float) -> float:
        return float(most ** (strength * rng.uniform(-1, 1)))

    rgb, mean = sample.frame, np.array(cv2.mean(sample.frame)[:3])
    gray = np.tile([0.299, 0.587, 0.114], (3, 1))
    saturation, contrast = max(1 + strength * rng.uniform(-1, 0.4), 0), factor(1.6)
    mix = (gray + saturation * (np.eye(3) - gray)) * np.array([[factor(1.15)] for _ in range(3)])
    if rng.random() < 0.2 * strength:
        mix = mix[rng.permutation(3)]
    level = mix @ mean
    brightness = min(factor(1.6), 245 / max(level.max(), 1))
    rgb = cv2.transform(rgb, np.column_stack([contrast * mix, (brightness - contrast) * level]))
    if rng.random() < 0.4 * strength:
        sharpness = rng.uniform(-1, 1)
        rgb = cv2.addWeighted(rgb, 1 + sharpness, cv2.GaussianBlur(rgb, (5, 5), 0), -sharpness, 0)
    if rng.random() < 0.3 * strength:
        noise = rng.integers(0, 256, rgb.shape, np.uint8)
        spread = rng.uniform(0, 0.05)
        rgb = cv2.addWeighted(rgb, 1, noise, spread, -127.5 * spread)
    return sample._replace(frame=rgb, motion=cv2.convertScaleAbs(sample.motion, alpha=contrast * factor(1.5)))
