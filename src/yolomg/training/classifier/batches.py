"""Draws batches of examples, and changes them so that neither shade nor sharpness can decide a verdict."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.tracking.chips import CHIP_PX, CHIPS, back_and_forth, stacked
from yolomg.tracking.features import LARGE_PX
from yolomg.training.classifier.examples import Example
from yolomg.training.classifier.network import GREY, PICTURE_SPEED, SPEEDS

TRACKED_SHARES = {DRONE: 0.15, BIRD: 0.2, NOTHING: 0.13}
PLANTED_SHARES = {DRONE: 0.24, BIRD: 0.1, NOTHING: 0.18}
"""These shares of a batch come from real tracks and from planted ones, by what the tracks follow."""
LEVEL_POWERS = {DRONE: 0, BIRD: 1, NOTHING: 2}
"""An example's chance goes by this power of the first stage's confidence, since a faint false track matters little."""
HOVER_SHARE = 0.15
"""This share of the drones is made to hover, or else the network would learn that what stands still is nothing."""
GREYED_SHARE = 0.15
"""This share of the windows is said to come from a grey video, whatever its source."""
SHORT_SHARE = 0.2
"""This share of the windows is cut down to the three or six chips that a young track has."""
ORDERS = np.array([back_and_forth(count) for count in (CHIPS, 3, 6)])


def chances(examples: Sequence[Example], shares: Mapping[int, float]) -> np.ndarray:
    """Returns each example's chance of being drawn. Each verdict has its share, and long tracks are discounted."""
    lengths, verdicts = Counter(one.track for one in examples), np.array([one.verdict for one in examples])
    weights = np.array([one.level ** LEVEL_POWERS[one.verdict] / lengths[one.track] ** 0.5 for one in examples])
    for verdict, share in shares.items():
        weights[verdicts == verdict] *= share / weights[verdicts == verdict].sum(initial=1e-9)
    return weights


class ExampleSampler:
    """Keeps the classifier's examples on the device, and draws and augments batches of them there."""

    def __init__(
        self, tracked: Sequence[Example], planted: Sequence[Example], frozen: float, seed: int, device: torch.device
    ) -> None:
        """`frozen` is the share of small real birds that are made stiff and called drones."""
        examples, on_device = [*tracked, *planted], partial(torch.as_tensor, device=device)
        self.chips, self.path = map(on_device, stacked([one.window for one in examples]))
        self.verdicts, self.tracked = on_device([one.verdict for one in examples]), len(tracked)
        weights = np.r_[chances(tracked, TRACKED_SHARES), chances(planted, PLANTED_SHARES)]
        self.bounds = on_device((weights.cumsum()[:-1] / weights.sum()).astype(np.float32))
        self.orders, self.frozen, self.device = on_device(ORDERS), frozen, device
        self.rng = torch.Generator(device).manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.rng, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.rng, device=self.device)

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the chips, the paths and the verdicts of a batch."""
        rows, each = torch.searchsorted(self.bounds, self.uniform(count)), torch.arange(count, device=self.device)
        chips, path, verdicts = self.chips[rows].float(), self.path[rows], self.verdicts[rows]
        is_small_bird = (verdicts == BIRD) & (path[:, 0] < math.log(LARGE_PX[1] / 16))
        is_frozen = is_small_bird & (rows < self.tracked) & (self.uniform(count) < self.frozen)
        hovers = (verdicts == DRONE) & (self.uniform(count) < HOVER_SHARE)
        order = torch.where(self.uniform(count, 1) < 0.5, self.orders[0], self.orders[0].flip(0))
        order = torch.where((is_frozen | hovers)[:, None], (CHIPS * self.uniform(count, 1)).long(), order)
        chips[:, :CHIPS] = chips[each[:, None], order]
        verdicts = torch.where(is_frozen, DRONE, verdicts)
        chips = self.exposed(self.warped(chips, is_frozen))

        is_shortened = (self.uniform(count) < SHORT_SHARE) & (path[:, -1] == 1)
        cut = torch.where(is_shortened, 1 + (self.uniform(count) < 0.5), 0)  # It is a row of `ORDERS`.
        chips[:, :CHIPS] = chips[each[:, None], self.orders[cut]]
        path[:, -1] = torch.where(cut > 0, 3 * cut / CHIPS, path[:, -1])
        path[:, GREY] = torch.where(self.uniform(count) < GREYED_SHARE, 1, path[:, GREY])
        path[:, 0] += 0.3 * self.normal(count)
        by_another_camera = (verdicts != NOTHING) & (self.uniform(count) < 0.3)
        path[:, PICTURE_SPEED] = torch.where(by_another_camera, 2.5 * self.uniform(count), path[:, PICTURE_SPEED])
        path[:, SPEEDS] = torch.where(hovers[:, None], 0.3 * self.uniform(count, 1) ** 2, path[:, SPEEDS])
        return chips, path, verdicts

    def warped(self, chips: Tensor, is_frozen: Tensor) -> Tensor:
        """Mirrors, turns and zooms each window. Each chip also jitters, and those of a frozen bird slowly warp."""
        count, planes = chips.shape[:2]
        angle = self.normal(count) * torch.where(self.uniform(count) < 0.2, 1.5, 0.15)
        zoom, mirror = 1.25 ** (2 * self.uniform(count) - 1), torch.where(self.uniform(count) < 0.5, -1, 1)
        linear = torch.stack([mirror * angle.cos(), -angle.sin(), mirror * angle.sin(), angle.cos()], 1) * zoom[:, None]
        time = torch.linspace(-1, 1, planes, device=self.device).view(1, planes, 1, 1)
        slow = self.normal(count, 1, 2, 2) * time * torch.where(is_frozen, 0.1, 0.02).view(-1, 1, 1, 1)
        jitter = self.normal(count, planes, 2, 1) * self.uniform(count, 1, 1, 1) ** 2 + self.normal(count, 1, 2, 1) / 2
        matrices = torch.cat([linear.view(-1, 1, 2, 2) + slow, jitter * 2 / CHIP_PX], 3).flatten(0, 1)
        grid = F.affine_grid(matrices, [count * planes, 1, CHIP_PX, CHIP_PX], align_corners=False)
        moved = F.grid_sample(chips.flatten(0, 1)[:, None], grid, padding_mode="reflection", align_corners=False)
        return moved.view_as(chips)

    def exposed(self, chips: Tensor) -> Tensor:
        """Changes the contrast and adds noise. Half are inverted, as most footage has pale drones and dark birds."""
        each = len(chips), 1, 1, 1
        gain = 1.7 ** (2 * self.uniform(*each) - 1.2) * torch.where(self.uniform(*each) < 0.5, -1, 1)
        coarse = self.normal(len(chips), CHIPS + 1, CHIP_PX // 2, CHIP_PX // 2)
        noise = F.interpolate(coarse, scale_factor=2.0, mode="bilinear") * 3.5 * self.uniform(*each) ** 2
        return chips * gain + noise
