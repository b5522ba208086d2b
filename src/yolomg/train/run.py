"""`yolomg train`: starts a run, or continues one."""

import hashlib
import json
import time
from importlib.metadata import version
from pathlib import Path

import torch

from yolomg.check.timing import label_warnings
from yolomg.console import duration, say
from yolomg.errors import InputError
from yolomg.locations import new_run
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.settings import validate
from yolomg.train.batches import Batches
from yolomg.train.config import TrainConfig
from yolomg.train.folder import RunFolder
from yolomg.train.learner import Learner
from yolomg.train.loop import Loop
from yolomg.train.plots import plot_batch
from yolomg.train.prepare import TrainingData, fresh_network, open_training_data, settle
from yolomg.train.sampler import CropSampler
from yolomg.train.schedule import Schedule

MACHINE_SETTINGS = {"device", "workers", "stage"}
"""The settings that may change when a run is resumed."""


def describe_run(config: TrainConfig, data: TrainingData) -> Checkpoint:
    """What config.yaml and every checkpoint say about a run."""
    return {
        "config": config.model_dump(),
        "motion": {"name": data.cache.motion, **data.cache.recipe},
        "dataset": data.cache.name,
        "cache": str(data.origin),
        "classes": data.cache.classes,
        "splits": {split.name: split.title for split in (data.train, data.val)},
        "versions": {name: version(name) for name in ("yolomg", "torch", "numpy")},
    }


def introduce(data: TrainingData, sampler: CropSampler, device: torch.device) -> None:
    say(
        f"Training on {data.cache.name}, {data.train.title}: {len(data.train.clips)} video(s), "
        f"{len(sampler):,} frames, '{data.cache.motion}' maps.\n"
        f"Crops of {sampler.side} px on {device}, in {str(fastest_dtype(device)).removeprefix('torch.')}."
    )
    if not data.val.clips:
        say("There is no validation video, so the last weights count as the best.")
    for warning in label_warnings(data.cache, data.train.clips + data.val.clips):
        say(warning)


def train(cache: Path, config: TrainConfig, out: Path | None, resumed: Checkpoint | None = None) -> Path:
    """Returns the run's folder: `out`, or a new one under runs/."""
    if out and not resumed:
        RunFolder(out).require_unused()
    device, data = pick_device(config.device), open_training_data(cache, config)
    started = time.monotonic()  # After staging, which a time budget must not pay for.
    if resumed:
        data = data.restricted_to(resumed["videos"])
    config = settle(config, data, device)
    assert config.crop is not None
    sampler = CropSampler(data.train.clips, config, config.crop)
    introduce(data, sampler, device)

    description = describe_run(config, data)
    clips = data.train.clips + data.val.clips
    stamp = description | {
        "trained_on": [clip.record["source"] for clip in data.train.clips],
        "videos": {split.name: [clip.name for clip in split.clips] for split in (data.train, data.val)},
        "data_digest": hashlib.sha256(json.dumps([clip.record for clip in clips]).encode()).hexdigest(),
    }
    learner = Learner(fresh_network(config, data), config, device)
    if resumed:
        if any(stamp[key] != resumed[key] for key in ("data_digest", "motion")):
            raise InputError(f"{cache}: its videos, labels or maps have changed since {out} began. Start a new run.")
        learner.network.head.anchors.copy_(resumed["model"]["head.anchors"])
    batches = Batches(sampler, learner.network.head)
    run = RunFolder(out or new_run(data.cache.name))
    loop = Loop(learner, batches, data, Schedule(config, len(sampler), started), run, stamp)
    if resumed:
        loop.restore(resumed)
    else:
        run.start(description)
        plot_batch(batches.images(0), run.path / "train_batch.jpg")
    say(f"Writing to {run.path}.")
    try:
        loop.train()
    except torch.OutOfMemoryError:
        raise InputError(f"{device} ran out of memory. Try a lower batch or crop.") from None
    say(f"Trained in {duration(loop.schedule.elapsed)}. Weights: {run.best}. Plots and results.csv: {run.path}.")
    return run.path


def resume(out: Path, cache: Path | None, overrides: dict[str, str]) -> Path:
    checkpoint = load_checkpoint(RunFolder(out).last)
    if "resume" not in checkpoint:
        say(f"{out} has already finished.")
        return out
    before, config = (
        TrainConfig(**checkpoint["config"]),
        validate(TrainConfig, checkpoint["config"] | overrides, "--set"),
    )
    if changed := [key for key, value in config if value != getattr(before, key) and key not in MACHINE_SETTINGS]:
        raise InputError(
            f"{out} began with {changed[0]}={getattr(before, changed[0])}, which cannot change on --resume."
        )
    return train(cache or Path(checkpoint["cache"]), config, out, checkpoint)
