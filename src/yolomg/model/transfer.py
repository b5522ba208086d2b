"""Starts a network from one of our checkpoints, or from YOLOv5s's backbone."""

import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from yolomg.core.errors import InputError
from yolomg.model.architecture import Architecture
from yolomg.model.checkpoint import Checkpoint, as_checkpoint, load_tensors
from yolomg.model.network import Network

LEAST_SHARE = 0.01
"""Of the parameters. Two different networks share less than this, by chance."""
YOLOV5_ROLES = (
    (r"\.m\.(\d+)\.cv1\.", r".bottlenecks.\1.mix."),
    (r"\.m\.(\d+)\.cv2\.", r".bottlenecks.\1.spread."),
    (r"\.cv1\.", ".through."),
    (r"\.cv2\.", ".around."),
    (r"\.cv3\.", ".join."),
    (r"\.bn\.", ".norm."),
)


def from_yolov5s(name: str) -> str:
    """Our name for a tensor, or none.

    Its layers 1 to 6 are a strided convolution and a C3 for each of our last three stages.
    """
    if not (found := re.fullmatch(r"(?:module\.|model\.)*([1-6])(\..+)", name)):
        return ""
    stage, part = divmod(int(found[1]) + 1, 2)
    rest = found[2]
    for theirs, ours in YOLOV5_ROLES:
        rest = re.sub(theirs, ours, rest)
    return f"backbone.stages.{stage}.{part}{rest}"


def architecture_in(path: Path) -> Architecture | None:
    """None for a plain state dict."""
    content = load_tensors(path)
    return as_checkpoint(content, path).architecture if "format_version" in content else None


class Start(NamedTuple):
    share: float
    """Of the parameters, loaded."""
    fresh: list[str]
    """The network's parts of which some parameter was not."""
    checkpoint: Checkpoint | None
    """None for a plain state dict."""


def start_from(network: Network, path: Path) -> Start:
    content, checkpoint = load_tensors(path), None
    if "format_version" in content:
        checkpoint = as_checkpoint(content, path)
        offered = checkpoint.model
    else:
        inner = next((content[key] for key in ("model", "state_dict") if isinstance(content.get(key), dict)), content)
        offered = {from_yolov5s(str(name)): tensor for name, tensor in inner.items() if isinstance(tensor, Tensor)}
        if any(name.endswith(".conv.bias") for name in offered):
            raise InputError(f"{path}: its batch norms are fused into its convolutions. Save the unfused model's.")
    own = network.state_dict()
    fitting = {name: tensor for name, tensor in offered.items() if name in own and tensor.shape == own[name].shape}
    if not all(name in fitting for name in own if name.startswith("head.")):
        # A head's weights mean something only together with the anchors that they were learnt for.
        fitting = {name: tensor for name, tensor in fitting.items() if not name.startswith("head.")}
    counts = {name: parameter.numel() for name, parameter in network.named_parameters()}
    share = sum(counts.get(name, 0) for name in fitting) / sum(counts.values())
    if share < LEAST_SHARE:
        theirs = f"a '{checkpoint.architecture.network}' network" if checkpoint else "not a yolomg checkpoint"
        raise InputError(
            f"{path}: {'almost ' * bool(share)}none of its tensors fits this '{network.architecture.network}' network, "
            f"and it is {theirs}. `init` takes a checkpoint of the same network, or a YOLOv5s state dict."
        )
    for name in network.head.refitted:
        fitting.pop(f"head.{name}", None)
    with torch.no_grad():
        network.load_state_dict(fitting, strict=False)
    fresh = dict.fromkeys(name.partition(".")[0] for name in counts if name not in fitting)
    return Start(share, list(fresh), checkpoint)
