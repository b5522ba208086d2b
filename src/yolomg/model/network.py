"""YOLOMG's network (paper III-B2)."""

from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn
from torch.nn import functional as F

from yolomg.model.blocks import C3, SPPF, Conv
from yolomg.model.fusion import FUSIONS
from yolomg.model.head import Head

WIDTHS = (32, 64, 128, 256)
STRIDES = (2, 4, 8, 16)
SIDE_MULTIPLE = 32


class Architecture(BaseModel):
    """All that is needed to build the network that a state dict belongs to."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    classes: int = 1
    inputs: Literal["rgb+motion", "rgb+rgb"] = "rgb+motion"
    fusion: str = "adaptive"
    small_head: bool = True


def stem(channels: int) -> nn.Sequential:
    return nn.Sequential(Conv(channels, 8, 3), C3(8, 8))


class Backbone(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.entry = C3(16, 16)
        self.stages = nn.ModuleList(
            nn.Sequential(Conv(width // 2, width, 3, 2), C3(width, width, depth))
            for width, depth in zip(WIDTHS, (1, 1, 1, 3), strict=True)
        )
        self.pyramid = SPPF(WIDTHS[-1])

    def forward(self, x: Tensor) -> list[Tensor]:
        """Features at strides 2, 4, 8 and 16."""
        levels = [self.entry(x)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return [*levels[1:-1], self.pyramid(levels[-1])]


class Neck(nn.Module):
    """Top-down, then bottom-up, over levels of the given widths, finest first."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        finer = widths[:-1]
        self.reduce = nn.ModuleList(Conv(2 * w, w) for w in finer)
        self.top_down = nn.ModuleList(C3(2 * w, w, shortcut=False) for w in finer)
        self.shrink = nn.ModuleList(Conv(w, w, 3, 2) for w in finer)
        self.bottom_up = nn.ModuleList(C3(2 * w, 2 * w, shortcut=False) for w in finer)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        x, reduced = levels[-1], {}
        for i in reversed(range(len(self.reduce))):
            reduced[i] = self.reduce[i](x)
            x = self.top_down[i](torch.cat([F.interpolate(reduced[i], scale_factor=2), levels[i]], 1))
        outputs = [x]
        for i in range(len(self.reduce)):
            outputs.append(self.bottom_up[i](torch.cat([self.shrink[i](outputs[-1]), reduced[i]], 1)))
        return outputs


class Network(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.first_level = 0 if architecture.small_head else 1
        widths, strides = WIDTHS[self.first_level :], STRIDES[self.first_level :]
        self.rgb_stem = stem(3)
        self.motion_stem = stem(1 if architecture.inputs == "rgb+motion" else 3)
        self.fusion = FUSIONS[architecture.fusion](16)
        self.backbone = Backbone()
        self.neck = Neck(widths)
        self.head = Head(widths, strides, architecture.classes)

    def place(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, frames: Tensor, maps: Tensor) -> list[Tensor]:
        """uint8 (N, H, W, 3) frames and (N, H, W) maps to the heads' raw outputs.

        H and W are multiples of `SIDE_MULTIPLE`.
        """
        rgb = frames.permute(0, 3, 1, 2).float() / 64 - 2
        if self.architecture.inputs == "rgb+motion":
            # Maps average 0.5 and peak near 90: the logarithm keeps faint and strong targets in range.
            second = torch.log1p(maps.float() / 4).unsqueeze(3).permute(0, 3, 1, 2)
        else:
            second = rgb
        fused = self.fusion(self.rgb_stem(rgb), self.motion_stem(second))
        return self.head(self.neck(self.backbone(fused)[self.first_level :]))
