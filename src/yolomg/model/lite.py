"""Defines a light network for the same method. Nothing in it runs finer than stride 4, where a CPU waits on memory."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from yolomg.model.architecture import Architecture
from yolomg.model.blocks import ReluConv, enlarged
from yolomg.model.centre_head import CentreHead
from yolomg.model.network import TwoStreamNetwork

STRIDE = 4
RGB_CHANNELS, MOTION_CHANNELS = 24, 8


class Residual(ReluConv):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class LiteBackbone(nn.Module):
    """This backbone is deepest at coarse strides, where depth is nearly free and context tells a road from a sky."""

    channels = (32, 48, 64, 96)
    strides = (4, 8, 16, 32)

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        patch = STRIDE // stride
        self.stages = nn.ModuleList([ReluConv(channels, self.channels[0], max(patch, 3), patch)])
        for (fine, coarse), depth in zip(pairwise(self.channels), (1, 2, 1), strict=True):
            self.stages.append(nn.Sequential(ReluConv(fine, coarse, 3, 2), *(Residual(coarse) for _ in range(depth))))

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := stage(x) for stage in self.stages]


class TopDown(nn.Module):
    """Adds each level into the next finer one, and gives the finest, which is too large to mix by more than 1×1."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(ReluConv(coarse, fine) for fine, coarse in pairwise(widths))
        self.mix = nn.ModuleList(ReluConv(fine, fine, 3 if i else 1) for i, fine in enumerate(widths[:-1]))

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        x = levels[-1]
        for i in reversed(range(len(self.mix))):
            x = self.mix[i](levels[i] + enlarged(self.reduce[i](x), 2))
        return x


class LiteNetwork(TwoStreamNetwork):
    """This is the network `lite`. Any `neighbours` that a subclass declares join the map's stream, as differences."""

    settings = (*TwoStreamNetwork.settings, "flying")
    is_light = True
    reach = 224
    most_pixels = 2560 * 1600
    guided_pixels = 512**2

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.rgb_stem = ReluConv(3, RGB_CHANNELS, STRIDE, STRIDE)
        self.motion_stem = ReluConv(self.motion_inputs, MOTION_CHANNELS, STRIDE, STRIDE)
        self.add_fusion_and_backbone(RGB_CHANNELS, MOTION_CHANNELS, STRIDE, "lite")
        widths, strides = self.backbone.channels, self.backbone.strides
        self.neck = TopDown(widths)
        self.head = CentreHead(widths[0], strides[0], architecture.classes, strides[-1], architecture.flying)
