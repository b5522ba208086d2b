"""Draws what belongs to the camera and not to the scene: text, reticles, thermal grey, edges and compression."""

import math
import string

import cv2
import numpy as np
import simplejpeg

from yolomg.core.arrays import Rgb
from yolomg.samples.draws import index_below, log_uniform, uniform
from yolomg.samples.planting.sprites import MAP_BLUR_PX, Sprite
from yolomg.samples.planting.weather import in_one_shade
from yolomg.samples.sample import Sample

CHARACTERS = 3 * string.digits + string.ascii_letters + "::..-/%+ "
MOST_BLEMISHES, BLEMISH_CONTRAST = 6, 9
"""A crop has up to this many blemishes, whose `blob_contrast` is below this."""
FALSE_COLOUR_SHARE, BLACK_HOT_SHARE = 0.2, 0.12
PALETTES = (cv2.COLORMAP_INFERNO, cv2.COLORMAP_HOT, cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW)


def as_sprite(rng: np.random.Generator, mask: np.ndarray) -> Sprite:
    """Colours a mask light or dark, and sometimes gives it an outline in the opposite shade."""
    level = uniform(rng, 200, 255) if rng.random() < 0.75 else uniform(rng, 0, 50)
    opacity = cv2.dilate(mask, np.ones((3, 3), np.uint8)) if rng.random() < 0.35 else mask
    colour, outline = [level] * 3 if rng.random() < 0.85 else rng.uniform(0, 255, 3).tolist(), 255 - level
    palette = np.array([*([ink - outline, 0, 0, outline] for ink in colour), [0, 0, 0, 1]]) / 255
    return cv2.transform(cv2.merge([mask, mask, mask, opacity]).astype(np.float32), palette)


def text(rng: np.random.Generator) -> Sprite:
    """Draws a line of Latin letters and digits, or of square glyphs made of strokes, as in Chinese."""
    height, count = int(rng.uniform(8, 24)), int(rng.integers(2, 9))
    thickness, mask = 1 + int(height * rng.random() > 11), np.zeros((height + 10, count * (height + 3) + 6), np.uint8)
    if rng.random() < 0.65:
        line = "".join(CHARACTERS[index_below(rng, len(CHARACTERS))] for _ in range(count))
        cv2.putText(
            mask, "0" + line, (2, height + 2), cv2.FONT_HERSHEY_SIMPLEX, height / 25, 255, thickness, cv2.LINE_AA
        )
    else:
        starts = rng.uniform(0, height, (count, 7, 1, 2))
        ends = np.where(rng.random((count, 7, 1, 2)) < 0.45, starts, height - starts)
        lefts = np.arange(count)[:, None, None, None] * [height + 3, 0] + 3
        strokes = (np.concatenate([starts, ends], 2) + lefts).reshape(-1, 2, 2).astype(np.int32)
        cv2.polylines(mask, list(strokes), False, 255, thickness, cv2.LINE_AA)
    left, _, width, _ = cv2.boundingRect(mask)
    return as_sprite(rng, mask[:, : max(left + width + 2, 4)])


def sign(rng: np.random.Generator, choices: str = "++--ox<>^v=|*") -> Sprite:
    """Draws one small character, with an outline or without, as a flight display draws its crosshair."""
    scale, rim, character = uniform(rng, 0.4, 1.1), index_below(rng, 4), choices[index_below(rng, len(choices))]
    ink, font = np.zeros((56, 56), np.uint8), cv2.FONT_HERSHEY_SIMPLEX
    thickness, line_type = 1 + index_below(rng, 2), cv2.LINE_AA if rng.random() < 0.5 else cv2.LINE_8
    cv2.putText(ink, character, (12, 40), font, scale, 255, thickness, line_type)
    opacity = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * rim + 1,) * 2))
    x, y, width, height = cv2.boundingRect(opacity)
    colour = (1, 1, 1) if rng.random() < 0.8 else (rng.random(3) < 0.5).tolist()
    planes = np.dstack([*(ink * share for share in colour), opacity / 255])
    return planes[y - 1 : y + height + 1, x - 1 : x + width + 1].astype(np.float32)


def with_a_shadow(sprite: Sprite, offset: int) -> Sprite:
    """Gives a mark a black shadow, which lies that many pixels below it and to its right."""
    padded = np.pad(sprite, ((0, offset), (0, offset), (0, 0)))
    padded[offset:, offset:, 3] = np.maximum(padded[offset:, offset:, 3], sprite[..., 3])
    return padded


def strut(rng: np.random.Generator, length: float, bearing: float) -> Sprite:
    """Draws a leg or a blade of the aircraft that carries the camera, from the sprite's middle towards `bearing`."""
    mask, middle = np.zeros((2 * int(length) + 30,) * 2, np.uint8), int(length) + 15
    tip = round(middle + length * math.cos(bearing)), round(middle + length * math.sin(bearing))
    cv2.line(mask, (middle, middle), tip, int(uniform(rng, 130, 255)), int(uniform(rng, 5, 24)), cv2.LINE_AA)
    opacity = cv2.GaussianBlur(mask, (0, 0), uniform(rng, 0.8, 3.5)).astype(np.float32) / 255
    return in_one_shade(opacity, uniform(rng, 5, 60) if rng.random() < 0.8 else uniform(rng, 180, 250))


def reticle(rng: np.random.Generator) -> Sprite:
    """Draws a cross, a corner or a line."""
    reach, gap = int(rng.uniform(8, 50)), int(rng.integers(2) * rng.uniform(0, 7))
    mask, directions = np.zeros((2 * reach + 5,) * 2, np.uint8), np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    arms = rng.permutation(directions)[: rng.choice([1, 2, 2, 4])]
    lines = (reach + 2 + arms[:, None] * np.array([[gap], [reach]])).astype(np.int32)
    cv2.polylines(mask, list(lines), False, 255, int(rng.integers(1, 4)))
    return as_sprite(rng, mask)


def blemished(frame: Rgb, rng: np.random.Generator) -> Rgb:
    """Adds faint, still points of either shade, such as faulty pixels, dust and marks on a wall."""
    points, softness = np.zeros(frame.shape[:2], np.float32), log_uniform(rng, 0.5, 1.8)
    mass_per_level = 2 * math.pi * (softness**2 + MAP_BLUR_PX**2)
    for _ in range(1 + index_below(rng, MOST_BLEMISHES)):
        contrast = log_uniform(rng, 1, BLEMISH_CONTRAST) * (-1, 1)[index_below(rng, 2)]
        points.flat[index_below(rng, points.size)] = contrast * mass_per_level
    spots = cv2.GaussianBlur(points, (9, 9), softness * uniform(rng, 1, 1.4), sigmaY=softness)
    return cv2.add(frame, cv2.cvtColor(spots, cv2.COLOR_GRAY2RGB), dtype=cv2.CV_8U)


def grey(frame: Rgb, inverted: bool) -> Rgb:
    """Returns the frame in grey. Inverted, daylight looks like thermal video, with a dark sky over bright trees."""
    levels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    return cv2.cvtColor(cv2.bitwise_not(levels) if inverted else levels, cv2.COLOR_GRAY2RGB)


def in_a_palette(frame: Rgb, rng: np.random.Generator) -> Rgb:
    """Returns a thermal picture as a camera may show it: white-hot, black-hot or in false colours."""
    levels, style = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), rng.random()
    if style < FALSE_COLOUR_SHARE:
        return cv2.cvtColor(cv2.applyColorMap(levels, PALETTES[index_below(rng, len(PALETTES))]), cv2.COLOR_BGR2RGB)
    return grey(frame, inverted=style > 1 - BLACK_HOT_SHARE)


def with_edge(sample: Sample, rng: np.random.Generator) -> Sample:
    """Smears the last rows or columns as padding does, or blacks them out, unless that would cover a target."""
    cut, axis = len(sample.motion) - int(rng.integers(4, 29)), int(rng.random() < 0.7)
    if (sample.boxes[:, 2 + axis] > cut).any():
        return sample
    motion, *pictures = (image if axis else image.swapaxes(0, 1) for image in (sample.motion, *sample.pictures))
    is_smeared = rng.random() < 0.7
    for picture in pictures:
        picture[cut:] = picture[cut] if is_smeared else 0
    motion[cut - 4 :] = 0
    return sample


def recorded(frame: Rgb, rng: np.random.Generator) -> Rgb:
    """Sharpens and compresses a whole frame, so that what was planted has the same artefacts as what was there."""
    if rng.random() < 0.25:
        amount, sigma = uniform(rng, 0.3, 1.5), uniform(rng, 0.8, 1.8)
        kernel = cv2.getGaussianKernel(2 * math.ceil(2 * sigma) + 1, sigma, cv2.CV_32F)
        frame = cv2.addWeighted(frame, 1 + amount, cv2.sepFilter2D(frame, -1, kernel, kernel), -amount, 0)
    if rng.random() < 0.75:
        frame = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(frame, int(uniform(rng, 45, 96)), colorsubsampling="420"))
    return frame
