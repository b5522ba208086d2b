"""The network with all that changes as it learns, and the step that changes it."""

from typing import Any

import torch
from torch import Tensor

from yolomg.model.device import fastest_dtype, mixed_precision
from yolomg.model.network import Network
from yolomg.train.batches import Batch
from yolomg.train.config import TrainConfig
from yolomg.train.loss import detection_loss
from yolomg.train.optimizer import WeightAverage, make_optimizers, rate_factor


class Learner:
    def __init__(self, network: Network, config: TrainConfig, device: torch.device) -> None:
        self.network, self.config, self.device = network.place(device).train(), config, device
        self.optimizers = make_optimizers(self.network, config)
        self.scaler = torch.GradScaler(device.type, enabled=fastest_dtype(device) == torch.float16)
        self.average = WeightAverage(self.network)
        self.norms = [module for module in self.network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        self.steps = 0

    def step(self, batch: Batch, progress: float) -> Tensor:
        """Learn from one batch. The losses stay on the device, as reading them would wait for it."""
        for norm in self.norms:  # A plain mean at first, or a short run would keep the initial statistics.
            norm.momentum = max(1 / (self.steps + 1), 0.1)
        with mixed_precision(self.device):
            outputs = self.network(batch.frames, batch.maps)
        losses = detection_loss(outputs, batch.matches, self.network.head, self.config.objectness)
        self.scaler.scale(losses.sum()).backward()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.config.rate * rate_factor(progress)
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.average.update(self.steps)
        self.steps += 1
        return losses.detach()

    def state(self) -> dict[str, Any]:
        """All but the averaged weights, which are the checkpoint's `model`."""
        return {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
            "steps": self.steps,
        }

    def restore(self, state: dict[str, Any], averaged: dict[str, Tensor]) -> None:
        self.network.load_state_dict(state["network"])
        self.average.network.load_state_dict(averaged)
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.steps = state["steps"]
