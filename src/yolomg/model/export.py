"""Exports a network as ONNX, with metadata that tells a caller how to feed it."""

import logging
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from yolomg.core.errors import InputError, require_extra
from yolomg.core.files import write_output
from yolomg.core.locations import PRETRAINED, PRETRAINED_ONNX, weights_file
from yolomg.model.card import SIDE_MULTIPLE, as_metadata
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.network import Network
from yolomg.motion.levels import at_rest


class WithBoxes(nn.Module):
    """Wraps a network so that it returns decoded boxes in place of the head's raw outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.for_inference()

    def forward(self, frames: Tensor, maps: Tensor) -> tuple[Tensor, ...]:
        """Returns (N, candidates, 4) boxes, (N, candidates, classes) confidences, and any score for whatever flies."""
        boxes, scores = self.network.head.decode(self.network(frames, maps))
        return (boxes, scores[..., :-1], scores[..., -1:]) if self.network.head.flying else (boxes, scores)


@contextmanager
def silenced_exporter() -> Iterator[None]:
    """Silences the exporter's warnings about its own internals, and about operators that no network here uses."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def export(
    weights: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    code: str | Collection[str] = (),
) -> Path:
    """Write a checkpoint, a run's best weights or `pretrained` as ONNX, and return the file.

    By default it lies beside the weights, or for `pretrained` in the current folder.
    """
    source = weights_file(None if weights is None else Path(weights))
    path = Path(out or (Path(source.name) if source == PRETRAINED else source).with_suffix(".onnx"))
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: expected a file whose name ends in .onnx.")
    if source.suffix.lower() == ".onnx":
        raise InputError(f"{source} is ONNX already. Name a checkpoint or a run.")
    content = PRETRAINED_ONNX.read_bytes() if source == PRETRAINED else as_onnx(source, code)
    write_output(path, content)
    return path


def as_onnx(source: Path, code: str | Collection[str] = ()) -> bytes:
    checkpoint = load_checkpoint(source, code)
    network = checkpoint.network()
    rows, columns = (torch.export.Dim(name, min=1) for name in ("rows", "columns"))
    maps = np.stack([at_rest(96, 128, network.architecture.rest)] * 2)
    frames = torch.zeros(2, 96, 128, network.geometry.frame_channels, dtype=torch.uint8)
    return onnx_model(
        WithBoxes(network).eval(),
        {"frames": frames, "maps": torch.from_numpy(maps)},
        {1: SIDE_MULTIPLE * rows, 2: SIDE_MULTIPLE * columns},
        ["boxes", "scores", "flying"] if network.head.flying else ["boxes", "scores"],
        as_metadata(checkpoint.card(source), network.geometry),
    )


def onnx_model(
    module: nn.Module, inputs: dict[str, Tensor], free: dict[int, Any], outputs: list[str], metadata: dict[str, str]
) -> bytes:
    """Returns the module as ONNX for any batch. `free` holds the other axes whose lengths may vary."""
    require_extra("onnx", "onnx", "onnxscript")
    import onnx

    # torch 2.9 cannot trace a range that includes a batch of one. The file records no range, and so takes one too.
    free = free | {0: torch.export.Dim("batch", min=2)}
    with silenced_exporter(), torch.no_grad():
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=(free,) * len(inputs),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())
