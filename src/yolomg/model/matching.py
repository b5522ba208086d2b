"""Which outputs answer for which target. Done in the loader, so that the training step never waits on the host."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolomg.core.arrays import Boxes
from yolomg.core.boxes import centres, sides

SIDE_RATIO = 4


class Matches(NamedTuple):
    """Of one level."""

    place: Tensor
    """(M, 4): image, row, column, anchor."""
    xyxy: Tensor
    class_id: Tensor


def match_anchors(
    boxes: Sequence[Boxes], class_ids: Sequence[np.ndarray], anchors: np.ndarray, stride: int, side: int
) -> Matches:
    """A target goes to each anchor within `SIDE_RATIO` of its sides, in its own cell and the two nearest.

    One too small for every anchor goes to the nearest on the fine levels, so that it is never background.
    """
    image = np.repeat(np.arange(len(boxes)), [len(some) for some in boxes])
    xyxy, class_id = np.concatenate(boxes), np.concatenate(class_ids)
    misfit = np.abs(np.log(np.maximum(sides(xyxy), 1e-3)[:, None] / anchors)).max(2)
    too_small = (
        (misfit == misfit.min(1, keepdims=True)) & (sides(xyxy) < anchors.min(0)).any(1)[:, None] & (stride <= 4)
    )
    target, anchor = np.nonzero((misfit < np.log(SIDE_RATIO)) | too_small)
    position = centres(xyxy[target]) / stride
    own = np.floor(position).astype(int)
    towards = np.where(position - own < 0.5, -1, 1)
    cell = np.concatenate([own, own + towards * [1, 0], own + towards * [0, 1]])
    inside = ((cell >= 0) & (cell < side // stride)).all(1)
    target, anchor, cell = np.tile(target, 3)[inside], np.tile(anchor, 3)[inside], cell[inside]
    place = np.column_stack([image[target], cell[:, 1], cell[:, 0], anchor])
    return Matches(torch.from_numpy(place), torch.from_numpy(xyxy[target]), torch.from_numpy(class_id[target]))
