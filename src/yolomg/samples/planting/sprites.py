"""Turns a few solid parts into a small picture with soft edges, and lays such pictures on a frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.samples.draws import Point

Sprite = np.ndarray
"""A sprite is (H, W, 4) float32: colour that is already multiplied by opacity, and then opacity from 0 to 1."""
FRACTION_BITS = 3
MAP_BLUR_PX = 2
"""The default motion maps blur a frame by a Gaussian of this deviation."""


class Part(NamedTuple):
    """A part is the convex hull of some points, grown by a radius: one point makes a ball, two a rod, three a plate."""

    points: np.ndarray | Sequence[np.ndarray | Sequence[float]]
    """The (N, 3) coordinates run forward, right and up."""
    radius: float
    colour: np.ndarray
    opacity: float = 1


def view(yaw: float, elevation: float, roll: float) -> np.ndarray:
    """Returns the (3, 3) rotation from a part's axes to right, down and towards the camera.

    At a positive elevation, the camera is above the part.
    """
    (cy, ce, cr), (sy, se, sr) = np.cos([yaw, elevation, roll]), np.sin([yaw, elevation, roll])
    turned = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    tipped = np.array([[1, 0, 0], [0, se, -ce], [0, ce, se]])
    return np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]]) @ tipped @ turned


def render(parts: Sequence[Part], rotation: np.ndarray, side: float) -> np.ndarray:
    """Renders parts as an (H, W, 4) uint8 picture. It is drawn large, and then shrunk to a longer side of `side`."""
    counts = [len(part.points) for part in parts]
    points = np.concatenate([part.points for part in parts]) @ rotation.T
    radii = np.repeat([part.radius for part in parts], counts)[:, None]
    low, high = (points[:, :2] - radii).min(0), (points[:, :2] + radii).max(0)
    zoom = min(5 * side, max(2 * side, 72)) / (high - low).max()
    canvas = np.zeros((*np.ceil((high - low) * zoom + 1).astype(int)[::-1], 4), np.uint8)
    drawn = ((points[:, :2] - low) * (zoom * 2**FRACTION_BITS)).astype(np.int32)
    starts = np.cumsum([0, *counts])
    # Far parts first. Translucent ones replace what they are drawn over, so they go before all others.
    depths = np.add.reduceat(points[:, 2], starts[:-1]) / counts - [100 * (part.opacity < 1) for part in parts]
    for i in np.argsort(depths).tolist():
        part, outline = parts[i], drawn[starts[i] : starts[i + 1]]
        ink = [*(part.colour * part.opacity).tolist(), 255 * part.opacity]
        if len(outline) > 2:
            outline = cv2.convexHull(outline)
            cv2.fillConvexPoly(canvas, outline, ink, cv2.LINE_8, FRACTION_BITS)
        if part.radius:
            cv2.polylines(canvas, [outline], True, ink, max(round(2 * part.radius * zoom), 1), shift=FRACTION_BITS)
    return fitted(canvas, side)


def fitted(picture: np.ndarray, side: float) -> np.ndarray:
    """Resizes a uint8 picture to that longer side. Its colour must already be multiplied by its opacity."""
    size = [max(round(side * length / max(picture.shape[:2])), 2) for length in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def blurred(sprite: Sprite, softness: float, streak: Point) -> Sprite:
    """Blurs a sprite as a lens and a shutter do, by a Gaussian and along the `streak` it travels. It stays centred."""
    length = math.hypot(*streak)
    reach = math.ceil(2 * softness + length / 2)
    sprite = cv2.copyMakeBorder(sprite, reach, reach, reach, reach, cv2.BORDER_CONSTANT)
    if length > 1:
        middle, taps = math.ceil(length / 2), math.ceil(length) + 1
        kernel = np.zeros((2 * middle + 1,) * 2, np.float32)
        for along in (tap / (taps - 1) - 0.5 for tap in range(taps)):
            kernel[middle + round(along * streak[1]), middle + round(along * streak[0])] += 1 / taps
        sprite = cv2.filter2D(sprite, -1, kernel, borderType=cv2.BORDER_CONSTANT)
    return cv2.GaussianBlur(sprite, (2 * math.ceil(2 * softness) + 1,) * 2, softness)


def peak_contrast(sprite: Sprite, level: float) -> float:
    """Returns the most grey levels by which a sprite changes a background of that level."""
    return cv2.norm(cv2.cvtColor(sprite, cv2.COLOR_RGBA2GRAY), cv2.extractChannel(sprite, 3) * level, cv2.NORM_INF)


def blob_contrast(sprite: Sprite, level: float) -> float:
    """Returns the contrast that is left of a sprite once it is blurred as for a map. A mere point keeps little."""
    return peak_contrast(blurred(sprite, MAP_BLUR_PX, (0, 0)), level)


def faded(sprites: Sequence[Sprite], level: float, strength: float, least_contrast: float) -> list[Sprite]:
    """Scales sprites' contrast against a grey level by `strength`, or by more if that is needed for `least_contrast`.

    Haze draws colours towards the background's, and leaves a thing as solid as it was. More contrast makes thin parts
    more solid, as sharpening does.
    """
    middle = sprites[len(sprites) // 2]
    strength = max(strength, least_contrast / max(peak_contrast(middle, level), 1))
    if strength > 1:
        gain = min(strength, 1 / max(cv2.norm(cv2.extractChannel(middle, 3), cv2.NORM_INF), 1e-3))
        return [sprite * gain for sprite in sprites]
    veil = (1 - strength) * level
    haze = np.array([[strength, 0, 0, veil], [0, strength, 0, veil], [0, 0, strength, veil], [0, 0, 0, 1]])
    return [cv2.transform(sprite, haze) for sprite in sprites]


def paste(frame: Rgb | Gray, sprite: Sprite, corner: Point) -> None:
    """Draws a sprite into the frame in place, with its top left at `corner`, which may lie between pixels."""
    x, y = corner
    left, top = max(math.floor(x), 0), max(math.floor(y), 0)
    right = min(math.floor(x) + sprite.shape[1] + 1, frame.shape[1])
    bottom = min(math.floor(y) + sprite.shape[0] + 1, frame.shape[0])
    if right > left and bottom > top:
        placed = cv2.warpAffine(sprite, np.array([[1, 0, x - left], [0, 1, y - top]]), (right - left, bottom - top))
        patch, clear = frame[top:bottom, left:right], 1 - cv2.extractChannel(placed, 3)
        if frame.ndim == 3:
            clear, colour = cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), cv2.cvtColor(placed, cv2.COLOR_RGBA2RGB)
        else:
            colour = cv2.cvtColor(placed, cv2.COLOR_RGBA2GRAY)
        cv2.convertScaleAbs(cv2.accumulateProduct(clear, patch.astype(np.float32), colour), patch)
