"""The optimisers, the learning-rate schedule and weight averaging."""

from collections import defaultdict
from copy import deepcopy
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from yolomg.core.errors import InputError
from yolomg.model.device import fastest_dtype
from yolomg.model.network import Network
from yolomg.training.config import TrainConfig

ITERATIONS = 5
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
"""Of the polynomial that each iteration applies to the singular values."""
NOMINAL_BATCH = 64
"""YOLOv5 states SGD's rate for a loss that is summed over the samples, and the decay for this many. Ours is a mean."""


def rate_at(progress: float, config: TrainConfig) -> float:
    """Up in a straight line, then down in one. `progress` runs from 0 to 1."""
    height = max(min(progress / config.warm_up, (1 - progress) / (1 - config.warm_up)), 0)
    peak = config.rate * (config.step_samples if config.optimizer == "sgd" else 1)
    return peak * (config.final_rate + (1 - config.final_rate) * height)


def orthogonalise(matrices: Tensor, shortcut: bool = False) -> Tensor:
    """Bring every singular value of (N, rows, columns) matrices near 1, by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.square().sum((1, 2), keepdim=True).sqrt() + 1e-12)
    x = x.to(fastest_dtype(x.device) if x.shape[1] > 32 else torch.float32).contiguous()
    if shortcut and x.dtype == torch.float32 and x.shape[2] > 2 * x.shape[1]:
        x = whitening(x @ x.mT) @ x
    else:
        for _ in range(ITERATIONS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC), x, beta=LINEAR)
    return x.mT if tall else x


def whitening(gram: Tensor) -> Tensor:
    """The product of the iteration's factors, from the Gram matrices alone: under half the work for a 3×3 kernel."""
    factors = []
    for left in reversed(range(ITERATIONS)):
        factors.append(factor := torch.baddbmm(gram, gram, gram, beta=CUBIC, alpha=QUINTIC))
        factor.diagonal(dim1=1, dim2=2).add_(LINEAR)
        if left:
            gram = factor @ gram @ factor
    return reduce(torch.bmm, reversed(factors))


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised. torch's own takes no convolutions, and always uses bfloat16."""

    def __init__(self, weights: list[Tensor], rate: float, decay: float, momentum: float, shortcut: bool) -> None:
        self.shortcut = shortcut
        super().__init__(weights, {"lr": rate, "weight_decay": decay, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            updates = self.directions(weights, group["momentum"])
            rows, columns = len(weights[0]), weights[0][0].numel()
            size = 0.2 * max(rows, columns) ** 0.5  # That of an AdamW update, so that one rate serves both.
            if used := [i for i, weight in enumerate(weights) if weight.grad is not None]:
                moving = [weights[i] for i in used]
                torch._foreach_mul_(moving, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_add_(moving, [updates[i] for i in used], alpha=-group["lr"] * size)

    def directions(self, weights: list[Tensor], momentum: float) -> Tensor:
        """The orthogonalised Nesterov momentum of weights of one shape, stacked."""
        # Channels last, as the weights lie in memory. The order of a matrix's columns does not matter.
        gradients = torch.stack([(torch.zeros_like(w) if w.grad is None else w.grad).movedim(1, -1) for w in weights])
        state = self.state[weights[0]]
        if not state:
            state["average"] = torch.zeros_like(gradients)
        state["average"].lerp_(gradients, 1 - momentum)
        updates = orthogonalise(gradients.lerp_(state["average"], momentum).flatten(2), self.shortcut)
        return gradients.copy_(updates.reshape(gradients.shape)).movedim(-1, 2)


def parameter_groups(network: Network) -> tuple[list[Tensor], list[Tensor]]:
    """What learns: the matrices that make features, and the rest. Those of the head and fusion give scores."""
    scorers = [part for part in (network.head, getattr(network, "fusion", None)) if isinstance(part, nn.Module)]
    scoring = {id(parameter) for module in scorers for parameter in module.parameters()}
    inner: list[Tensor] = []
    rest: list[Tensor] = []
    for parameter in network.parameters():
        if parameter.requires_grad:
            is_matrix = parameter.ndim > 1 and 1 < len(parameter) < parameter.numel()
            (inner if is_matrix and id(parameter) not in scoring else rest).append(parameter)
    if not inner + rest:
        raise InputError("Every parameter of this network is frozen, so it cannot learn.")
    return inner, rest


def make_optimizers(network: Network, config: TrainConfig) -> list[torch.optim.Optimizer]:
    inner, rest = parameter_groups(network)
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
        # The shortcut rounds differently. Beside the paper's network it saves nothing, so seeded results of that stand.
        return [adam, Muon(inner, config.rate, config.decay, config.momentum, shortcut=config.network != "paper")]
    adam.add_param_group({"params": inner, "weight_decay": config.decay})
    return [adam]


class WeightAverage:
    """An exponential average over about the last twentieth of the steps so far."""

    def __init__(self, network: Network) -> None:
        self.network = deepcopy(network).eval().requires_grad_(False)
        self.mine, self.theirs = (
            [t.detach() for t in (*n.parameters(), *n.buffers()) if t.is_floating_point()]
            for n in (self.network, network)
        )

    def update(self, step: int) -> None:
        torch._foreach_lerp_(self.mine, self.theirs, max(20 / (step + 20), 1e-4))
