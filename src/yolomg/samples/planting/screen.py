"""What belongs to the camera and not to the scene: text, reticles, thermal grey, edges and compression."""

import string

import cv2
import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.samples.planting.sprites import Sprite
from yolomg.samples.sample import Sample

CHARACTERS = list(3 * string.digits + string.ascii_letters + "::..-/%+ ")


def as_sprite(rng: np.random.Generator, mask: np.ndarray) -> Sprite:
    """Light or dark, and sometimes with an outline in the opposite shade."""
    level = rng.uniform(200, 255) if rng.random() < 0.75 else rng.uniform(0, 50)
    ink = mask.astype(np.float32) / 255
    opacity = cv2.dilate(ink, np.ones((3, 3), np.uint8)) if rng.random() < 0.35 else ink
    colour = np.full(3, level) if rng.random() < 0.85 else rng.uniform(0, 255, 3)
    return np.dstack([ink[..., None] * colour + (opacity - ink)[..., None] * (255 - level), opacity]).astype(np.float32)


def text(rng: np.random.Generator) -> Sprite:
    """A line of Latin letters and digits, or of square glyphs made of strokes, as Chinese is."""
    height, count = int(rng.uniform(8, 24)), int(rng.integers(2, 9))
    thickness, mask = 1 + int(height * rng.random() > 11), np.zeros((height + 10, count * (height + 3) + 6), np.uint8)
    if rng.random() < 0.65:
        line, font = "".join(rng.choice(CHARACTERS, count)), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(mask, "0" + line, (2, height + 2), font, height / 25, 255, thickness, cv2.LINE_AA)
    else:
        starts = rng.uniform(0, height, (count, 7, 1, 2))
        ends = np.where(rng.random((count, 7, 1, 2)) < 0.45, starts, height - starts)
        lefts = np.arange(count)[:, None, None, None] * [height + 3, 0] + 3
        strokes = (np.concatenate([starts, ends], 2) + lefts).reshape(-1, 2, 2).astype(np.int32)
        cv2.polylines(mask, list(strokes), False, 255, thickness, cv2.LINE_AA)
    return as_sprite(rng, mask[:, : max(sum(cv2.boundingRect(mask)[::2]) + 2, 4)])


def reticle(rng: np.random.Generator) -> Sprite:
    """A cross, a corner or a line."""
    reach, gap = int(rng.uniform(8, 50)), int(rng.integers(2) * rng.uniform(0, 7))
    mask, directions = np.zeros((2 * reach + 5,) * 2, np.uint8), np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    arms = rng.permutation(directions)[: rng.choice([1, 2, 2, 4])]
    lines = (reach + 2 + arms[:, None] * np.array([[gap], [reach]])).astype(np.int32)
    cv2.polylines(mask, list(lines), False, 255, int(rng.integers(1, 4)))
    return as_sprite(rng, mask)


def grey(frame: Rgb, inverted: bool) -> Rgb:
    """Inverted, daylight looks much like thermal video: a dark sky over bright trees."""
    levels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return cv2.cvtColor(cv2.bitwise_not(levels) if inverted else levels, cv2.COLOR_GRAY2RGB)


def with_edge(sample: Sample, rng: np.random.Generator) -> Sample:
    """The last rows or columns as padding smears them, or as a black bar. Left out if it would cover a target."""
    cut, axis = len(sample.motion) - int(rng.integers(4, 29)), int(rng.random() < 0.7)
    if (sample.boxes[:, 2 + axis] > cut).any():
        return sample
    frame, motion = (image if axis else image.swapaxes(0, 1) for image in (sample.frame, sample.motion))
    frame[cut:], motion[cut - 4 :] = frame[cut] if rng.random() < 0.7 else 0, 0
    return sample


def recorded(frame: Rgb, rng: np.random.Generator) -> Rgb:
    """Sharpened and compressed as a whole, so that what was planted has the same artefacts as what was there."""
    if rng.random() < 0.25:
        amount = rng.uniform(0.3, 1.5)
        frame = cv2.addWeighted(frame, 1 + amount, cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.8, 1.8)), -amount, 0)
    if rng.random() < 0.75:
        jpeg = cv2.imencode(".jpg", frame[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(45, 96))))[1]
        frame = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    return frame
