"""Tunes the first stage on a site's frames, with planted drones to remind it of all the others."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from yolomg.cache.reader import Clip
from yolomg.core.console import progress
from yolomg.core.errors import InputError, Stopped
from yolomg.model.checkpoint import Checkpoint
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.crops import CropSampler
from yolomg.samples.sampler import TrainingSource
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig
from yolomg.training.defaults import default_workers, leaving_cores_to_the_loader, safe_settings
from yolomg.training.loop import Callback, Loop, NotFinite
from yolomg.training.schedule import Schedule
from yolomg.training.trainer import Trainer

CROPS: dict[str, Any] = {"crop": 128, "batch": 16, "on_target": 0.75, "blank": 0.03, "hard_negatives": 0.3}
"""These are the settings that the shipped weights were trained with, but with more crops of false alarms."""


class ProgressBar(Callback):
    def __init__(self, advance: Callable[[int], None]) -> None:
        self.advance = advance

    def on_step(self, loop: Loop) -> None:
        self.advance(loop.config.step_samples)


def tuned_first_stage(
    start: Checkpoint,
    recipe: MotionRecipe,
    clips: Sequence[Clip],
    false_alarms: Sequence[tuple[str, int, np.ndarray]],
    samples: int,
    seed: int,
    device: torch.device,
) -> dict[str, torch.Tensor]:
    """Returns the tuned state dict. Each of `false_alarms` is a video's name, a frame and a centre."""
    parts = start.architecture.model_dump(exclude={"classes", "rest"})
    config = TrainConfig(**parts | CROPS | safe_settings(start, start.classes) | {"seed": seed})
    config = config.with_settings({"workers": default_workers(config, device)})
    # Boxes that are drawn in another style would change the scale of the chips that the classifier knows.
    source = TrainingSource(clips, recipe, loose=True)
    sampler = CropSampler([source], config, CROPS["crop"], recipe.shown)
    indices = {(clip.name, frame): index for index, (clip, frame) in enumerate(map(sampler.frame, range(len(sampler))))}
    rows = [(indices[name, frame], *centre) for name, frame, centre in false_alarms if (name, frame) in indices]
    sampler.hard_negatives = np.array(rows).round().astype(int).reshape(-1, 3)
    trainer = Trainer(start.network(), config, device)
    schedule = Schedule(config, samples - samples % config.batch, time.monotonic())
    steps = schedule.steps + schedule.refit_steps(schedule.steps)
    with (
        leaving_cores_to_the_loader(config, device),
        progress("Tuning the first stage", steps * config.batch, "samples") as advance,
    ):
        loop = Loop(trainer, Batches(sampler, trainer.network.head), schedule, [ProgressBar(advance)])
        try:
            loop.run()
        except NotFinite:
            raise InputError("The first stage's loss is not finite. Try another seed.") from None
    if loop.stopping:
        raise Stopped("Stopped while tuning the first stage. No weights were saved.")
    return trainer.average.network.state_dict()
