"""Runs the network on a whole frame, or on tiles of it."""

from copy import deepcopy

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.boxes import centres
from yolomg.core.detections import MIN_CONFIDENCE, Detections, suppress
from yolomg.core.resampling import resized
from yolomg.model.blocks import Conv
from yolomg.model.checkpoint import Checkpoint, network_of
from yolomg.model.device import mixed_precision, pick_device
from yolomg.model.head import decode_box
from yolomg.model.network import SIDE_MULTIPLE, STRIDES, Network

MOST_CANDIDATES = 3000
TILE_GRID = STRIDES[-1]
TILE_RIM = 1 / 6
"""The share of a tile's side, at each inner edge, in which a target may be cut off."""


def for_inference(network: Network) -> Network:
    """A copy with each batch norm folded into its convolution."""
    network = deepcopy(network).eval()
    for block in [module for module in network.modules() if isinstance(module, Conv)]:
        block.conv = fuse_conv_bn_eval(block.conv, block.norm)
        block.add_module("norm", nn.Identity())
    return network


def padded(frame: Rgb, motion: Gray, below: int, right: int) -> tuple[Rgb, Gray]:
    if not below and not right:
        return frame, motion
    return (
        cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REPLICATE),
        cv2.copyMakeBorder(motion, 0, below, 0, right, cv2.BORDER_CONSTANT),
    )


class FrameDetector:
    """Takes one frame at a time, so that no result can depend on a batch.

    With `size`, frames are first resized to that longer side, as for a network trained on mosaics.
    """

    def __init__(self, network: Network, device: torch.device, size: int | None = None) -> None:
        self.network, self.device, self.size = for_inference(network).place(device), device, size
        large = float(network.head.anchors.amax(2).quantile(0.8))
        self.tile_side = int(np.clip(round(1.5 * large / SIDE_MULTIPLE), 2, 8)) * SIDE_MULTIPLE

    @classmethod
    def of(cls, checkpoint: Checkpoint, device: str) -> "FrameDetector":
        return cls(network_of(checkpoint), pick_device(device), checkpoint["config"]["size"])

    @torch.inference_mode()
    def candidates(self, frames: np.ndarray, maps: np.ndarray) -> tuple[Detections, np.ndarray]:
        """Of a stack of images, with the image that each is in."""
        with mixed_precision(self.device):
            levels = self.network(*(torch.tensor(images, device=self.device) for images in (frames, maps)))
        head, found = self.network.head, []
        for raw, anchors, stride in zip(levels, head.anchors, head.strides, strict=True):
            scores = head.scores(raw)
            image, row, column, anchor, class_id = where = (scores > MIN_CONFIDENCE).nonzero(as_tuple=True)
            xyxy = decode_box(
                raw[image, row, column, anchor, :4], torch.stack([column, row], 1), anchors[anchor], stride
            )
            found.append((xyxy, scores[where], class_id, image))
        columns = [torch.cat(column) for column in zip(*found, strict=True)]
        top = columns[1].topk(min(len(columns[1]), MOST_CANDIDATES)).indices
        *detections, images = (column[top].cpu().numpy() for column in columns)
        return Detections(*detections), images

    def zoom(self, width: int, height: int) -> float:
        return self.size / max(width, height) if self.size else 1

    def __call__(self, frame: Rgb, motion: Gray) -> Detections:
        height, width = motion.shape
        zoom = self.zoom(width, height)
        frame, motion = resized(frame, zoom), resized(motion, zoom)
        below, right = (-side % SIDE_MULTIPLE for side in motion.shape)
        found, _ = self.candidates(*(image[None] for image in padded(frame, motion, below, right)))
        return suppress(found.replace(xyxy=found.xyxy / zoom), width, height)

    def tile_corners(self, points: np.ndarray, size: np.ndarray) -> np.ndarray:
        """On the coarsest head's grid: a target's confidence depends on where in a cell it lies."""
        last = np.maximum(np.ceil((size - self.tile_side) / TILE_GRID), 0)
        return TILE_GRID * np.clip(((points - self.tile_side / 2) / TILE_GRID).round(), 0, last).astype(int)

    def in_tiles(self, frame: Rgb, motion: Gray, points: np.ndarray) -> tuple[Detections, Detections]:
        """Candidates in tiles around (N, 2) points: those that are seen whole, and those at a tile's inner edge."""
        side, size = self.tile_side, np.array(motion.shape[::-1])
        corners, tiles = self.tile_corners(points, size), []
        for x, y in corners:
            part = np.s_[y : y + side, x : x + side]
            tiles.append(padded(frame[part], motion[part], *(side - length for length in motion[part].shape)))
        found, tile = self.candidates(*map(np.stack, zip(*tiles, strict=True)))
        corner, centre = corners[tile], centres(found.xyxy)
        clear_before = (corner == 0) | (centre > TILE_RIM * side) | (found.xyxy[:, :2] > 4)
        clear_after = (corner + side >= size) | (centre < (1 - TILE_RIM) * side) | (found.xyxy[:, 2:] < side - 4)
        found, whole = (
            found.replace(xyxy=found.xyxy + np.tile(corner, 2).astype(np.float32)),
            clear_before & clear_after,
        )
        return found.take(whole.all(1)), found.take(~whole.all(1))
