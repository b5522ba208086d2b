"""Defines a training sample, and reads its pixels from a cache."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Boxes, Map, Region, Rgb
from yolomg.motion.levels import departure
from yolomg.motion.neighbours import Neighbours


class Sample(NamedTuple):
    """A sample is a square image with its motion map and its targets."""

    frame: Rgb
    """The image is (H, W, 3) uint8 RGB. When finished, it has three more channels for each neighbour of the network."""
    motion: Map
    """While the sample is being made, this holds the map's departure from rest and not its levels."""
    boxes: Boxes
    """The targets have these (N, 4) corners."""
    class_id: np.ndarray
    """The targets have these (N,) classes."""
    loose: np.ndarray
    """This (N,) bool marks the boxes that say only that a target is there, and not how large it is."""
    neighbours: Neighbours = {}  # noqa: RUF012
    """While the sample is being made, its aligned neighbours are kept here."""

    @property
    def pictures(self) -> list[Rgb]:
        return [self.frame, *self.neighbours.values()]

    def with_pictures(self, pictures: Sequence[Rgb]) -> "Sample":
        """Returns the sample with other pictures for its frame and its neighbours, in the order of `pictures`."""
        return self._replace(frame=pictures[0], neighbours=dict(zip(self.neighbours, pictures[1:], strict=True)))


def alike(
    change: Callable[[Rgb, np.random.Generator], Rgb], pictures: list[Rgb], rng: np.random.Generator
) -> list[Rgb]:
    """Makes the same random change to each picture, and draws from `rng` only as much as for one."""
    state, changed = rng.bit_generator.state, []
    for picture in pictures:
        rng.bit_generator.state = state
        changed.append(change(picture, rng))
    return changed


def labelled_sample(
    frame: Rgb, motion: Map, boxes: Iterable[Sequence[float]], class_ids: Iterable[int], loose: Iterable[bool]
) -> Sample:
    """Makes a sample with its boxes clipped. A target keeps its label, however small, unless it is mostly outside."""
    side, rows = len(motion), []
    for (x1, y1, x2, y2), class_id, is_loose in zip(boxes, class_ids, loose, strict=True):
        left, top, right, bottom = max(x1, 0), max(y1, 0), min(x2, side), min(y2, side)
        if right >= left and (right - left) * (bottom - top) >= min((x2 - x1) * (y2 - y1), side**2) / 3:
            rows.append((left, top, right, bottom, class_id, is_loose))
    table = np.array(rows, np.float32).reshape(-1, 6)
    return Sample(frame, motion, table[:, :4].copy(), table[:, 4].astype(int), table[:, 5].astype(bool))


def covered(boxes: Boxes, region: Region) -> np.ndarray:
    """Returns an (H, W) bool mask of the region's pixels that any of the boxes touches."""
    mask = np.zeros((region[3] - region[1], region[2] - region[0]), bool)
    for x1, y1, x2, y2 in (np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]) - region[:2] * 2).clip(0):
        mask[int(y1) : int(y2), int(x1) : int(x2)] = True
    return mask


def hidden_in(clip: Clip, frame: int, region: Region) -> np.ndarray | None:
    """Returns a mask of the region's excused pixels outside any target, or None if the frame excuses nothing."""
    if not len(excused := clip.labels.excused(frame)):
        return None
    return covered(excused, region) & ~covered(clip.labels.of(frame)[0], region)


def read_pair(clip: Clip, frame: int, region: Region) -> tuple[Rgb, np.ndarray]:
    """Reads a region of a frame and of its map. Excused regions are painted out, except where a target lies in one."""
    rgb, motion = clip.frame(frame, region), departure(clip.motion(frame, region), clip.recipe.rest)
    if (hidden := hidden_in(clip, frame, region)) is not None:
        rgb[hidden], motion[hidden] = rgb.mean((0, 1)), 0
    return rgb, motion


def read_neighbours(
    clip: Clip, frame: int, offsets: Sequence[int], region: Region, picture: Rgb, matrix: np.ndarray
) -> Neighbours:
    """Reads a frame's aligned neighbours, transformed as `picture` was and with its excused regions painted out.

    `picture` is what `read_pair` gave for `region`, after the (2, 3) `matrix` was applied to it.
    """
    if not offsets:
        return {}
    neighbours = clip.neighbours(frame, offsets, picture, matrix @ [[1, 0, -region[0]], [0, 1, -region[1]], [0, 0, 1]])
    if (hidden := hidden_in(clip, frame, region)) is not None:
        mask = cv2.warpAffine(255 * hidden.view(np.uint8), matrix, picture.shape[1::-1])
        for neighbour in neighbours.values():
            cv2.copyTo(picture, mask, neighbour)
    return neighbours


def join(samples: Sequence[Sample], across: int) -> Sample:
    """Lays crops side by side in rows of `across`, as one sample.

    Alone, a small crop lies wholly within reach of the convolutions' zero padding, which the middle of a
    frame never does. Joined crops also keep the network from judging a target by its scene.
    """
    side = len(samples[0].motion)
    rows = [samples[start : start + across] for start in range(0, len(samples), across)]
    corners = (side * np.array([i % across, i // across] * 2, np.float32) for i in range(len(samples)))
    return Sample(
        np.vstack([np.hstack([sample.frame for sample in row]) for row in rows]),
        np.vstack([np.hstack([sample.motion for sample in row]) for row in rows]),
        np.concatenate([sample.boxes + corner for sample, corner in zip(samples, corners, strict=True)]),
        np.concatenate([sample.class_id for sample in samples]),
        np.concatenate([sample.loose for sample in samples]),
    )
