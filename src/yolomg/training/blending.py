"""Ends a run with a weighted mean of its weights and those that it began with."""

import torch

from yolomg.model.device import mixed_precision
from yolomg.model.network import Network
from yolomg.training.batches import Batches
from yolomg.training.optim.optimizer import floats_of

REFIT_SHARE, MOST_REFIT_STEPS, REFIT_RATE = 0.1, 600, 0.004
"""The share is of the run's steps."""


def blend(network: Network, start: Network, share: float) -> None:
    network.head.keep_unblended(start.head)
    torch._foreach_lerp_(floats_of(network), floats_of(start), share)


def refit_boxes(network: Network, batches: Batches, run_steps: int, device: torch.device) -> None:
    """A blend ranks as well as its parts, but its boxes are looser. So the head alone learns those again."""
    steps = min(round(REFIT_SHARE * run_steps), MOST_REFIT_STEPS)
    optimizer = torch.optim.Adam(network.head.requires_grad_().parameters())
    for step in range(steps):
        batch = batches.batch(step).to(device)
        with mixed_precision(device):
            outputs = network(batch.frames, batch.maps)
        if (misfit := network.head.loss(outputs, batch.targets).get("box")) is None:
            break
        optimizer.param_groups[0]["lr"] = REFIT_RATE * (1 - step / steps)
        misfit.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.head.requires_grad_(False)
