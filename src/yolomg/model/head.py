"""The detection heads, and how their raw outputs become boxes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

ANCHORS_PER_LEVEL = 4


def decode_box(raw: Tensor, cell: Tensor, anchor: Tensor, stride: int) -> Tensor:
    """Raw (..., 4) outputs at cell (x, y) to x1, y1, x2, y2 in pixels."""
    unit = raw.sigmoid() * 2
    centre = (cell + unit[..., :2] - 0.5) * stride
    half = unit[..., 2:] ** 2 * anchor / 2
    return torch.cat([centre - half, centre + half], -1)


class Head(nn.Module):
    """One 1×1 convolution a level. An anchor's outputs are box (4), objectness, then classes."""

    anchors: Tensor

    def __init__(self, channels: Sequence[int], strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides, self.classes = tuple(strides), classes
        sides = 4.0 * torch.tensor(self.strides)
        self.register_buffer("anchors", sides[:, None, None].repeat(1, ANCHORS_PER_LEVEL, 2))
        self.outputs = nn.ModuleList()
        for width, stride in zip(channels, strides, strict=True):
            conv = nn.Conv2d(width, ANCHORS_PER_LEVEL * (5 + classes), 1)
            assert conv.bias is not None
            # Start from "targets are rare", or the first steps are spent unlearning the background.
            conv.bias.data.view(ANCHORS_PER_LEVEL, -1)[:, 4] = math.log((stride / 160) ** 2)
            self.outputs.append(conv)

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        """One float32 (N, rows, columns, anchors, 5 + classes) tensor a level."""
        with torch.autocast(features[0].device.type, enabled=False):  # 16 bits would tie many confidences.
            return [
                conv(x.float()).permute(0, 2, 3, 1).unflatten(3, (ANCHORS_PER_LEVEL, -1))
                for conv, x in zip(self.outputs, features, strict=True)
            ]

    def scores(self, raw: Tensor) -> Tensor:
        """(..., classes) confidences. With one class, objectness is the confidence."""
        objectness = raw[..., 4:5].sigmoid()
        return objectness if self.classes == 1 else objectness * raw[..., 5:].sigmoid()
