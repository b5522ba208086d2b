"""Tunes the track classifier on a site's tracks, while planted ones hold it to its earlier answers."""

import base64
from collections.abc import Sequence
from copy import deepcopy

import onnx
import torch
from onnx.numpy_helper import from_array, to_array
from torch import Tensor, nn
from torch.nn import functional as F

from yolomg.core.console import progress
from yolomg.core.errors import InputError
from yolomg.training.classifier.batches import Batches
from yolomg.training.classifier.examples import Example
from yolomg.training.classifier.fitting import loss_of
from yolomg.training.classifier.network import TrackNetwork

BATCH, RATE = 64, 0.0003
"""The batch is of the site's examples, and of as many planted ones."""
FROZEN = 0.1
HOLD = 1.0


def as_network(model: onnx.ModelProto) -> tuple[TrackNetwork, list[tuple[onnx.TensorProto, Tensor]]]:
    """With each of the model's weights beside the network's. The model has its batch norms within its convolutions."""
    with torch.random.fork_rng(devices=[]):
        network = TrackNetwork()
    for block in network.trunk:
        conv = block.conv
        assert isinstance(conv, nn.Conv2d)
        conv.bias, block.norm = nn.Parameter(torch.zeros(conv.out_channels)), nn.Identity()
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    theirs = [stored[name] for node in model.graph.node if node.op_type in ("Conv", "Gemm") for name in node.input[1:]]
    if [tuple(tensor.dims) for tensor in theirs] != [tuple(own.shape) for own in network.parameters()]:
        raise InputError("These weights' track classifier is not one that this yolomg can tune. Train it again.")
    pairs: list[tuple[onnx.TensorProto, Tensor]] = list(zip(theirs, network.parameters(), strict=True))
    for tensor, own in pairs:
        own.data = torch.tensor(to_array(tensor))
    return network, pairs


def tuned_classifier(
    encoded: str, site: Sequence[Example], planted: Sequence[Example], samples: int, seed: int, device: torch.device
) -> str:
    model = onnx.load_from_string(base64.b64decode(encoded))
    network, pairs = as_network(model)
    earlier, steps = deepcopy(network.to(device)).requires_grad_(False), max(samples // BATCH // 2, 1)
    own, others = Batches(site, [], FROZEN, seed), Batches([], planted, 0, seed + 1)
    optimizer = torch.optim.Adam(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(10 * (step + 1) / steps, 1 - step / steps))
    with progress("Tuning the classifier", 2 * steps * BATCH, "samples") as advance:
        for _ in range(steps):
            drawn = zip(own.draw(BATCH), others.draw(BATCH), strict=True)
            chips, path, verdicts = (torch.cat(halves).to(device) for halves in drawn)
            logits, before = network(chips, path), earlier(chips[BATCH:], path[BATCH:])
            loss = loss_of(logits[:BATCH], verdicts[:BATCH]) + HOLD * F.smooth_l1_loss(logits[BATCH:], before)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            advance(2 * BATCH)
    if not loss.isfinite():
        raise InputError("The track classifier's loss is not finite. Try another seed.")
    for tensor, weights in pairs:
        tensor.CopyFrom(from_array(weights.detach().cpu().contiguous().numpy(), tensor.name))
    return base64.b64encode(model.SerializeToString()).decode()
