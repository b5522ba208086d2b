import math

import numpy as np
import pytest
import torch

from yolomg.model.anchor_head import AnchorHead
from yolomg.model.anchors import match_anchors
from yolomg.model.centre_head import CentreHead
from yolomg.model.geometry import complete_iou
from yolomg.samples.sample import Sample


def sample(boxes, class_id=0, loose=False, side=64):
    boxes = np.float32(boxes).reshape(-1, 4)
    return Sample(None, np.zeros((side, side)), boxes, np.full(len(boxes), class_id), np.full(len(boxes), loose))


def softplus(x):
    return math.log1p(math.exp(x))


def test_complete_iou_is_that_worked_out_by_hand():
    found, true = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2]]), torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2]])
    assert complete_iou(found, true).tolist() == pytest.approx([1, 1 / 3 - 1 / 13], abs=1e-5)


ANCHORS = np.array([[10.0, 10], [90, 90]])


def test_a_target_is_matched_with_its_cell_and_the_two_nearest():
    _, places = match_anchors(np.float32([[10, 20, 16, 26]]), ANCHORS, 4, 64)
    assert places.tolist() == [[5, 3, 0], [5, 2, 0], [6, 3, 0]]


def test_matching_never_drops_a_tiny_target():
    _, places = match_anchors(np.float32([[10, 20, 11, 21]]), ANCHORS, 2, 64)
    assert len(places) == 3


def test_the_anchor_loss_is_that_worked_out_by_hand():
    """Raw zeros give a box of the anchor's size in the middle of each cell. The target is that of the corner cell."""
    head = AnchorHead([1], [8], classes=2)
    head.anchors[0] = torch.tensor([[8.0, 8], [99, 99], [99, 99], [99, 99]])
    raw = torch.zeros(1, 4, 4, 4, 7)
    raw[..., 4], raw[..., 6] = -2, 1
    terms = head.loss([raw], head.assign([sample([0, 0, 8, 8], class_id=1, side=32)]))

    beside = 0 - 8**2 / (16**2 + 8**2)  # The cells to the right and below: no overlap, and centres 8 px apart.
    one_cell_aims_at_1 = (63 * softplus(-2) + softplus(2)) / 64
    assert terms["box"] == pytest.approx(3 * 0.05 * (0 + 2 * (1 - beside)) / 3, rel=1e-5)
    assert terms["objectness"] == pytest.approx(3 * 0.25 * (32 / 640) ** 2 * one_cell_aims_at_1, rel=1e-5)
    assert terms["class"] == pytest.approx(3 * 0.5 * 2 / 80 * (softplus(0) + softplus(-1)) / 2, rel=1e-5)


def test_the_centre_loss_is_that_worked_out_by_hand():
    """Two by two cells, with an 8 px target in the middle: all four are equally near, so each has a heat of 1."""
    head, raw = CentreHead(1, 4, classes=1, grid=4), torch.zeros(1, 2, 2, 5)
    terms = head.loss([raw], head.assign([sample([0, 0, 8, 8], side=8)]))
    # Each cell offers a 16 px square that holds the target, and whose centre is 2 px off along both axes.
    assert terms["box"] == pytest.approx(1 - (64 / 256 - 8 / 512), rel=1e-5)
    assert terms["objectness"] * 128 == pytest.approx(4 * math.log(2) * 0.5**2, rel=1e-5)


HEADS = {
    "anchors": lambda: (AnchorHead([1, 1], [4, 8], 2), [(32, 32, 4, 7), (16, 16, 4, 7)]),
    "centres": lambda: (CentreHead(1, 4, 2, 32), [(32, 32, 6)]),
}


@pytest.mark.parametrize(
    ("name", "box"),
    [("anchors", [10, 20, 22, 29]), ("centres", [50.5, 61, 54.5, 65]), ("centres", [3, 30, 123, 95])],
)
def test_minimising_the_loss_recovers_box_and_class(name, box):
    head, shapes = HEADS[name]()
    raw = [torch.zeros(1, *shape, requires_grad=True) for shape in shapes]
    targets, optimizer = head.assign([sample(box, class_id=1, side=128)]), torch.optim.Adam(raw, 0.08, eps=1e-12)
    for step in range(150):
        optimizer.param_groups[0]["lr"] = 0.15 * (1 - step / 150)
        optimizer.zero_grad()
        sum(head.loss(raw, targets).values()).backward()
        optimizer.step()
    (boxes,), (scores,) = head.decode(raw)
    candidate, class_id = divmod(int(scores.argmax()), 2)
    assert class_id == 1 and boxes[candidate].tolist() == pytest.approx(box, abs=0.5)
    assert (complete_iou(boxes[scores[:, 1] > 0.5], torch.tensor([box])) > 0.8).all()


@pytest.mark.parametrize("name", HEADS)
def test_a_loose_box_teaches_presence_and_not_size(name):
    head, shapes = HEADS[name]()
    raw = [torch.zeros(1, *shape, requires_grad=True) for shape in shapes]
    sum(head.loss(raw, head.assign([sample([10, 20, 30, 40], loose=True, side=128)])).values()).backward()
    assert not any(level.grad[..., :4].any() for level in raw) and raw[0].grad[..., 4:].min() < 0


def test_every_target_of_a_swarm_has_a_cell_of_full_heat():
    head = CentreHead(1, 4, 1, 32)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        centres, halves = rng.uniform(0, 128, (12, 2)), rng.uniform(2, 60, (12, 2))
        targets = head.assign([sample(np.hstack([centres - halves, centres + halves]), side=128)])
        columns, rows = (centres // 4).astype(int).T
        assert (targets["heat"][0, rows, columns, 0] == 1).all(), f"{seed=}"
