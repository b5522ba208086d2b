"""Paints poles, wires and roofs into crops.

A few training scenes show few built things, and in a new scene masts and eaves are the commonest false
alarms. Unlike a drone, each shape is still and is attached to something outside the crop.
"""

import math

import cv2
import numpy as np

from yolomg.samples.draws import index_below, normal, uniform
from yolomg.samples.sample import Sample

POLE_WIDTHS = (1, 1, 2, 2, 3, 5)


def draw_structure(mask: np.ndarray, rng: np.random.Generator) -> None:
    side = len(mask)
    x, y = uniform(rng, 0.1, 0.9) * side, uniform(rng, 0.1, 0.9) * side
    angle = math.pi / 2 + normal(rng, 0.08) if rng.random() < 0.6 else uniform(rng, 0, 2 * math.pi)
    cos, sin = math.cos(angle), math.sin(angle)

    def at(along: float, across: float = 0) -> tuple[int, int]:
        """Returns the pixel that lies this far along and across from the structure's tip."""
        return int(x + along * cos - across * sin), int(y + along * sin + across * cos)

    if rng.random() < 0.6:
        cv2.line(mask, at(0), at(2 * side), 255, POLE_WIDTHS[index_below(rng, len(POLE_WIDTHS))], cv2.LINE_AA)
    else:
        left, right = -uniform(rng, 2, 30), uniform(rng, 2, 30)
        eaves = at(uniform(rng, 0, 15), left), at(0), at(uniform(rng, 0, 15), right)
        cv2.fillPoly(mask, [np.array([*eaves, at(2 * side, right), at(2 * side, left)], np.int32)], 255, cv2.LINE_AA)
    for _ in range(index_below(rng, 4)):  # Lamps, cross-arms and aerials.
        root, along, across, back = rng.exponential(4), normal(rng, 3), normal(rng, 6), index_below(rng, 2)
        ends = at(root - back * along, -back * across), at(root + along, across)
        cv2.line(mask, *ends, 255, 1 + index_below(rng, 3), cv2.LINE_AA)


def add_structures(sample: Sample, rng: np.random.Generator) -> Sample:
    """Paints one to three poles or roofs into a sample. One that would cover part of a target is left out."""
    pictures, motion = [picture.copy() for picture in sample.pictures], sample.motion.copy()
    channels = motion[0, 0].size
    for _ in range(1 + index_below(rng, 3)):
        mask = np.zeros(motion.shape[:2], np.uint8)
        draw_structure(mask, rng)
        if any(mask[y1 : y2 + 1, x1 : x2 + 1].any() for x1, y1, x2, y2 in sample.boxes.astype(int).tolist()):
            continue
        x, y, width, height = cv2.boundingRect(mask)
        near = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
        cover, opacity = cv2.GaussianBlur(mask[near], (5, 5), uniform(rng, 0.4, 1)), uniform(rng, 0.6, 1) / 255
        level = uniform(rng, 10, 110 if rng.random() < 0.7 else 240)
        colour = [[max(level + normal(rng, 10), 0) * opacity] for _ in range(3)]
        clear = cv2.convertScaleAbs(cover, alpha=-255 * opacity, beta=255)
        through, paint = cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), cv2.transform(cover, np.array(colour))
        for picture in pictures:
            picture[near] = cv2.add(cv2.multiply(picture[near], through, scale=1 / 255), paint)
        motion[near] = cv2.multiply(motion[near], cv2.merge([clear.astype(motion.dtype)] * channels), scale=1 / 255)
    return sample.with_pictures(pictures)._replace(motion=motion)
