"""Chooses the device, and the precision that is fastest on it."""

import os
from contextlib import AbstractContextManager

import torch

from yolomg.core.errors import InputError


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
        if device.type == "cuda" and device.index is None:  # Under torchrun, each process takes its own GPU.
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f"device={name} is not available here. Use auto, cpu, mps, cuda or cuda:N.") from None
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def fastest_dtype(device: torch.device) -> torch.dtype:
    """A 16-bit type only where the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    dtype = fastest_dtype(device)
    return torch.autocast(device.type, None if dtype == torch.float32 else dtype, enabled=dtype != torch.float32)
