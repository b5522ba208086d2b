"""Paints poles, wires and roofs into crops.

A few training scenes show few built things, and in a new scene masts and eaves are the commonest false
alarms. Unlike a drone, each shape is still and is attached to something outside the crop.
"""

import cv2
import numpy as np

from yolomg.samples.sample import Sample


def draw_structure(mask: np.ndarray, rng: np.random.Generator) -> None:
    side = len(mask)

    def line(start: np.ndarray, end: np.ndarray, width: int) -> None:
        cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), 255, width, cv2.LINE_AA)

    tip = rng.uniform(0.1, 0.9, 2) * side
    angle = rng.normal(np.pi / 2, 0.08) if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
    along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    if rng.random() < 0.6:
        line(tip, tip + 2 * side * along, int(rng.choice([1, 1, 2, 2, 3, 5])))
    else:
        left, right = rng.uniform(2, 30, 2)
        eaves = [tip - left * across + rng.uniform(0, 15) * along, tip + right * across + rng.uniform(0, 15) * along]
        outline = np.array([eaves[0], tip, eaves[1], eaves[1] + 2 * side * along, eaves[0] + 2 * side * along])
        cv2.fillPoly(mask, [outline.astype(np.int32)], 255, cv2.LINE_AA)
    for _ in range(rng.integers(4)):  # Lamps, cross-arms and aerials.
        root, reach = tip + rng.exponential(4) * along, rng.normal(0, 6) * across + rng.normal(0, 3) * along
        line(root - reach * rng.integers(2), root + reach, int(rng.integers(1, 4)))


def add_structures(sample: Sample, rng: np.random.Generator) -> Sample:
    """One to three shapes. A shape that would cover part of a target is left out."""
    frame, motion = sample.frame.copy(), sample.motion.copy()
    for _ in range(rng.integers(1, 4)):
        mask = np.zeros_like(motion)
        draw_structure(mask, rng)
        if any(mask[y1 : y2 + 1, x1 : x2 + 1].any() for x1, y1, x2, y2 in sample.boxes.astype(int)):
            continue
        x, y, width, height = cv2.boundingRect(mask)
        near = np.s_[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
        alpha = cv2.GaussianBlur(mask[near], (5, 5), rng.uniform(0.4, 1)) * np.float32(rng.uniform(0.6, 1) / 255)
        colour = rng.uniform(10, 110 if rng.random() < 0.7 else 240) + rng.normal(0, 10, 3)
        paint = cv2.rectangle(np.empty_like(frame[near]), (0, 0), mask.shape, colour.tolist(), cv2.FILLED)
        frame[near] = cv2.blendLinear(paint, frame[near], alpha, 1 - alpha)
        motion[near] = motion[near] * (1 - alpha) + 0.5
    return sample._replace(frame=frame, motion=motion)
