"""YOLOv5's loss: CIoU for boxes, objectness that aims at the IoU reached, and classes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from yolomg.model.head import Head, decode_box
from yolomg.model.matching import Matches

LOSSES = ("box", "objectness", "class")
BOX_GAIN = 0.05
CLASS_GAIN = 0.5
LEVEL_WEIGHTS = {2: 4.0, 4: 1.0, 8: 0.25, 16: 0.06}
EPSILON = 1e-7


def complete_iou(found: Tensor, true: Tensor) -> Tensor:
    """IoU of (M, 4) pairs, less penalties for distant centres and unlike shapes (Zheng et al., 2020)."""
    found_sides, true_sides = found[:, 2:] - found[:, :2], true[:, 2:] - true[:, :2]
    shared = (torch.minimum(found[:, 2:], true[:, 2:]) - torch.maximum(found[:, :2], true[:, :2])).clamp(0)
    shared_area, found_area, true_area = (s[:, 0] * s[:, 1] for s in (shared, found_sides, true_sides))
    iou = shared_area / (found_area + true_area - shared_area + EPSILON)
    hull = torch.maximum(found[:, 2:], true[:, 2:]) - torch.minimum(found[:, :2], true[:, :2])
    apart = (found[:, :2] + found[:, 2:] - true[:, :2] - true[:, 2:]) / 2
    found_angle, true_angle = (torch.atan(s[:, 0] / (s[:, 1] + EPSILON)) for s in (found_sides, true_sides))
    shape = (2 / math.pi * (found_angle - true_angle)) ** 2
    shape_weight = (shape / (1 - iou + shape + EPSILON)).detach()
    return iou - apart.square().sum(1) / (hull.square().sum(1) + EPSILON) - shape_weight * shape


def detection_loss(outputs: Sequence[Tensor], matches: Sequence[Matches], head: Head, objectness_gain: float) -> Tensor:
    """The three `LOSSES`, each with its gain."""
    box = objectness = classes = outputs[0].new_zeros(())
    for raw, matched, anchors, stride in zip(outputs, matches, head.anchors, head.strides, strict=True):
        _, rows, columns, per_cell, _ = raw.shape
        aim = raw.new_zeros(raw.shape[:4].numel())
        if len(matched.place):
            image, row, column, anchor = matched.place.unbind(1)
            flat = ((image * rows + row) * columns + column) * per_cell + anchor
            chosen = raw.flatten(0, 3).index_select(0, flat)
            found = decode_box(chosen[:, :4], torch.stack([column, row], 1), anchors[anchor], stride)
            fit = complete_iou(found, matched.xyxy)
            box = box + (1 - fit).mean()
            aim.scatter_reduce_(0, flat, fit.detach(), "amax")
            if head.classes > 1:
                wanted = matched.class_id[:, None] == torch.arange(head.classes, device=raw.device)
                classes = classes + F.binary_cross_entropy_with_logits(chosen[:, 5:], wanted.float())
        # Scaled by area, so that one cell weighs the same in an image of any size.
        weight = LEVEL_WEIGHTS[stride] * rows * columns * (stride / 640) ** 2
        objectness = objectness + weight * F.binary_cross_entropy_with_logits(raw[..., 4].flatten(), aim)
    gained = [BOX_GAIN * box, objectness_gain * objectness, CLASS_GAIN * head.classes / 80 * classes]
    return torch.stack(gained) * 3 / len(outputs)
