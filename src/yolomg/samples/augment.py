"""Augments crops. One matrix moves the frame, the map and the boxes alike."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from yolomg.cache.reader import Clip
from yolomg.motion.levels import scaled
from yolomg.samples.draws import uniform
from yolomg.samples.sample import Sample, labelled_sample, read_neighbours, read_pair

LUMINANCE = (0.299, 0.587, 0.114)
UNRESAMPLED_SHARE = 0.25
"""This share of the crops is neither turned nor resized, since inference sees no interpolated pixels."""


def random_linear(rng: np.random.Generator, scale: float, rotate: float) -> np.ndarray:
    """Returns a random (2, 2) matrix that turns and resizes, and half of the time also mirrors."""
    mirror, size, angle = (-1.0, 1.0)[rng.integers(2)], 1.0, 0.0
    if rng.random() >= UNRESAMPLED_SHARE:
        size, angle = scale ** uniform(rng, -1, 1), math.radians(uniform(rng, -rotate, rotate))
    cos, sin = size * math.cos(angle), size * math.sin(angle)
    return np.array([[mirror * cos, -sin], [mirror * sin, cos]])


def move_box(box: Sequence[float], matrix: Sequence[Sequence[float]]) -> list[float]:
    """Transforms a box by a (2, 3) matrix. It turns as the ellipse inside it: boxing its corners would inflate it."""
    x1, y1, x2, y2 = box
    x, y = (a * (x1 + x2) / 2 + b * (y1 + y2) / 2 + shift for a, b, shift in matrix)
    across, down = (math.hypot(a * (x2 - x1), b * (y2 - y1)) / 2 for a, b, _ in matrix)
    return [x - across, y - down, x + across, y + down]


def span(centre: float, reach: float, length: int) -> tuple[int, int, int]:
    """Moves a centre along one axis until `reach` fits in the frame. Returns it, and the start and end to read."""
    centre = round(min(max(centre, min(reach, length / 2)), max(length - reach, length / 2)))
    return centre, max(math.floor(centre - reach) - 1, 0), min(math.ceil(centre + reach) + 1, length)


def cut(
    clip: Clip,
    frame: int,
    centre: np.ndarray,
    linear: np.ndarray,
    side: int,
    loose: bool = False,
    flying: bool = False,
    offsets: Sequence[int] = (),
) -> Sample:
    """Returns the crop around `centre`, transformed by `linear`. Only the tiles that it covers are decoded.

    With `flying`, ignored objects keep their boxes too. `offsets` are those of the neighbours to cut as well.
    """
    (a, b), (c, d) = rows = linear.tolist()
    half = side / 2 / abs(a * d - b * c)
    x, left, right = span(float(centre[0]), (abs(d) + abs(b)) * half, clip.width)
    y, top, bottom = span(float(centre[1]), (abs(c) + abs(a)) * half, clip.height)
    of_boxes = [(a, b, side / 2 - a * x - b * y) for a, b in rows]
    # Boxes count from a pixel's corner and OpenCV from its middle, hence the halves.
    of_pixels = np.array([(a, b, a * (left + 0.5) + b * (top + 0.5) + shift - 0.5) for a, b, shift in of_boxes])
    rgb, motion = read_pair(clip, frame, region := (left, top, right, bottom))
    rgb = cv2.warpAffine(rgb, of_pixels, (side, side), borderMode=cv2.BORDER_REPLICATE)
    motion = cv2.warpAffine(motion, of_pixels, (side, side))

    boxes, class_id = clip.labels.of(frame, with_ignored=flying)
    moved = [move_box(box, of_boxes) for box in boxes.tolist()]
    sample = labelled_sample(rgb, motion, moved, class_id.tolist(), [loose] * len(moved))
    return sample._replace(neighbours=read_neighbours(clip, frame, offsets, region, rgb, of_pixels))


def recolour(sample: Sample, rng: np.random.Generator, strength: float) -> Sample:
    """Changes light, colour, sharpness and noise. Contrast pivots on the mean, so that dark crops stay legible."""
    if not strength:
        return sample

    def factor(most: float) -> float:
        return float(most ** (strength * uniform(rng, -1, 1)))

    mean = cv2.mean(sample.frame)[:3]
    saturation, contrast = max(1 + strength * uniform(rng, -1, 0.4), 0), factor(1.6)
    gray, tints = [(1 - saturation) * weight for weight in LUMINANCE], (factor(1.15), factor(1.15), factor(1.15))
    mix = [[tint * (gray[j] + saturation * (i == j)) for j in range(3)] for i, tint in enumerate(tints)]
    if rng.random() < 0.2 * strength:
        rng.shuffle(mix)
    levels = [r * mean[0] + g * mean[1] + b * mean[2] for r, g, b in mix]
    lift = min(factor(1.6), 245 / max(*levels, 1)) - contrast
    matrix = [
        (contrast * r, contrast * g, contrast * b, lift * level) for (r, g, b), level in zip(mix, levels, strict=True)
    ]
    pictures = [cv2.transform(rgb, np.array(matrix)) for rgb in sample.pictures]
    if rng.random() < 0.4 * strength:
        sharp = uniform(rng, -1, 1)
        pictures = [cv2.addWeighted(rgb, 1 + sharp, cv2.GaussianBlur(rgb, (5, 5), 0), -sharp, 0) for rgb in pictures]
    if rng.random() < 0.3 * strength:
        noises = [rng.bit_generator.random_raw(rgb.size // 8).view(np.uint8).reshape(rgb.shape) for rgb in pictures]
        spread = uniform(rng, 0, 0.05)
        pairs = zip(pictures, noises, strict=True)
        pictures = [cv2.addWeighted(rgb, 1, noise, spread, -127.5 * spread) for rgb, noise in pairs]
    return sample.with_pictures(pictures)._replace(motion=scaled(sample.motion, contrast * factor(1.5)))
