"""Implements an anchor-free head on one level, with a heat map of targets' centres and a box at every cell."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolomg.core.boxes import centres, sides
from yolomg.model.geometry import cell_grid, complete_iou
from yolomg.model.head import Head, padded, with_classes
from yolomg.samples.sample import Sample

SPREAD = 0.17
"""A target's Gaussian in the heat map has a standard deviation of this share of its box's side."""
LEAST_SPREAD_PX = 2.2
BOX_HEAT = 0.2
"""Cells that are at least this hot learn the box, since any of them may turn out to be the peak."""
CELLS_PER_BOX_ROW, LEAST_BOX_ROWS = 8, 256
"""These size the padded table of an image's hot cells. It holds an eighth of all, where about a fiftieth are usual."""
TYPICAL_SIDE_PX = 16
FOCAL_ODDS = 3
"""The focal loss leaves odds near their cube root. Undoing that makes a threshold mean what it does for other heads."""
BOX_GAIN = 1.0
HEAT_GAIN = 1 / 128
"""This scales the heat loss so that the default of the setting `objectness` suits this head too."""


class CentreHead(Head):
    """A cell's outputs are the centre's offset (2), the logarithm of the sides (2), then a heat for each class.

    With `flying`, a last heat peaks at every box of a sample, those of class `IGNORED` too.
    """

    large: Tensor
    refitted = ("large",)

    def __init__(self, channels: int, stride: int, classes: int, grid: int, flying: bool = False) -> None:
        """The features have these `channels` and this `stride`, and `grid` is the network's coarsest stride."""
        super().__init__()
        self.stride, self.heats, self.grid, self.flying = stride, classes + flying, grid, flying
        self.register_buffer("large", torch.tensor(64.0))
        self.output = nn.Linear(channels, 4 + self.heats)
        self.output.weight.data *= 0.1
        self.output.bias.data[:4] = 0
        self.output.bias.data[4:] = -4  # Targets are rare.

    @property
    def large_side(self) -> float:
        return float(self.large)

    def fit(self, target_sides: np.ndarray, scale: float) -> None:
        self.large.fill_(float(np.percentile(target_sides.max(1), 90)) * scale)

    def inherited(self, earlier: dict[str, Tensor], class_ids: Sequence[int | None]) -> dict[str, Tensor] | None:
        state = dict(earlier)
        for name in ("output.weight", "output.bias"):
            if name not in earlier or earlier[name].shape[1:] != (own := self.state_dict()[name]).shape[1:]:
                return None
            last_heat = len(earlier[name]) - 5
            state[name] = with_classes(own, earlier[name], 4, [*class_ids, last_heat] if self.flying else class_ids)
        return state

    def forward(self, features: Tensor) -> list[Tensor]:
        """Returns one float32 (N, rows, columns, 4 + heats) tensor."""
        if torch.compiler.is_exporting():  # ONNX Runtime is slow along a short last axis, so it gets whole planes.
            return [F.conv2d(features, self.output.weight[..., None, None], self.output.bias).permute(0, 2, 3, 1)]
        with torch.autocast(features.device.type, enabled=False):  # 16 bits would tie many confidences.
            return [self.output(features.float().permute(0, 2, 3, 1))]

    def assign(self, samples: Sequence[Sample]) -> dict[str, Tensor]:
        """Returns the wanted heats and their weight for every cell, and a row for each cell that learns a box."""
        cells = len(samples[0].motion) // self.stride
        shape, middles = (len(samples), cells, cells), (np.arange(cells, dtype=np.float32) + 0.5) * self.stride
        heat, heat_weight = np.zeros((*shape, self.heats), np.float32), np.ones(shape, np.float32)
        box_weight, boxes = np.zeros(shape, np.float32), [np.empty((0, 4), np.float32)]
        for image, sample in enumerate(samples):
            if not len(sample.boxes):
                continue
            spread = np.maximum(SPREAD * sides(sample.boxes), LEAST_SPREAD_PX)[..., None]
            squares = ((middles - centres(sample.boxes)[..., None]) / spread) ** 2
            # The nearest cell is 1 wherever in it the centre lies, or confidence would flicker as a target moves.
            across, down = np.exp(np.maximum((squares.min(2, keepdims=True) - squares) / 2, -20)).swapaxes(0, 1)
            bells = down[:, :, None] * across[:, None]
            owner, hottest = bells.argmax(0), bells.max(0)
            for class_id in np.unique(sample.class_id[sample.class_id >= 0]):
                heat[image, ..., class_id] = bells[sample.class_id == class_id].max(0)
            if self.flying:
                heat[image, ..., -1] = hottest
            # A large target covers many cells, and must not outweigh a tiny one by their number.
            area = bells.sum((1, 2))[owner]
            heat_weight[image] += (hottest > 0.05) * (np.sqrt(4 / area).clip(0.45, 1) - 1)
            box_weight[image] = hottest / area * (hottest >= BOX_HEAT) * ~sample.loose[owner]
            boxes.append(sample.boxes[owner[box_weight[image] > 0]])
        place = np.flatnonzero(box_weight)
        rows: dict[str, np.ndarray] = {
            "place": place,
            "cell": np.column_stack([place % cells, place // cells % cells]).astype(np.float32),
            "boxes": np.concatenate(boxes, dtype=np.float32),
            "box_weight": box_weight.ravel()[place],
        }
        count = np.array(max(sum(len(sample.boxes) for sample in samples), len(samples)), np.float32)
        dense = {"heat": heat, "heat_weight": heat_weight, "count": count}
        room = len(samples) * max(cells**2 // CELLS_PER_BOX_ROW, LEAST_BOX_ROWS)
        return {key: torch.from_numpy(array) for key, array in dense.items()} | padded(rows, room)

    def anchored(self, targets: dict[str, Tensor], earlier: Sequence[Tensor], share: float) -> dict[str, Tensor]:
        heat, classes = targets["heat"], self.heats - self.flying
        held = heat[..., :classes].lerp(earlier[0][..., 4 : 4 + classes].sigmoid(), share)
        return targets | {"heat": torch.cat([held, heat[..., classes:]], 3)}

    def keep_unblended(self, start: Head) -> None:
        """Keeps the heat for whatever flies out of the blend if it began as the drones' heat, which misses birds."""
        if self.flying and torch.equal(*start.state_dict()["output.weight"][-2:]):
            for name, own in self.output.state_dict().items():
                start.state_dict()[f"output.{name}"][-1] = own[-1]

    def boxes(self, raw: Tensor, cell: Tensor) -> Tensor:
        """Returns (N, 4, ...) boxes for (N, 4 + heats, ...) outputs. `cell` has its x and y on that axis too."""
        centre = (cell + 0.5 + raw[:, :2]) * self.stride
        half = raw[:, 2:4].clamp(-3, 4).exp() * (TYPICAL_SIDE_PX / 2)
        return torch.cat([centre - half, centre + half], 1)

    def loss(self, outputs: Sequence[Tensor], targets: dict[str, Tensor]) -> dict[str, Tensor]:
        """Returns the quality focal loss (Li et al., 2020) of the heat and the CIoU loss, as means over targets."""
        (raw,), heat = outputs, targets["heat"]
        logits = raw[..., 4:].contiguous()
        focal = F.binary_cross_entropy_with_logits(logits, heat, reduction="none") * (logits.sigmoid() - heat).square()
        found = self.boxes(raw.flatten(0, 2).index_select(0, targets["place"]), targets["cell"])
        misfit = 1 - complete_iou(found, targets["boxes"])
        return {
            "box": BOX_GAIN * (misfit * targets["box_weight"]).sum() / targets["count"],
            "objectness": HEAT_GAIN * (focal * targets["heat_weight"].unsqueeze(3)).sum() / targets["count"],
        }

    def decode(self, outputs: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns a box for every cell. A cell that is not the hottest among its neighbours has a confidence of 0."""
        (raw,) = outputs
        planes = raw.permute(0, 3, 1, 2)
        boxes, logits = self.boxes(planes, cell_grid(raw).permute(2, 0, 1)), planes[:, 4:].contiguous()
        scores = (FOCAL_ODDS * logits).sigmoid() * (logits == F.max_pool2d(logits, 3, 1, 1))
        return boxes.flatten(2).transpose(1, 2), scores.flatten(2).transpose(1, 2)
