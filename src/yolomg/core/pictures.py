"""Draws the pictures that the commands save."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from yolomg.core.arrays import Boxes, Gray, Rgb

Colour = tuple[int, int, int]
LABEL: Colour = (60, 230, 90)
DETECTION: Colour = (255, 70, 70)
FILLED: Colour = (255, 200, 40)
"""A box that the tracker filled in is drawn in this colour."""
BIRD: Colour = (70, 170, 255)
BRIGHTEST_LEVEL = 64


def brightened(levels: np.ndarray) -> Gray:
    """Puts a motion map's levels on a square-root scale, which makes faint motion visible."""
    return (np.sqrt(np.minimum(levels / BRIGHTEST_LEVEL, 1)) * 255).astype(np.uint8)


def heat(motion: Gray) -> Rgb:
    """Draws a motion map as a heat map."""
    colours = cv2.applyColorMap(brightened(np.arange(256)), cv2.COLORMAP_INFERNO)[..., ::-1]
    return cv2.applyColorMap(motion, colours.reshape(256, 1, 3).copy())


def magnified(image: Rgb, width: int) -> Rgb:
    """Resizes an image to this width, with smoothing only if it shrinks."""
    method = cv2.INTER_NEAREST if width >= image.shape[1] else cv2.INTER_AREA
    return cv2.resize(image, (width, max(round(len(image) * width / image.shape[1]), 1)), interpolation=method)


def write(image: Rgb, text: str, at: tuple[int, int] = (0, 0), colour: Colour = (255, 255, 255)) -> Rgb:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.42, 1)
    cv2.rectangle(image, at, (at[0] + width + 5, at[1] + height + 6), (0, 0, 0), cv2.FILLED)
    cv2.putText(image, text, (at[0] + 3, at[1] + height + 2), cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA)
    return image


def outline(image: Rgb, boxes: Boxes, colour: Colour, notes: Sequence[str] = (), thickness: int = 1) -> Rgb:
    """Draws the boxes on the image. The lines lie just outside each box, to leave a tiny target uncovered."""
    for count, (x1, y1, x2, y2) in enumerate(boxes.round().astype(int).tolist()):
        cv2.rectangle(image, (x1 - 1, y1 - 1), (x2, y2), colour, thickness)
        if notes and notes[count]:
            write(image, notes[count], (x1, y2 + 2), colour)
    return image


def sheet(panels: Sequence[Rgb], columns: int, gap: int = 4) -> Rgb:
    """Lays the panels out in a grid, whose cells are as large as the largest panel."""
    height, width = (max(panel.shape[axis] for panel in panels) + gap for axis in (0, 1))
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    page = np.full((rows * height + gap, columns * width + gap, 3), 32, np.uint8)
    for count, panel in enumerate(panels):
        top, left = gap + count // columns * height, gap + count % columns * width
        page[top : top + panel.shape[0], left : left + panel.shape[1]] = panel
    return page


def stacked(parts: Sequence[Rgb]) -> Rgb:
    width = max(part.shape[1] for part in parts)
    return np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1]), (0, 0)), constant_values=32) for part in parts])


def beside(parts: Sequence[Rgb]) -> Rgb:
    return stacked([part.swapaxes(0, 1) for part in parts]).swapaxes(0, 1)


def save(image: Rgb, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = "JPEG" if path.suffix.lower() in (".jpg", ".jpeg") else "PNG"
    Image.fromarray(image).save(path, kind, quality=92, subsampling=0)  # Thin lines would lose their colour.
