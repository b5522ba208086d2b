"""Defines the interface of a network, and the two-stream layout that the built-in ones share."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from copy import deepcopy
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from yolomg.core.errors import InputError
from yolomg.model.architecture import Architecture, load_part
from yolomg.model.blocks import Conv
from yolomg.model.card import SIDE_MULTIPLE, Geometry
from yolomg.model.head import Head
from yolomg.model.timm_backbone import Sum, TimmBackbone
from yolomg.motion.recipe import FARTHEST

DIFFERENCE_GAIN = 4
"""This brings the differences between frames to about the range of a compressed map."""
IMAGE_LAYERS = (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d)


def contiguous_input(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor.contiguous() for tensor in inputs)


class Network(nn.Module, ABC):
    """A network turns frames and their maps into raw outputs, which its `head` trains and decodes."""

    head: Head
    """This head trains and decodes the network's outputs."""
    settings: tuple[str, ...] = ()
    """The network heeds these of `inputs`, `backbone`, `fusion`, `small_head` and `flying`. The others are refused."""
    neighbours: tuple[int, ...] = ()
    """The network also sees the frames at these offsets, warped onto its own. They are multiples of the maps' step."""
    reach: int = 288
    """An output sees this many pixels far, rounded up to `SIDE_MULTIPLE`. A large frame's parts overlap by as much."""
    most_pixels: int = 1920 * 1088
    """A frame of more pixels than this is run in parts, to bound the memory."""
    guided_pixels: int = 24 * 64**2
    """In guided mode, the network sees this many pixels of a frame, however much moves there."""
    is_light: bool = False
    """If true, a CPU learns from a crop about as fast as it makes one, so the loader gets half of the cores."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    @abstractmethod
    def forward(self, frames: Tensor, maps: Tensor) -> list[Tensor]:
        """Returns the head's raw outputs for uint8 (N, H, W, 3) frames and (N, H, W) maps.

        If `architecture.rest` has C > 1 levels, the maps are (N, H, W, C). H and W are multiples of `SIDE_MULTIPLE`.
        Each of `neighbours` adds three channels to the frames, after their own.
        """

    @property
    def geometry(self) -> Geometry:
        return Geometry(
            grid=self.head.grid,
            large_side=self.head.large_side,
            reach=self.reach,
            most_pixels=self.most_pixels,
            guided_pixels=self.guided_pixels,
            rest=self.architecture.rest,
            neighbours=self.neighbours,
        )

    def place(self, device: torch.device) -> Self:
        """Moves the network to a device, in channels-last layout.

        Apple's GPUs keep the usual layout, since batch norm and pooling would crash there or give wrong gradients.
        """
        for module in self.modules():
            if device.type == "mps" and isinstance(module, IMAGE_LAYERS):
                module.register_forward_pre_hook(contiguous_input)  # Frames, and so features, arrive channels-last.
            if isinstance(module, nn.Conv2d):
                layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
                module.to(memory_format=layout)  # type: ignore[call-overload]
        return self.to(device)

    def for_inference(self) -> Self:
        """Returns a copy in which the batch norm of each `Conv` block is folded into its convolution."""
        network = deepcopy(self).eval()
        for block in [module for module in network.modules() if isinstance(module, Conv)]:
            block.conv = fuse_conv_bn_eval(block.conv, block.norm)
            block.add_module("norm", nn.Identity())
        return network


@torch.no_grad()
def require_declared_levels(backbone: Any, name: str, channels: int, stride: int) -> None:
    """Checks a backbone's declared channels and strides. A wrong stride would put every box on the wrong grid."""
    side = 2 * SIDE_MULTIPLE
    levels = deepcopy(backbone).eval()(torch.zeros(1, channels, side // stride, side // stride))
    returned = [level.shape[1] for level in levels], [side // level.shape[-1] for level in levels]
    if returned != (list(backbone.channels), list(backbone.strides)):
        raise InputError(
            f"backbone={name} declares channels={list(backbone.channels)} and strides={list(backbone.strides)}, "
            f"but returns channels={returned[0]} and strides={returned[1]}. Strides count in frame pixels, "
            f"and its input already has a stride of {stride}."
        )


def compressed(maps: Tensor, rest: tuple[int, ...]) -> Tensor:
    """Returns maps as (N, C, H, W) logarithms, which keeps both their mean of 0.5 and their peaks near 90 in range."""
    levels, logarithms = maps.float(), []
    # One channel at a time, since ONNX Runtime's arithmetic is 40 times slower where the last axis has a length of 1.
    for channel, level in enumerate(rest):
        plane = levels[..., channel] if len(rest) > 1 else levels
        if level:
            logarithms.append((plane - level).sign() * torch.log1p((plane - level).abs() / 4))
        else:
            logarithms.append(torch.log1p(plane / 4))
    return torch.stack(logarithms, 3).permute(0, 3, 1, 2)


class TwoStreamNetwork(Network):
    """As in the paper (III-B), the frame and its map each pass through a stem, and are fused before the backbone."""

    settings: tuple[str, ...] = ("inputs", "backbone", "fusion")
    rgb_stem: nn.Module
    motion_stem: nn.Module
    neck: nn.Module
    first_level = 0
    """The backbone's levels before this one are not used."""

    @property
    def motion_inputs(self) -> int:
        own = len(self.architecture.rest) if self.architecture.inputs == "rgb+motion" else 3
        return own + 3 * len(self.neighbours)

    def add_fusion_and_backbone(self, rgb_channels: int, motion_channels: int, stride: int, default: str) -> None:
        """Builds the fusion block and the backbone, for stems that give these channels at this stride.

        A timm model brings its own stem. That of the map is added to it and starts at 0, so it changes nothing yet.
        """
        if self.architecture.backbone:
            self.reach = Network.reach
            self.most_pixels, self.guided_pixels = Network.most_pixels, Network.guided_pixels
        if self.architecture.timm_model:
            self.backbone: Any = TimmBackbone(self.architecture.timm_model, stride)
            self.rgb_stem, self.motion_stem = self.backbone.stem, self.backbone.stem.silent_twin(self.motion_inputs)
            self.fusion, self.settings = Sum(), tuple(name for name in self.settings if name != "fusion")
            return
        name = self.architecture.backbone or default
        self.fusion = load_part("fusion", self.architecture.fusion)(rgb_channels, motion_channels, stride)
        self.backbone = load_part("backbone", name)(rgb_channels + motion_channels, stride)
        channels, strides = (list(getattr(self.backbone, key, [])) for key in ("channels", "strides"))
        doubling = all(coarse == 2 * fine for fine, coarse in pairwise(strides))
        if not strides or len(channels) != len(strides) or not doubling or not {*strides} <= {2, 4, 8, 16, 32}:
            raise InputError(
                f"backbone={name} declares channels={channels} and strides={strides}. It needs one of each for every "
                "level, with strides in frame pixels that lie from 2 to 32 and double from level to level."
            )
        if self.architecture.backbone:
            require_declared_levels(self.backbone, name, rgb_channels + motion_channels, stride)
            self.reach = SIDE_MULTIPLE * -(-getattr(self.backbone, "reach", self.reach) // SIDE_MULTIPLE)

    def forward(self, frames: Tensor, maps: Tensor) -> list[Tensor]:
        rgb = frames.float().permute(0, 3, 1, 2).div_(64).sub_(2)  # TensorRT can do nothing with uint8 but cast it.
        rgb, *others = rgb.split(3, 1) if self.neighbours else [rgb]
        second = compressed(maps, self.architecture.rest) if self.architecture.inputs == "rgb+motion" else rgb
        if others:  # How they differ from the frame is motion too.
            second = torch.cat([second, *(DIFFERENCE_GAIN * (other - rgb) for other in others)], 1)
        fused = self.fusion(self.rgb_stem(rgb), self.motion_stem(second))
        return self.head(self.neck(self.backbone(fused)[self.first_level :]))


def build_network(architecture: Architecture, given: Collection[str] = ()) -> Network:
    """Builds a network, importing any code that is named. It must heed the settings that are changed or `given`."""
    network = load_part("network", architecture.network)(architecture)
    if not isinstance(network, Network) or not isinstance(getattr(network, "head", None), Head):
        raise InputError(f"network={architecture.network} must give a yolomg.Network whose `head` is a yolomg.Head.")
    offsets = network.neighbours
    if not isinstance(offsets, tuple | list) or not all(type(n) is int and 0 < abs(n) <= FARTHEST for n in offsets):
        raise InputError(
            f"network={architecture.network} declares neighbours={offsets}. "
            f"They are whole numbers from -{FARTHEST} to {FARTHEST} without 0, as in neighbours = (-2, 2)."
        )
    asked = architecture.model_dump(exclude_defaults=True).keys() | (Architecture.model_fields.keys() & given)
    if idle := sorted(asked - {"classes", "network", "rest", *network.settings}):
        whose = f"network={architecture.network}" + (" with a timm backbone" if architecture.timm_model else "")
        raise InputError(f"`{idle[0]}` would have no effect: it is not among the `settings` of {whose}.")
    return network
