"""Draws batches of examples, and changes them so that neither shade nor sharpness can decide a verdict."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.tracking.chips import CHIP_PX, CHIPS, back_and_forth, stacked
from yolomg.training.classifier.examples import Example
from yolomg.training.classifier.network import GREY, PICTURE_SPEED

TRACKED_SHARES = {DRONE: 0.15, BIRD: 0.3, NOTHING: 0.19}
PLANTED_SHARE = 0.36
LEVEL_POWERS = {DRONE: 0, BIRD: 1, NOTHING: 2}
"""Among false tracks, those matter that the first stage believes in."""
GREYED_SHARE = 0.15
"""Of the windows, that are said to come from a grey video whatever their source."""
PALE_BIRD_SHARE = 0.05
"""Half of all else is inverted, since the drones of most footage are white. But by day few birds outshine the sky."""
SHORT_SHARE = 0.2
"""Of the windows, that are cut down to those of a young track."""
ORDERS = torch.tensor(np.array([back_and_forth(count) for count in (CHIPS, 3, 6)]))


def chances(tracked: Sequence[Example], planted: int) -> np.ndarray:
    """Each verdict has its share. A long track counts for less than its length, and so does a faint one of no drone."""
    lengths, verdicts = Counter(one.track for one in tracked), np.array([one.verdict for one in tracked])
    weights = np.array([one.level ** LEVEL_POWERS[one.verdict] / lengths[one.track] ** 0.5 for one in tracked])
    for verdict, share in TRACKED_SHARES.items():
        weights[verdicts == verdict] *= share / weights[verdicts == verdict].sum(initial=1e-9)
    weights = np.r_[weights, np.full(planted, PLANTED_SHARE / max(planted, 1))]
    return weights / weights.sum()


class Batches:
    def __init__(self, tracked: Sequence[Example], planted: Sequence[Example], frozen: float, seed: int) -> None:
        """`frozen` is the share of real birds that are made stiff and called drones."""
        examples = [*tracked, *planted]
        self.chips, self.path = map(torch.from_numpy, stacked([one.window for one in examples]))
        self.verdicts, self.tracked = torch.tensor([one.verdict for one in examples]), len(tracked)
        self.chances, self.frozen = torch.from_numpy(chances(tracked, len(planted))), frozen
        self.rng = torch.Generator().manual_seed(seed)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.rng)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.rng)

    def draw(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Chips, paths and verdicts."""
        rows = torch.multinomial(self.chances, count, replacement=True, generator=self.rng)
        chips, path, verdicts = self.chips[rows].float(), self.path[rows], self.verdicts[rows]
        is_frozen = (verdicts == BIRD) & (rows < self.tracked) & (self.uniform(count) < self.frozen)
        order = torch.where(self.uniform(count, 1) < 0.5, torch.arange(CHIPS), torch.arange(CHIPS).flip(0))
        order = torch.where(is_frozen[:, None], (CHIPS * self.uniform(count, 1)).long(), order)
        chips[:, :CHIPS] = chips[torch.arange(count)[:, None], order]
        verdicts = torch.where(is_frozen, DRONE, verdicts)
        path[self.uniform(count) < GREYED_SHARE, GREY] = 1
        is_daylight_bird = (verdicts == BIRD) & (rows < self.tracked) & (path[:, GREY] == 0)
        is_inverted = self.uniform(count) < torch.where(is_daylight_bird, PALE_BIRD_SHARE, 0.5)
        chips = self.exposed(self.warped(chips, is_frozen), is_inverted)

        cut = (self.uniform(count) < SHORT_SHARE) * (path[:, -1] == 1) * (1 + (self.uniform(count) < 0.5))
        chips[:, :CHIPS], path[cut > 0, -1] = chips[torch.arange(count)[:, None], ORDERS[cut]], 3 * cut[cut > 0] / CHIPS
        path[:, 0] += 0.3 * self.normal(count)
        by_another_camera = (verdicts != NOTHING) & (self.uniform(count) < 0.3)
        path[:, PICTURE_SPEED] = torch.where(by_another_camera, 2.5 * self.uniform(count), path[:, PICTURE_SPEED])
        return chips, path, verdicts

    def warped(self, chips: Tensor, is_frozen: Tensor) -> Tensor:
        """Mirrored, turned and zoomed as a whole. Each chip also jitters, and those of a frozen bird slowly warp."""
        count, planes = chips.shape[:2]
        angle = self.normal(count) * torch.where(self.uniform(count) < 0.2, 1.5, 0.15)
        zoom, mirror = 1.25 ** (2 * self.uniform(count) - 1), torch.where(self.uniform(count) < 0.5, -1, 1)
        linear = torch.stack([mirror * angle.cos(), -angle.sin(), mirror * angle.sin(), angle.cos()], 1) * zoom[:, None]
        time = torch.linspace(-1, 1, planes).view(1, planes, 1, 1)
        slow = self.normal(count, 1, 2, 2) * time * torch.where(is_frozen, 0.1, 0.02).view(-1, 1, 1, 1)
        jitter = self.normal(count, planes, 2, 1) * self.uniform(count, 1, 1, 1) ** 2 + self.normal(count, 1, 2, 1) / 2
        matrices = torch.cat([linear.view(-1, 1, 2, 2) + slow, jitter * 2 / CHIP_PX], 3).flatten(0, 1)
        grid = F.affine_grid(matrices, [count * planes, 1, CHIP_PX, CHIP_PX], align_corners=False)
        moved = F.grid_sample(chips.flatten(0, 1)[:, None], grid, padding_mode="reflection", align_corners=False)
        return moved.view_as(chips)

    def exposed(self, chips: Tensor, is_inverted: Tensor) -> Tensor:
        each = len(chips), 1, 1, 1
        gain = 1.7 ** (2 * self.uniform(*each) - 1.2) * torch.where(is_inverted, -1, 1).view(each)
        coarse = self.normal(len(chips), CHIPS + 1, CHIP_PX // 2, CHIP_PX // 2)
        noise = F.interpolate(coarse, scale_factor=2.0, mode="bilinear") * 3.5 * self.uniform(*each) ** 2
        return chips * gain + noise
