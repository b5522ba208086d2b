"""Measures the size and the speed of a network on one whole 1080p frame."""

import json
import platform
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.core.version import digest_of_files
from yolomg.evaluation.reports.folder import PRETRAINED_HOME, home_of
from yolomg.inference.weights import is_pretrained, on_torch
from yolomg.motion.levels import at_rest

HEIGHT, WIDTH = 1080, 1920
TIMED_SECONDS = 0.5


class Cost(NamedTuple):
    parameters: int
    flops: int
    """A multiplication and an addition count as two."""
    frames_per_second: float
    device: str


def measure(weights: Path, code: Sequence[str]) -> Cost:
    """Counts a network's parameters and FLOPs, and times its fastest pass from a frame and map in memory to boxes."""
    detector = on_torch(weights, "auto", code).detector  # First, since it explains if torch is not installed.
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from yolomg.inference.torch_runtime import TorchRuntime

    assert isinstance(detector.runtime, TorchRuntime)
    network, device = detector.runtime.network, detector.runtime.device
    geometry = detector.geometry
    images = np.zeros((HEIGHT, WIDTH, geometry.frame_channels), np.uint8), at_rest(HEIGHT, WIDTH, geometry.rest)
    with FlopCounterMode(display=False) as counter:
        detector(*images)
    times = list[float]()
    while len(times) < 2 or sum(times) < TIMED_SECONDS:
        started = time.perf_counter()
        detector(*images)
        times.append(time.perf_counter() - started)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    name += f" with {torch.get_num_threads()} thread(s)" if device.type == "cpu" else ""
    return Cost(sum(map(torch.numel, network.parameters())), counter.get_total_flops(), 1 / min(times), name)


def cost_of(weights: Path, code: Sequence[str]) -> Cost | None:
    """Measures once on each machine, and keeps that in eval/cost.json. Returns None if the network cannot be built."""
    file = (PRETRAINED_HOME if is_pretrained(weights) else home_of(weights)) / "eval" / "cost.json"
    key, known = f"{digest_of_files([weights])} on {platform.node()}", {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        known = dict(json.loads(file.read_bytes()))
        return Cost(**known[key])
    try:
        cost = measure(weights, code)
    except InputError:
        return None
    with suppress(OSError):  # A colleague's run may be read-only.
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, [json.dumps(known | {key: cost._asdict()}, indent=1).encode()])
    return cost
