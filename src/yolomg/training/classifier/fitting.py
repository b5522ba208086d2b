"""The track classifier's training loop."""

import torch
from torch import Tensor
from torch.nn import functional as F

from yolomg.core.console import progress
from yolomg.core.detections import BIRD, NOTHING
from yolomg.core.errors import InputError
from yolomg.model.device import fastest_dtype
from yolomg.training.classifier.batches import Batches
from yolomg.training.classifier.network import TrackNetwork

BATCH, RATE, DECAY = 128, 0.004, 0.05
DOUBT = 0.01
"""The share of the labels that is taken to be wrong, which keeps one window from outweighing a track."""


def loss_of(logits: Tensor, verdicts: Tensor) -> Tensor:
    answers = torch.stack([verdicts != NOTHING, verdicts == BIRD], 1).float()
    losses = F.binary_cross_entropy_with_logits(logits.float(), answers.clamp(DOUBT, 1 - DOUBT), reduction="none")
    return (losses[:, 0] + losses[:, 1] * answers[:, 0]).mean()


def fit(batches: Batches, samples: int, seed: int, device: torch.device) -> TrackNetwork:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = TrackNetwork().to(device)
    steps, optimizer = max(samples // BATCH, 1), torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(20 * (step + 1) / steps, 1 - step / steps))
    with progress("Training", steps * BATCH, "samples") as advance:
        for _ in range(steps):
            chips, path, verdicts = (tensor.to(device) for tensor in batches.draw(BATCH))
            with torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16):
                loss = loss_of(network(chips, path), verdicts)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            advance(BATCH)
    if not loss.isfinite():
        raise InputError("The track classifier's loss is not finite. Try another seed.")
    return network.cpu().eval()
