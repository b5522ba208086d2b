"""The network with all that changes as it learns, and the step that changes it."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.model.device import fastest_dtype, mixed_precision
from yolomg.model.network import Network
from yolomg.training.batches import Batch
from yolomg.training.config import TrainConfig
from yolomg.training.optimizer import WeightAverage, make_optimizers, rate_at


class Trainer:
    def __init__(
        self, network: Network, config: TrainConfig, device: torch.device, world: World = SINGLE_PROCESS
    ) -> None:
        self.network, self.config, self.device, self.world = network.place(device).train(), config, device, world
        self.shared = DistributedDataParallel(self.network) if world.size > 1 else None
        self.forward: Callable[..., list[Tensor]] = self.shared or self.network
        if config.compile:
            self.forward = torch.compile(self.forward, dynamic=False)
        self.optimizers = make_optimizers(self.network, config)
        self.scaler = torch.GradScaler(device.type, enabled=fastest_dtype(device) == torch.float16)
        self.average = WeightAverage(self.network)
        self.norms = [module for module in self.network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        self.steps = 0

    def gradients(self, batch: Batch) -> Tensor:
        with mixed_precision(self.device):
            outputs = self.forward(batch.frames, batch.maps)
        terms = self.network.head.loss(outputs, batch.targets)
        self.loss_names = list(terms)
        losses = torch.stack([t * self.config.objectness if name == "objectness" else t for name, t in terms.items()])
        losses = losses / self.config.accumulate
        self.scaler.scale(losses.sum()).backward()
        return losses.detach()

    def step(self, batches: Sequence[Batch], progress: float) -> Tensor:
        """Learn from `accumulate` batches. The losses stay on the device, as reading them would wait for it."""
        momentum = max(1 / (self.steps + 1), 0.1)  # A plain mean at first, or a short run keeps the initial statistics.
        if self.norms[0].momentum != momentum and not self.config.compile:  # Each new value would compile again.
            for norm in self.norms:
                norm.momentum = momentum
        with self.shared.no_sync() if self.shared else nullcontext():
            earlier = [self.gradients(batch) for batch in batches[:-1]]
        losses = sum(earlier, self.gradients(batches[-1]))
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate_at(progress, self.config)
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.average.update(self.steps)
        self.steps += 1
        return losses

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.sum() for tensor in self.average.mine]).isfinite().all())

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
