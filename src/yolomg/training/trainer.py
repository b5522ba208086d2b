"""Defines the training step, and holds the network, the optimisers and the weight average that it changes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.torch_runtime import TorchRuntime
from yolomg.model.device import fastest_dtype, mixed_precision
from yolomg.model.network import Network
from yolomg.training.batches import Batch
from yolomg.training.config import TrainConfig
from yolomg.training.optim.muon import Muon
from yolomg.training.optim.optimizer import (
    NormWarmUp,
    WeightAverage,
    backbone_of,
    make_optimizers,
    rate_at,
    restore_optimizer,
)


class Trainer:
    def __init__(
        self, network: Network, config: TrainConfig, device: torch.device, world: World = SINGLE_PROCESS
    ) -> None:
        self.network, self.config, self.device, self.world = network.place(device).train(), config, device, world
        if config.backbone_rate == 0:
            backbone_of(self.network).requires_grad_(False)
        self.norms = [module for module in self.network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
        for norm in self.norms if config.frozen_norms else ():
            norm.requires_grad_(False)
        for frozen in [norm for norm in self.norms if norm.affine and not norm.weight.requires_grad]:
            self.norms.remove(frozen.eval())  # Its statistics are part of what was frozen.
        self.norm_warm_up = NormWarmUp(self.norms)
        self.is_custom = bool(network.architecture.own_code or network.architecture.timm_model)
        """A custom network may leave parameters unused or draw random numbers, which the built-in ones never do."""
        self.shared = None
        if world.size > 1:
            self.shared = DistributedDataParallel(self.network, find_unused_parameters=self.is_custom)
        self.forward: Callable[..., list[Tensor]] = self.shared or self.network
        self.loss, self.optimizers = self.network.head.loss, make_optimizers(self.network, config)
        if config.compile:
            self.compile()
        self.scaler = torch.GradScaler(device.type, enabled=fastest_dtype(device) == torch.float16)
        self.average = WeightAverage(self.network)
        self.start = deepcopy(self.average.network) if config.anchor or config.blend else None
        """This copy keeps the network as the run began, for `anchor` and `blend`."""
        self.steps, self.loss_names = 0, list[str]()

    def compile(self, **options: Any) -> None:
        """Compiles the network, the loss and Muon, each as its own graph.

        torch's Adam is already one fused operator.
        """
        self.forward = torch.compile(self.forward, dynamic=False, **options)
        # If the targets change shape, as those of one's own head may, it is compiled once more, for any shape.
        self.loss = torch.compile(self.loss, **options)
        for optimizer in self.optimizers:
            if isinstance(optimizer, Muon):
                optimizer.update = torch.compile(optimizer.update, dynamic=False, **options)

    def losses(self, forward: Callable[..., list[Tensor]], batch: Batch) -> Tensor:
        """Returns this batch's part of each of a step's losses, in the order of `loss_names`."""
        with mixed_precision(self.device):
            outputs, targets = forward(batch.frames, batch.maps), batch.targets
            if self.start and self.config.anchor:
                targets = self.network.head.anchored(targets, self.start(batch.frames, batch.maps), self.config.anchor)
        terms = self.loss(outputs, targets)
        self.loss_names = self.loss_names or list(terms)
        if terms.keys() != set(self.loss_names):
            raise InputError(
                f"The head gave the losses {self.loss_names} and then {list(terms)}. Always give the same."
            )
        if "objectness" in terms:
            terms["objectness"] = terms["objectness"] * self.config.objectness
        return torch.stack([terms[name] for name in self.loss_names]) / self.config.accumulate

    def require_term(self, name: str, batch: Batch) -> None:
        self.losses(self.average.network, batch)
        if name not in self.loss_names:
            raise InputError(f"`{name}` would have no effect: the head's losses are {', '.join(self.loss_names)}.")

    def gradients(self, batch: Batch) -> Tensor:
        """Adds one batch's gradients to the network's, and returns its losses."""
        with self.norm_warm_up.of_pass(self.steps):
            losses = self.losses(self.forward, batch)
            self.scaler.scale(losses.sum()).backward()
        return losses.detach()

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Seeds dropout and the like from the run's seed and the step, and then restores the caller's generators."""
        on_cuda = self.device.type == "cuda"
        seed = int(np.random.SeedSequence([self.config.seed, 3, self.steps, self.world.rank]).generate_state(1)[0])
        with torch.random.fork_rng([self.device] if on_cuda else []):
            torch.default_generator.manual_seed(seed)
            if on_cuda:
                torch.cuda.manual_seed(seed)
            yield

    def step(self, batches: Sequence[Batch], progress: float) -> Tensor:
        """Learns from `accumulate` batches, and returns the losses in the order of `loss_names`."""
        with self.seeded() if self.is_custom else nullcontext():
            with self.shared.no_sync() if self.shared else nullcontext():
                earlier = [self.gradients(batch) for batch in batches[:-1]]
            losses = sum(earlier, self.gradients(batches[-1]))
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate_at(progress, self.config) * group.get("rate_share", 1)
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.average.update(self.steps)
        self.steps += 1
        return losses

    def detector(self) -> FrameDetector:
        """Returns a detector with the averaged weights, which are first made the same in every process."""
        for tensor in self.average.mine if self.shared else ():
            torch.distributed.broadcast(shared := tensor.contiguous(), 0)
            tensor.copy_(shared)
        return FrameDetector(TorchRuntime(self.average.network, self.device), self.config.size)

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.sum() for tensor in self.average.mine]).isfinite().all())

    def state(self) -> dict[str, Any]:
        """Returns the state to resume from, except for the averaged weights, which are the checkpoint's `model`."""
        return {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
            "steps": self.steps,
        } | ({"start": self.start.state_dict()} if self.start else {})

    def restore(self, state: dict[str, Any], averaged: dict[str, Tensor]) -> None:
        self.network.load_state_dict(state["network"])
        self.average.network.load_state_dict(averaged)
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            restore_optimizer(optimizer, saved)
        if self.start:
            self.start.load_state_dict(state["start"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.steps = state["steps"]
