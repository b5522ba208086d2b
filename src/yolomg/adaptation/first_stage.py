"""Tunes the first stage on a site's frames, with planted drones to remind it of all the others."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
import torch

from yolomg.cache.reader import Clip
from yolomg.core.console import progress
from yolomg.core.errors import InputError
from yolomg.model.checkpoint import Checkpoint
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.crops import CropSampler
from yolomg.samples.sampler import Source
from yolomg.training.batches import Batches, load
from yolomg.training.config import TrainConfig
from yolomg.training.fine_tuning import safe_settings
from yolomg.training.prepare import default_workers, leaving_cores_to_the_loader
from yolomg.training.trainer import Trainer

CROPS: dict[str, Any] = {"crop": 128, "batch": 16, "on_target": 0.75, "blank": 0.03, "hard_negatives": 0.3}
"""As the shipped weights were trained, with more of the false alarms."""


def tuned_first_stage(
    start: Checkpoint,
    recipe: MotionRecipe,
    clips: Sequence[Clip],
    false_alarms: Sequence[tuple[str, int, np.ndarray]],
    samples: int,
    seed: int,
    device: torch.device,
) -> dict[str, torch.Tensor]:
    """`false_alarms` has the video, frame and centre of each."""
    parts = start.architecture.model_dump(exclude={"classes", "rest"})
    config = TrainConfig(**parts | CROPS | safe_settings(start, start.classes) | {"seed": seed})
    # Boxes that are drawn in another style would change the scale of the chips that the classifier knows.
    source = Source(clips, recipe, loose=True)
    sampler = CropSampler([source], config, CROPS["crop"])
    indices = {(clip.name, frame): index for index, (clip, frame) in enumerate(map(sampler.frame, range(len(sampler))))}
    rows = [(indices[name, frame], *centre) for name, frame, centre in false_alarms if (name, frame) in indices]
    sampler.hard_negatives = np.array(rows).round().astype(int).reshape(-1, 3)
    trainer, steps = Trainer(network := start.network(), config, device), max(samples // config.batch, 1)
    batches = Batches(sampler, network.head, trainer.world)
    with (
        leaving_cores_to_the_loader(config, device),
        progress("Tuning the first stage", steps * config.batch, "samples") as advance,
        closing(load(batches, 0, default_workers(config, device), device)) as stream,
    ):
        for step in range(steps):
            trainer.step([next(stream)], step / steps)
            advance(config.batch)
        trainer.finish(batches)
    if not trainer.is_finite():
        raise InputError("The first stage's loss is not finite. Try another seed.")
    return trainer.average.network.state_dict()
