"""Trains the track classifier's network, from scratch or on a site's tracks."""

from copy import deepcopy

import torch
from torch import Tensor
from torch.nn import functional as F

from yolomg.core.console import progress
from yolomg.core.detections import BIRD, NOTHING
from yolomg.core.errors import InputError
from yolomg.model.device import fastest_dtype
from yolomg.training.classifier.batches import ExampleSampler
from yolomg.training.classifier.network import TrackNetwork

BATCH, RATE, DECAY = 128, 0.004, 0.05
WARM_UP = 0.05
"""The learning rate rises for this share of the steps, and then falls to 0."""
LABEL_SMOOTHING = 0.01
"""Labels are smoothed by this much, which keeps one window from outweighing a track."""


def loss_of(logits: Tensor, verdicts: Tensor) -> Tensor:
    answers = torch.stack([verdicts != NOTHING, verdicts == BIRD], 1).float()
    smoothed = answers.clamp(LABEL_SMOOTHING, 1 - LABEL_SMOOTHING)
    losses = F.binary_cross_entropy_with_logits(logits, smoothed, reduction="none")
    return (losses[:, 0] + losses[:, 1] * answers[:, 0]).mean()


def fit(
    network: TrackNetwork, learnt: ExampleSampler, samples: int, rate: float = RATE, held: ExampleSampler | None = None
) -> TrackNetwork:
    """Trains a network on the verdicts of `learnt`, and returns it on the CPU.

    With `held`, half of each batch comes from there, and holds the network to the answers that it began with.
    """
    device, steps, own = learnt.device, max(samples // BATCH, 1), BATCH // 2 if held else BATCH
    earlier = deepcopy(network.to(device)).requires_grad_(False)
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=DECAY)
    with progress("Training the classifier", steps * BATCH, "samples") as advance:
        for step in range(steps):
            parts = [batches.draw(own) for batches in (learnt, held) if batches]
            chips, path, verdicts = (torch.cat(halves) for halves in zip(*parts, strict=True))
            with torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16):
                logits = network(chips, path).float()
                drift = F.smooth_l1_loss(logits[own:], earlier(chips[own:], path[own:]).float()) if held else 0
            loss = loss_of(logits[:own], verdicts[:own]) + drift
            optimizer.param_groups[0]["lr"] = rate * min((step + 1) / steps / WARM_UP, 1 - step / steps)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            advance(BATCH)
    if not loss.isfinite():
        raise InputError("The track classifier's loss is not finite. Try another seed.")
    return network.cpu().eval()
