"""Makes the paper's samples: whole frames in a mosaic of nine, with YOLOv5's scale, shift, flip and HSV changes."""

from collections.abc import Sequence

import cv2
import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Boxes, Region
from yolomg.core.resampling import resized, stretch_of, stretched
from yolomg.motion.levels import at_rest, departure, scaled
from yolomg.samples.sample import Sample, labelled_sample, read_neighbours, read_pair
from yolomg.samples.sampler import Sampler
from yolomg.samples.visibility import blanked

GREY = 114
SHIFT = 0.1
ALIGNMENT = 4
"""One pixel of the coarsest map spans this many source pixels, so regions begin on multiples of it."""
HSV_GAINS = np.array([0.015, 0.7, 0.4])
PLACES = ((0, 0), (-1, 0), (1, 0), (0, -1), (-1, -1), (1, -1), (0, 1), (-1, 1), (1, 1))
"""Each frame of a mosaic has a column and a row. The middle of each row is listed before its sides."""


def arrange(sizes: np.ndarray) -> np.ndarray:
    """Returns (N, 2) corners that lay frames of these sizes edge to edge around the first, without overlap."""
    corners, middle_height = np.zeros_like(sizes), sizes[:3, 1].max()
    for i, (column, row) in enumerate(PLACES[: len(sizes)]):
        corners[i, 0] = {-1: -sizes[i, 0], 0: 0, 1: sizes[i - i % 3, 0]}[column]
        corners[i, 1] = {-1: -sizes[i, 1], 0: 0, 1: middle_height}[row]
    return corners


def read_resized(clip: Clip, frame: int, region: Region, zoom: float, offsets: Sequence[int] = ()) -> list[np.ndarray]:
    """Reads a frame's region, its map and any neighbours at `zoom`. The region begins on multiples of `ALIGNMENT`.

    Where it can, it does not first make pixels that resizing would merge again.
    """
    if len(clip.labels.excused(frame)) or clip.aspect != 1 or offsets:
        rgb, motion = read_pair(clip, frame, region)
        neighbours = read_neighbours(clip, frame, offsets, region, rgb, np.eye(2, 3))
        images = rgb, motion, *(neighbours.get(offset, rgb) for offset in offsets)
        return [resized(stretched(image, clip.aspect), zoom) for image in images]
    x1, y1, x2, y2 = region
    if zoom <= 0.5:
        rgb = resized(clip.frames_of(frame).read(frame, (x1 // 2, y1 // 2, x2 // 2, y2 // 2), halve=True), 2 * zoom)
    else:
        rgb = resized(clip.frame(frame, region), zoom)
    maps = clip.maps_of(frame)
    scale = maps.tiling.scale
    motion = resized(maps.read(frame, (x1 // scale, y1 // scale, -(-x2 // scale), -(-y2 // scale))), scale * zoom)
    return [rgb, departure(motion[: len(rgb), : rgb.shape[1]], clip.recipe.rest)]


def paste(canvas: Sample, clip: Clip, frame: int, zoom: float, corner: np.ndarray) -> Boxes:
    """Draws a frame on the canvas at `corner`, decoding only the part that shows. Returns where its boxes land."""
    side, zooms = len(canvas.motion), zoom * np.array(stretch_of(clip.aspect))
    low = np.maximum(np.floor(-corner / zooms / ALIGNMENT), 0).astype(int) * ALIGNMENT
    high = np.minimum(np.ceil((side + 2 - corner) / zooms), (clip.width, clip.height)).astype(int)
    start = (corner + zooms * low).round().astype(int)
    if ((high - low) * zooms >= 2).all() and (start < side).all():
        (x, y), (left, top) = np.maximum(start, 0), np.maximum(-start, 0)
        parts = read_resized(clip, frame, (*low.tolist(), *high.tolist()), zoom, list(canvas.neighbours))
        for image, part in zip((canvas.frame, canvas.motion, *canvas.neighbours.values()), parts, strict=True):
            part = part[top : top + side - y, left : left + side - x]
            image[y : y + part.shape[0], x : x + part.shape[1]] = part
    return (clip.labels.of(frame)[0] * np.tile(zooms, 2) + np.tile(start - zooms * low, 2)).astype(np.float32)


def change_hsv(sample: Sample, rng: np.random.Generator, strength: float) -> Sample:
    if not strength:
        return sample
    gains = np.maximum(1 + strength * rng.uniform(-1, 1, 4) * [*HSV_GAINS, HSV_GAINS[2]], 0.2)
    # Rounded down, as YOLOv5's tables are. A hue past the end of the circle wraps on the way back to RGB.
    scaling = np.column_stack([np.diag(gains[:3]), np.full(3, -0.49)])
    for rgb in sample.pictures:
        cv2.cvtColor(cv2.transform(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), scaling), cv2.COLOR_HSV2RGB, dst=rgb)
    return sample._replace(motion=scaled(sample.motion, gains[3]))


class MosaicSampler(Sampler):
    """Resizes a whole frame, surrounds it with eight others if `mosaic` is set, and cuts out a square."""

    def draw(self, index: int, blank: bool, rng: np.random.Generator) -> Sample:
        config, side = self.config, self.side
        others = rng.integers(len(self), size=len(PLACES) - 1 if config.mosaic else 0)
        if len(self.sources) > 1:  # The epoch's order holds each source in its share.
            others = self.shuffled[1][others]
        indices = [index, *others]
        members = [self.frame(i) for i in indices]
        sizes = np.array([np.multiply((one.width, one.height), stretch_of(one.aspect)) for one, _ in members], float)
        zooms = side / sizes.max(1) * rng.uniform(2 - config.scale, config.scale)
        sizes *= zooms[:, None]
        middle = sizes[0] * (rng.random(2) if config.mosaic else 0.5) + side * rng.uniform(-SHIFT, SHIFT, 2)
        corners = arrange(sizes) - middle + side / 2

        still = departure(at_rest(side, side, self.rest), self.rest)
        canvas = Sample(np.full((side, side, 3), GREY, np.uint8), still, *np.empty((3, 0)))
        canvas = canvas._replace(neighbours={offset: canvas.frame.copy() for offset in self.offsets})
        placed = zip(members, zooms, corners, strict=True)
        boxes = np.concatenate([paste(canvas, clip, frame, zoom, corner) for (clip, frame), zoom, corner in placed])
        class_ids = [member.labels.of(number)[1] for member, number in members]
        loose = np.repeat([self.source(i).loose for i in indices], [len(some) for some in class_ids])
        if rng.random() < 0.5:
            for image in (*canvas.pictures, canvas.motion):
                cv2.flip(image, 1, dst=image)
            boxes[:, [0, 2]] = side - boxes[:, [2, 0]]
        sample = labelled_sample(canvas.frame, canvas.motion, boxes.tolist(), np.concatenate(class_ids), loose)
        sample = sample._replace(neighbours=canvas.neighbours)
        if blank and self.may_blank(sample):
            sample = blanked(sample)
        return change_hsv(sample, rng, config.colour)
