"""The step has fixed shapes and few operators, and gives what the plain versions here give."""

from collections import defaultdict
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from yolomg.core.boxes import centres, sides
from yolomg.model.anchor_head import LEVEL_WEIGHTS, AnchorHead, decode_box
from yolomg.model.anchors import match_anchors
from yolomg.model.architecture import Architecture
from yolomg.model.centre_head import CentreHead
from yolomg.model.geometry import complete_iou
from yolomg.model.network import build_network
from yolomg.samples.sample import Sample
from yolomg.training.batches import Batch
from yolomg.training.config import TrainConfig
from yolomg.training.optim.muon import Muon
from yolomg.training.optim.optimizer import parameter_groups
from yolomg.training.trainer import Trainer

CPU = torch.device("cpu")


@pytest.fixture
def in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


def samples(counts, side=32, classes=1):
    """Images with this many boxes each, a fifth of them loose."""
    rng, made = np.random.default_rng(counts), []
    for count in counts:
        centres, halves = rng.uniform(0, side, (count, 2)), rng.uniform(0.5, 12, (count, 2))
        boxes = np.float32(np.hstack([centres - halves, centres + halves]))
        frame = rng.integers(256, size=(side, side, 3), dtype=np.uint8)
        made.append(Sample(frame, frame[..., 0], boxes, rng.integers(classes, size=count), rng.random(count) < 0.2))
    return made


def batch_of(images, head):
    frames = torch.from_numpy(np.stack([image.frame for image in images]))
    return Batch(frames, frames[..., 0].clone(), head.assign(images))


def plain_anchor_loss(head, outputs, images):
    """Level by level, on just the matches that there are."""
    boxes, class_id, loose = (np.concatenate([image[field] for image in images]) for field in (2, 3, 4))
    owner = np.repeat(np.arange(len(images)), [len(image.boxes) for image in images])
    terms = dict.fromkeys(("box", "objectness", "class"), torch.zeros(()))
    for raw, anchors, stride in zip(outputs, head.anchors, head.strides, strict=True):
        box, where = match_anchors(boxes, anchors.numpy(), stride, len(images[0].motion))
        aim = np.zeros(raw.shape[:4], np.float32)
        if len(box):
            chosen = raw[owner[box], *where.T]
            found = decode_box(chosen[:, :4], torch.tensor(where[:, [1, 0]]), anchors[where[:, 2]], stride)
            fit = complete_iou(found, torch.tensor(boxes[box])).masked_fill(torch.tensor(loose[box]), 1)
            np.maximum.at(aim, (owner[box], *where.T), fit.detach().numpy())
            terms["box"] = terms["box"] + 0.05 * (1 - fit).mean()
            if head.classes > 1:
                wrong = F.binary_cross_entropy_with_logits(chosen[:, 5:], torch.eye(head.classes)[class_id[box]])
                terms["class"] = terms["class"] + 0.5 * head.classes / 80 * wrong
        weight = LEVEL_WEIGHTS[stride] * raw.shape[1] * raw.shape[2] * (stride / 640) ** 2
        wrong = F.binary_cross_entropy_with_logits(raw[..., 4], torch.tensor(aim))
        terms["objectness"] = terms["objectness"] + weight * wrong
    return {name: term * 3 / len(outputs) for name, term in terms.items()}


@pytest.mark.parametrize("classes", [1, 3])
@pytest.mark.parametrize("counts", [(0, 0), (1, 0), (3, 9), (900, 2)])
def test_the_anchor_loss_and_its_gradients_are_the_plain_ones_however_many_boxes(counts, classes):
    torch.manual_seed(0)
    head, images = AnchorHead([1] * 4, [2, 4, 8, 16], classes), samples(counts, 64, classes)
    head.anchors *= torch.rand(head.anchors.shape) + 0.3
    outputs = [torch.randn(2, 64 // s, 64 // s, 4, 5 + classes, requires_grad=True) for s in head.strides]
    ours, plain = head.loss(outputs, head.assign(images)), plain_anchor_loss(head, outputs, images)
    torch.testing.assert_close(ours, plain, rtol=1e-5, atol=0)
    gradients = (torch.autograd.grad(sum(terms.values()), outputs) for terms in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize("counts", [(0, 0), (1, 0), (3, 9), (900, 2)])
def test_the_centre_heads_box_loss_is_the_plain_one_however_many_boxes(counts):
    """Cell by cell: each learns the box whose bell is highest there, and a bell's cells share one weight."""
    head, images, raw = CentreHead(1, 4, 1, 32), samples(counts, 128), torch.randn(2, 32, 32, 5)
    found, plain = head.decode([raw])[0], 0
    middles = np.stack(np.meshgrid(*[np.arange(2, 128, 4)] * 2), -1).reshape(-1, 1, 2)
    for image, decoded in zip(images, found, strict=True):
        if len(image.boxes):
            squares = ((middles - centres(image.boxes)) / np.maximum(0.17 * sides(image.boxes), 2.2)) ** 2
            bells = np.exp((squares.min(0) - squares).sum(2) / 2)
            owner, hottest = bells.argmax(1), bells.max(1)
            weights = hottest / bells.sum(0)[owner] * (hottest >= 0.2) * ~image.loose[owner]
            plain += weights @ (1 - complete_iou(decoded, torch.tensor(image.boxes[owner]))).numpy()
    assert head.loss([raw], head.assign(images))["box"] == pytest.approx(plain / max(sum(counts), 2), rel=0.01)


class PlainMuon(torch.optim.Optimizer):
    """One matrix at a time, with its state laid out as in the checkpoints of every release."""

    def __init__(self, weights):
        super().__init__(weights, {"lr": 0.01, "weight_decay": 0.5, "momentum": 0.9})

    @torch.no_grad()
    def step(self):
        by_shape = defaultdict(list)
        for weight in self.param_groups[0]["params"]:
            by_shape[weight.shape].append(weight)
        for alike in by_shape.values():
            gradients = torch.stack([weight.grad.movedim(1, -1) for weight in alike])
            averages = self.state[alike[0]].setdefault("average", torch.zeros_like(gradients)).lerp_(gradients, 0.1)
            for weight, nesterov in zip(alike, gradients.lerp(averages, 0.9), strict=True):
                x = nesterov.flatten(1) / nesterov.norm()
                for _ in range(5):
                    gram = x @ x.T
                    x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
                weight *= 1 - 0.01 * 0.5
                weight -= 0.01 * 0.2 * max(x.shape) ** 0.5 * x.view(nesterov.shape).movedim(-1, 1)


@pytest.mark.usefixtures("in_float32")
@pytest.mark.parametrize("name", ["paper", "lite"])
def test_muon_goes_on_from_the_plain_ones_state_and_moves_each_matrix_as_that_does(name):
    torch.manual_seed(0)
    theirs = parameter_groups(build_network(Architecture(network=name)).place(CPU))[0]
    plain = PlainMuon(theirs)
    for weight in theirs:
        weight.grad = torch.randn_like(weight)
    plain.step()
    ours, before = deepcopy(theirs), deepcopy(theirs)
    muon = Muon(ours, 0.01, 0.5, 0.9)
    muon.load_state_dict(deepcopy(plain.state_dict()))
    for mine, other in zip(ours, theirs, strict=True):
        mine.grad = other.grad = torch.randn_like(other) * 10 ** (-6 * torch.rand(()))
    muon.step(), plain.step()
    assert all((a - b).norm() < 1e-3 * (b - start).norm() for a, b, start in zip(ours, theirs, before, strict=True))
    torch.testing.assert_close(muon.state_dict()["state"], plain.state_dict()["state"])


class Operators(TorchDispatchMode):
    """The operators that work on data, with their results' shapes. Views and the profiler's marks launch nothing."""

    def __enter__(self):
        self.seen = []
        return super().__enter__()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if not operator.is_view and not operator.__name__.startswith(("_unsafe_view", "_record_function")):
            self.seen.append((operator.__name__, getattr(result, "shape", None)))
        return result


@pytest.mark.parametrize("name", ["paper", "lite"])
def test_a_step_launches_few_operators_and_the_same_ones_whatever_the_boxes(name):
    trainer = Trainer(build_network(Architecture(network=name, classes=2)), TrainConfig(), CPU)
    empty, full = (batch_of(samples(counts, classes=2), trainer.network.head) for counts in ((0, 0), (3, 20)))
    trainer.step([full], 0.1)
    with Operators() as first:
        trainer.step([empty], 0.2)
    with Operators() as second:
        trainer.step([full], 0.3)
    assert first.seen == second.seen and "_local_scalar_dense.default" not in dict(first.seen)

    outputs = trainer.network(full.frames, full.maps)
    with Operators() as loss:
        terms = trainer.loss(outputs, full.targets)
    sum(terms.values()).backward()
    with Operators() as optimisers:
        for optimizer in trainer.optimizers:
            optimizer.step()
    assert 50 < len(loss.seen) < 120 and 50 < len(optimisers.seen) < 150


@pytest.mark.usefixtures("in_float32")
def test_batch_norms_take_a_plain_mean_of_the_first_ten_steps():
    network, seen = build_network(Architecture(network="lite")), []
    norm, stock = network.backbone.stages[1][0].norm, torch.nn.BatchNorm2d(48)
    norm.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    trainer = Trainer(network, TrainConfig(), CPU)
    for step in range(12):
        trainer.step([batch_of(samples((step, 1)), network.head)], 0.1)
        stock.momentum = None if step < 10 else 0.1
        stock(seen[-1])
        torch.testing.assert_close([*norm.buffers()][:2], [*stock.buffers()][:2])


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "muon"])
def test_a_run_goes_on_alike_from_the_contiguous_state_that_an_apple_gpu_saves(optimizer):
    def contiguous(value):
        if isinstance(value, dict):
            return {key: contiguous(item) for key, item in value.items()}
        if isinstance(value, list):
            return [contiguous(item) for item in value]
        return value.contiguous() if isinstance(value, torch.Tensor) else value

    network = build_network(Architecture(network="paper" if optimizer == "muon" else "lite"))
    unbroken, moved = (Trainer(deepcopy(network), TrainConfig(optimizer=optimizer), CPU) for _ in range(2))
    unbroken.step([batch := batch_of(samples((1, 2)), network.head)], 0.5)
    moved.restore(contiguous(deepcopy(unbroken.state())), unbroken.average.network.state_dict())
    unbroken.step([batch], 0.5), moved.step([batch], 0.5)
    torch.testing.assert_close(moved.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)


def test_a_compiled_step_is_three_graphs_that_are_never_compiled_again():
    """With lite's layers, which are quick to trace, and the head whose targets are a list."""
    torch.compiler.reset()
    network, graphs = build_network(Architecture(network="lite")), []
    network.neck, network.head = torch.nn.Identity(), AnchorHead(network.backbone.channels, (4, 8, 16, 32), 1)
    plain, compiled = (Trainer(deepcopy(network), TrainConfig(), CPU) for _ in range(2))
    compiled.compile(backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    for progress, counts in ((0.01, (1, 2)), (0.2, (0, 0)), (0.7, (9, 4))):
        batch = batch_of(samples(counts, 64), network.head)
        torch.testing.assert_close(compiled.step([batch], progress), plain.step([batch], progress))
    assert len(graphs) == 3
    torch.testing.assert_close(compiled.network.state_dict(), plain.network.state_dict())
