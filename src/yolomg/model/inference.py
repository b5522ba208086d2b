"""From a frame and its map to boxes."""

from copy import deepcopy
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from yolomg.arrays import Boxes, Gray, Rgb
from yolomg.boxes import iou
from yolomg.model.blocks import Conv
from yolomg.model.device import mixed_precision
from yolomg.model.head import decode_box
from yolomg.model.network import SIDE_MULTIPLE, Network

MIN_CONFIDENCE = 0.001
NMS_IOU = 0.4
MERGE_IOU = 0.5
MOST_CANDIDATES = 3000
MOST_DETECTIONS = 100


class Detections(NamedTuple):
    """Of one frame, most confident first."""

    xyxy: Boxes
    confidence: np.ndarray
    class_id: np.ndarray


def suppress(found: Detections) -> Detections:
    """Keep the best box of each cluster, moved to the confidence-weighted mean of those that agree with it."""
    xywh = np.column_stack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]])
    kept = cv2.dnn.NMSBoxesBatched(xywh.tolist(), found.confidence.tolist(), found.class_id.tolist(), 0, NMS_IOU)
    best = np.array(kept, int)[:MOST_DETECTIONS]
    agree = (iou(found.xyxy[best], found.xyxy) > MERGE_IOU) & (found.class_id[best, None] == found.class_id)
    weights = agree * found.confidence**2
    return Detections(
        weights @ found.xyxy / weights.sum(1, keepdims=True), found.confidence[best], found.class_id[best]
    )


class FrameDetector:
    """Takes one frame at a time, so that no result can depend on a batch."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = deepcopy(network).eval(), device
        for block in [module for module in self.network.modules() if isinstance(module, Conv)]:
            block.conv = fuse_conv_bn_eval(block.conv, block.norm)
            block.add_module("norm", nn.Identity())
        self.network.place(device)

    @torch.inference_mode()
    def candidates(self, frame: Rgb, motion: Gray) -> Detections:
        below, right = (-side % SIDE_MULTIPLE for side in motion.shape)
        padded = (
            cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REPLICATE),
            cv2.copyMakeBorder(motion, 0, below, 0, right, cv2.BORDER_CONSTANT),
        )
        with mixed_precision(self.device):
            levels = self.network(*(torch.from_numpy(image).to(self.device)[None] for image in padded))
        head, found = self.network.head, []
        for (raw,), anchors, stride in zip(levels, head.anchors, head.strides, strict=True):
            scores = head.scores(raw)
            row, column, anchor, class_id = where = (scores > MIN_CONFIDENCE).nonzero(as_tuple=True)
            xyxy = decode_box(raw[row, column, anchor, :4], torch.stack([column, row], 1), anchors[anchor], stride)
            found.append((xyxy, scores[where], class_id))
        xyxy, confidence, class_id = (torch.cat(column) for column in zip(*found, strict=True))
        top = confidence.topk(min(len(confidence), MOST_CANDIDATES)).indices
        return Detections(*(column[top].cpu().numpy() for column in (xyxy, confidence, class_id)))

    def __call__(self, frame: Rgb, motion: Gray) -> Detections:
        found = self.candidates(frame, motion)
        xyxy = np.clip(found.xyxy, 0, np.array(motion.shape[::-1] * 2, np.float32))
        inside = (xyxy[:, 2:] - xyxy[:, :2] >= 1).all(1)
        return suppress(Detections(xyxy[inside], found.confidence[inside], found.class_id[inside]))
