"""Builds the optimisers, and defines the learning-rate schedule and the averaging of weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from yolomg.core.errors import InputError
from yolomg.model.network import Network
from yolomg.training.config import TrainConfig
from yolomg.training.optim.muon import Muon

NORM_MOMENTUM = 0.1
NOMINAL_BATCH = 64
"""YOLOv5 states SGD's rate for a summed loss, where ours is a mean, and its decay for a batch of this size."""


def rate_at(progress: float, config: TrainConfig) -> float:
    """Returns the learning rate, which rises and then falls in a straight line as `progress` runs from 0 to 1."""
    height = max(min(progress / config.warm_up, (1 - progress) / (1 - config.warm_up)), 0)
    peak = config.rate * (config.step_samples if config.optimizer == "sgd" else 1)
    return peak * (config.final_rate + (1 - config.final_rate) * height)


def backbone_of(network: Network) -> nn.Module:
    if not isinstance(backbone := getattr(network, "backbone", None), nn.Module):
        raise InputError("`backbone_rate` would have no effect: this network has no `backbone`.")
    return backbone


def parameter_groups(network: Network, apart: Sequence[Tensor] = ()) -> tuple[list[Tensor], list[Tensor]]:
    """Splits what learns into the matrices that make features, and the rest, which includes the head and fusion.

    The parameters in `apart` are in neither.
    """
    left_out = set(map(id, apart))
    scorers = [part for part in (network.head, getattr(network, "fusion", None)) if isinstance(part, nn.Module)]
    scoring = {id(parameter) for module in scorers for parameter in module.parameters()}
    inner: list[Tensor] = []
    rest: list[Tensor] = []
    for parameter in network.parameters():
        if parameter.requires_grad and id(parameter) not in left_out:
            is_matrix = parameter.ndim > 1 and 1 < len(parameter) < parameter.numel()
            (inner if is_matrix and id(parameter) not in scoring else rest).append(parameter)
    if not inner + rest:
        raise InputError("Every parameter of this network is frozen, so it cannot learn.")
    return inner, rest


def make_optimizers(network: Network, config: TrainConfig) -> list[torch.optim.Optimizer]:
    """Returns the optimisers. A backbone with a rate of its own is fine-tuned, so it gets neither Muon nor decay."""
    tuned = [one for one in backbone_of(network).parameters() if one.requires_grad] if config.backbone_rate else []
    optimizers = optimizers_for(*parameter_groups(network, tuned), config)
    if tuned:
        optimizers[0].add_param_group({"params": tuned, "rate_share": config.backbone_rate})
    return optimizers


def optimizers_for(inner: list[Tensor], rest: list[Tensor], config: TrainConfig) -> list[torch.optim.Optimizer]:
    if config.optimizer in ("adam", "sgd"):
        groups: list[dict[str, Any]] = [
            {"params": rest},
            {"params": inner, "weight_decay": config.decay / NOMINAL_BATCH},
        ]
        if config.optimizer == "sgd":
            return [torch.optim.SGD(groups, config.rate, config.momentum, nesterov=True)]
        return [torch.optim.Adam(groups, config.rate, (config.momentum, 0.999), fused=True)]
    adam = torch.optim.AdamW([{"params": rest}], config.rate, (config.momentum, 0.99), weight_decay=0, fused=True)
    if config.optimizer == "muon" and inner:
        return [adam, Muon(inner, config.rate, config.decay, config.momentum)]
    adam.add_param_group({"params": inner, "weight_decay": config.decay})
    return [adam]


def restore_optimizer(optimizer: torch.optim.Optimizer, saved: dict[str, Any]) -> None:
    """Loads an optimiser's state, and lays each moment out in memory as its weight is.

    Fused Adam walks the two through memory together, and an Apple GPU lays them out differently.
    """
    optimizer.load_state_dict(saved)
    for weight, state in optimizer.state.items():
        for key, value in state.items():
            if isinstance(value, Tensor) and value.shape == weight.shape and not isinstance(optimizer, Muon):
                state[key] = torch.empty_like(weight).copy_(value)


class NormWarmUp:
    """Makes batch norms' statistics a plain mean at first, or a short run would keep the initial ones.

    It scales them before and after a pass, since compiled code would be compiled again for each new momentum.
    """

    def __init__(self, norms: Sequence[nn.BatchNorm2d]) -> None:
        for norm in norms:
            norm.momentum = NORM_MOMENTUM
        self.statistics = [t for norm in norms for t in (norm.running_mean, norm.running_var) if t is not None]

    @contextmanager
    def of_pass(self, step: int) -> Iterator[None]:
        gain = 1 / (step + 1) / NORM_MOMENTUM
        warming = gain > 1 and self.statistics
        if warming:
            torch._foreach_mul_(self.statistics, (1 / gain - NORM_MOMENTUM) / (1 - NORM_MOMENTUM))
        yield
        if warming:
            torch._foreach_mul_(self.statistics, gain)


def floats_of(network: Network) -> list[Tensor]:
    return [tensor.detach() for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]


class WeightAverage:
    """Keeps an exponential average of the weights over about the last twentieth of the steps so far."""

    def __init__(self, network: Network) -> None:
        self.network = deepcopy(network).eval().requires_grad_(False)
        self.mine, self.theirs = floats_of(self.network), floats_of(network)

    def update(self, step: int) -> None:
        torch._foreach_lerp_(self.mine, self.theirs, max(20 / (step + 20), 1e-4))
