"""The paper's head, which is YOLOv5's: anchors on several levels, CIoU for boxes, and IoU-aware objectness."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolomg.model.anchors import fit_anchors, match_anchors
from yolomg.model.geometry import cell_grid, complete_iou
from yolomg.model.head import Head
from yolomg.samples.sample import Sample

ANCHORS_PER_LEVEL = 4
BOX_GAIN = 0.05
CLASS_GAIN = 0.5
LEVEL_WEIGHTS = {2: 4.0, 4: 1.0, 8: 0.25, 16: 0.06, 32: 0.015}


def decode_box(raw: Tensor, cell: Tensor, anchor: Tensor, stride: int) -> Tensor:
    """Raw (..., 4) outputs at cell (x, y) to x1, y1, x2, y2 in pixels."""
    unit = raw.sigmoid() * 2
    centre = (cell + unit[..., :2] - 0.5) * stride
    half = unit[..., 2:] ** 2 * anchor / 2
    return torch.cat([centre - half, centre + half], -1)


class AnchorHead(Head):
    """One 1×1 convolution a level. An anchor's outputs are box (4), objectness, then classes."""

    anchors: Tensor

    def __init__(self, channels: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides, self.classes, self.grid = tuple(strides), classes, max(strides)
        sides = 4.0 * torch.tensor(self.strides)
        self.register_buffer("anchors", sides[:, None, None].repeat(1, ANCHORS_PER_LEVEL, 2))
        self.outputs = nn.ModuleList()
        for width, stride in zip(channels, strides, strict=True):
            conv = nn.Conv2d(width, ANCHORS_PER_LEVEL * (5 + classes), 1)
            assert conv.bias is not None
            # Start from "targets are rare", or the first steps are spent unlearning the background.
            conv.bias.data.view(ANCHORS_PER_LEVEL, -1)[:, 4] = math.log((stride / 160) ** 2)
            self.outputs.append(conv)

    @property
    def large_side(self) -> float:
        return float(self.anchors.amax(2).quantile(0.8))

    def fit(self, target_sides: np.ndarray, scale: float) -> None:
        fitted = fit_anchors(target_sides, self.anchors.numel() // 2, scale)
        self.anchors.copy_(torch.from_numpy(fitted).view_as(self.anchors))

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        """One float32 (N, rows, columns, anchors, 5 + classes) tensor a level."""
        with torch.autocast(features[0].device.type, enabled=False):  # 16 bits would tie many confidences.
            return [
                conv(x.float()).permute(0, 2, 3, 1).unflatten(3, (ANCHORS_PER_LEVEL, -1))
                for conv, x in zip(self.outputs, features, strict=True)
            ]

    def assign(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """The batch's boxes, and for each level the (M, 5) box, image, row, column and anchor of its matches."""
        image = np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples])
        targets = {key: np.concatenate([getattr(s, key) for s in samples]) for key in ("boxes", "class_id", "loose")}
        for anchors, stride in zip(self.anchors.numpy(), self.strides, strict=True):
            box, place = match_anchors(targets["boxes"], anchors, stride, len(samples[0].motion))
            targets[f"matches{stride}"] = np.column_stack([box, image[box], place])
        return {key: torch.from_numpy(array) for key, array in targets.items()}

    def loss(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> dict[str, Tensor]:
        box_loss = objectness_loss = class_loss = outputs[0].new_zeros(())
        for raw, anchors, stride in zip(outputs, self.anchors, self.strides, strict=True):
            _, rows, columns, per_cell, _ = raw.shape
            aim = raw.new_zeros(raw.shape[:4].numel())
            if len(matches := targets[f"matches{stride}"]):
                box, image, row, column, anchor = matches.unbind(1)
                flat = ((image * rows + row) * columns + column) * per_cell + anchor
                chosen = raw.flatten(0, 3).index_select(0, flat)
                found = decode_box(chosen[:, :4], torch.stack([column, row], 1), anchors[anchor], stride)
                # Any box fits a loose label perfectly, so that it teaches presence and not size.
                fit = complete_iou(found, targets["boxes"][box]).masked_fill(targets["loose"][box], 1)
                box_loss = box_loss + (1 - fit).mean()
                aim.scatter_reduce_(0, flat, fit.detach(), "amax")
                if self.classes > 1:
                    wanted = targets["class_id"][box, None] == torch.arange(self.classes, device=raw.device)
                    class_loss = class_loss + F.binary_cross_entropy_with_logits(chosen[:, 5:], wanted.float())
            # Scaled by area, so that one cell weighs the same in an image of any size.
            weight = LEVEL_WEIGHTS[stride] * rows * columns * (stride / 640) ** 2
            objectness_loss = objectness_loss + weight * F.binary_cross_entropy_with_logits(raw[..., 4].flatten(), aim)
        terms = {
            "box": BOX_GAIN * box_loss,
            "objectness": objectness_loss,
            "class": CLASS_GAIN * self.classes / 80 * class_loss,
        }
        return {name: term * 3 / len(outputs) for name, term in terms.items()}

    def decode(self, outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """With one class, objectness is the confidence."""
        boxes, scores = [], []
        for raw, anchors, stride in zip(outputs, self.anchors, self.strides, strict=True):
            boxes.append(decode_box(raw[..., :4], cell_grid(raw).unsqueeze(2), anchors, stride).flatten(1, 3))
            objectness = raw[..., 4:5].sigmoid()
            scores.append((objectness if self.classes == 1 else objectness * raw[..., 5:].sigmoid()).flatten(1, 3))
        return torch.cat(boxes, 1), torch.cat(scores, 1)
