"""A network that also sees the frames two before and two after, aligned to its own. Run these from this folder:

yolomg train --recipe lite --set network=own_neighbours:ThreeFrames
yolomg eval --code own_neighbours:ThreeFrames
"""

import torch
from torch import Tensor, nn

import yolomg


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class ThreeFrames(yolomg.Network):
    """This network ignores the motion map, and learns its own from the signed differences between the frames."""

    neighbours = (-2, 2)

    def __init__(self, architecture: yolomg.Architecture) -> None:
        super().__init__(architecture)
        self.fine = nn.Sequential(conv(3 + 3 * len(self.neighbours), 16, 4, 2), conv(16, 32, 4, 2), conv(32, 32))
        self.coarse = nn.Sequential(conv(32, 48, 4, 2), conv(48, 48), conv(48, 48), conv(48, 32), nn.Upsample(None, 2))
        self.head = yolomg.CentreHead(channels=32, stride=4, classes=architecture.classes, grid=8)

    def forward(self, frames: Tensor, maps: Tensor) -> list[Tensor]:
        frame, *others = (frames.float().permute(0, 3, 1, 2) / 64 - 2).split(3, dim=1)
        features = self.fine(torch.cat([frame, *(4 * (other - frame) for other in others)], dim=1))
        return self.head(features + self.coarse(features))


class OneFrame(ThreeFrames):
    """This is the same network without neighbours, to compare with."""

    neighbours = ()
