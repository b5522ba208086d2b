"""Checks that a GPU gives the CPU's losses, scores and boxes, and that a run on it stops and resumes."""

import signal
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import torch

import yolomg
from gpu_parts.bench import DEVICE, ON_GPU, Bench, Figures, scaled
from yolomg.core.boxes import iou
from yolomg.core.errors import Stopped
from yolomg.model.checkpoint import load_checkpoint
from yolomg.model.device import fastest_dtype, full_precision
from yolomg.training.trainer import Trainer

CPU = torch.device("cpu")
SCORE_TOLERANCE = 0.005


def judged(differences: dict[str, tuple[float, float]]) -> Figures:
    """Takes each difference with its limit, and returns the differences with the names of any that exceed theirs."""
    beyond = [name for name, (difference, limit) in differences.items() if not difference <= limit]
    return {name: float(pair[0]) for name, pair in differences.items()} | ({"disagrees": beyond} if beyond else {})


def relative_difference(ours: torch.Tensor, reference: torch.Tensor) -> float:
    return float((ours.cpu() - reference.cpu()).norm() / reference.norm().cpu())


def losses(bench: Bench, recipe: str) -> Figures:
    """Compares one pass in float32, and then some whole steps in the precision that each device trains in."""
    trainer, batches = bench.trainer(recipe, crop=64, batch=16)
    outcomes = []
    for device in (CPU, trainer.device):
        # In training mode, the CPU's batch norm would take its statistics in parts.
        copy, batch = deepcopy(trainer.network).place(device).eval(), batches.batch(0).to(device)
        with full_precision(device):
            terms = torch.stack([*copy.head.loss(copy(batch.frames, batch.maps), batch.targets).values()])
            terms.sum().backward()
        outcomes.append([terms.detach(), torch.cat([weight.grad.flatten() for weight in copy.parameters()])])
    of_losses, of_gradients = (relative_difference(ours, cpus) for cpus, ours in zip(*outcomes, strict=True))

    pair, steps = (Trainer(deepcopy(trainer.network), trainer.config, CPU), trainer), range(16 if ON_GPU else 1)
    cpus, ours = (sum(one.step([batches.batch(n).to(one.device)], 0.5) for n in steps) for one in pair)
    waits = 0
    if ON_GPU and fastest_dtype(trainer.device) == torch.bfloat16:  # float16's loss scaler must see the gradients.
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.step([batch], 0.5)
        except RuntimeError:
            waits = 1
        torch.cuda.set_sync_debug_mode("default")
    return judged(
        {
            "relative difference of the losses in float32": (of_losses, 1e-2),
            "relative difference of the gradients in float32": (of_gradients, 1e-2),
            f"relative difference of the losses over {len(steps)} steps": (relative_difference(ours, cpus), 0.1),
            "steps that wait for the GPU": (waits, 0),
        }
    )


def resuming(bench: Bench, recipe: str) -> Figures:
    """Sends SIGTERM halfway through a short run, and resumes the run."""

    def stepping(self: Trainer, *arguments: Any) -> torch.Tensor:
        if self.steps + 1 == steps // 2:
            signal.raise_signal(signal.SIGTERM)
        return step(self, *arguments)

    steps, batches, run = 200 if ON_GPU else 6, bench.trainer(recipe)[1], yolomg.Run(bench.new_folder())
    epochs = steps * batches.config.batch / len(batches.sampler)
    step, Trainer.step = Trainer.step, stepping
    with suppress(Stopped):
        yolomg.train(bench.caches()[0], recipe=recipe, out=run, **scaled(recipe, epochs=epochs))
    assert not run.finished, "The run did not stop."
    stopped = load_checkpoint(run.last).step
    assert yolomg.train(out=run, resume=True).finished
    return {"stopped at step": stopped, "finished at step": load_checkpoint(run.last).step}


def scores(bench: Bench, recipe: str) -> Figures:
    """Runs `eval` and `predict` on both devices. On the CPU, the shipped weights run on ONNX Runtime."""
    weights, cache, devices = bench.weights(recipe), yolomg.open_cache(bench.caches()[0]), ("cpu", DEVICE)
    clips = [cache[name] for name in cache.splits["val"]]
    pixels = sum(len(clip) * clip.width * clip.height for clip in clips)
    # The paper's network takes seconds for a 1080p frame on a CPU.
    stride = clips[0].stride * -(-pixels // (clips[0].stride * (16 if recipe == "crops" else 100) * 1920 * 1080))
    cpus, ours = (
        yolomg.evaluate(weights, cache=cache.path, split="val", stride=stride, device=one, out=bench.new_folder())
        for one in devices
    )
    differences = {
        f"difference in {name}": (abs(getattr(ours, name) - getattr(cpus, name)), SCORE_TOLERANCE)
        for name in ("ap50", "ap_centre")
    }
    frames = [clips[0].frame(number) for number in clips[0].stored[:6]]
    how = {"confidence": 0.01, "link": False, "mode": "guided" if recipe == "lite" else "whole"}
    misfits, changes = [], []
    for theirs, mine in zip(*(yolomg.Detector.load(weights, d).predict(frames, **how) for d in devices), strict=True):
        for box, confidence in zip(theirs.xyxy, theirs.confidence, strict=True):
            if confidence > 0.05:
                overlaps = np.append(iou(box, mine.xyxy), 0)
                misfits.append(1 - overlaps.max())
                changes.append(abs(np.append(mine.confidence, 0)[overlaps.argmax()] - confidence))
    differences["largest 1 - IoU of a box"] = max(misfits, default=0), 0.02
    differences["largest difference in a confidence"] = max(changes, default=0), SCORE_TOLERANCE
    return {"AP by centre": ours.ap_centre, "boxes compared": len(misfits)} | judged(differences)
