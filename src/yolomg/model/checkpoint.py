"""Checkpoints: dicts of tensors and plain values, which load with `weights_only=True`."""

import io
import warnings
from pathlib import Path
from typing import Any

import torch

from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.model.network import Architecture, Network

FORMAT_VERSION = 1
REQUIRED = ("architecture", "model", "classes", "motion", "confidence", "config", "trained_on")
Checkpoint = dict[str, Any]


def on_cpu(value: Any) -> Any:
    """So that a checkpoint from a GPU loads on any machine."""
    if isinstance(value, dict):
        return {key: on_cpu(item) for key, item in value.items()}
    if isinstance(value, list):
        return [on_cpu(item) for item in value]
    return value.cpu() if isinstance(value, torch.Tensor) else value


def save_checkpoint(path: Path, network: Network, entries: Checkpoint) -> None:
    head = {"format_version": FORMAT_VERSION, "architecture": network.architecture.model_dump()}
    content = io.BytesIO()
    torch.save(on_cpu(head | {"model": network.state_dict()} | entries), content)
    write_atomically(path, [content.getbuffer()])


def load_tensors(path: Path) -> dict[Any, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Train with `make train`, or name a run's weights/best.pt.")
    try:
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # On a file of another kind, the unpickler can raise almost anything.
        raise InputError(
            f"{path}: not a yolomg checkpoint. It is damaged, another kind of file, or a pickled model, "
            "which is never loaded because it can run code."
        ) from None
    return content if isinstance(content, dict) else {}


def as_checkpoint(checkpoint: dict[Any, Any], path: Path) -> Checkpoint:
    if not isinstance(checkpoint.get("format_version"), int):
        raise InputError(f"{path}: not a yolomg checkpoint. Name a run's weights/best.pt.")
    if checkpoint["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {checkpoint['format_version']} is newer than this yolomg's. Upgrade yolomg."
        )
    if missing := [key for key in REQUIRED if key not in checkpoint]:
        raise InputError(f"{path}: not a yolomg checkpoint, as it has no `{missing[0]}`. Name a run's weights/best.pt.")
    return checkpoint


def load_checkpoint(path: Path) -> Checkpoint:
    return as_checkpoint(load_tensors(path), path)


def network_of(checkpoint: Checkpoint) -> Network:
    network = Network(Architecture(**checkpoint["architecture"]))
    network.load_state_dict(checkpoint["model"])
    return network
