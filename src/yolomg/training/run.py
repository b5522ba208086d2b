"""`yolomg train`: starts a run, or continues one."""

import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from yolomg.core.console import duration, say
from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError, require_extra
from yolomg.core.locations import new_run
from yolomg.core.settings import validate
from yolomg.evaluation.run import with_trained_maps
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.model.network import Network
from yolomg.model.transfer import start_from
from yolomg.preprocess.check.timing import label_warnings
from yolomg.samples.sampler import Sampler
from yolomg.training.batches import Batches
from yolomg.training.config import MACHINE_SETTINGS, TrainConfig, load_train_config
from yolomg.training.data import TrainingData, has_targets, open_training_data
from yolomg.training.folder import RunFolder
from yolomg.training.journal import Journal
from yolomg.training.loop import Loop
from yolomg.training.plots import plot_batch
from yolomg.training.prepare import fresh_network, make_sampler, resolve_defaults
from yolomg.training.schedule import Schedule
from yolomg.training.trainer import Trainer


def describe_run(config: TrainConfig, data: TrainingData) -> dict[str, Any]:
    """What config.yaml and every checkpoint say about a run."""
    return {
        "config": config.model_dump(),
        "motion": {"name": data.first.motion, **data.first.recipe},
        "dataset": data.name,
        "cache": str(data.caches[0].origin),
        "classes": data.first.classes,
        "splits": {"train": data.caches[0].train.title, "val": data.val.title},
        "versions": {name: version(name) for name in ("yolomg", "torch", "numpy")},
    }


def introduce(data: TrainingData, sampler: Sampler, device: torch.device, world: World) -> None:
    for number, part in enumerate(data.caches):
        say(
            f"Training on {part.cache.name}, {part.train.title}: {len(part.train.clips)} video(s), "
            f"{(sampler.origins == number).sum():,} frames, '{part.cache.motion}' maps."
        )
    say(
        f"{'Whole frames at' if sampler.config.size else 'Crops of'} {sampler.side} px on {device}"
        f"{f' in each of {world.size} processes' if world.size > 1 else ''}, "
        f"in {str(fastest_dtype(device)).removeprefix('torch.')}."
    )
    if not has_targets(data.val.clips, sampler.config.stride):
        say("There is no validation video with a target, so the last weights count as the best.")
    for part in data.caches if world.is_main else ():
        for warning in label_warnings(part.cache, part.train.clips + part.val.clips):
            say(warning)


def starting_point(
    config: TrainConfig, data: TrainingData, resumed: Checkpoint | None
) -> tuple[Network, dict[str, Any]]:
    """The network, and what checkpoints say about the data behind it."""
    network = fresh_network(config, data)
    trained_on = [clip.record["source"] for clip in data.train_clips]
    if resumed:
        network.load_state_dict(resumed.model)
        trained_on = resumed.trained_on
    elif config.init:
        share, earlier = start_from(network, Path(config.init).expanduser())
        say(f"Loaded {share:.0%} of the parameters from {config.init}.")
        trained_on = sorted({*trained_on, *earlier})
    validated = data.val.clips if has_targets(data.val.clips, config.stride) else []
    return network, {
        "trained_on": trained_on,
        "validated_on": [clip.record["source"] for clip in validated],
        "caches": [part.record() for part in data.caches],
    }


def train(
    caches: list[Path],
    config: TrainConfig,
    out: Path | None,
    world: World = SINGLE_PROCESS,
    resumed: Checkpoint | None = None,
) -> Path:
    """Returns the run's folder: `out`, or a new one under runs/."""
    if out and not resumed and world.is_main:
        RunFolder(out).require_unused()
    if config.batch % (unit := world.size * (4 if config.joined else 1)):
        raise InputError(
            f"batch={config.batch} cannot be shared among {world.size} processes. Use a multiple of {unit}."
        )
    if config.tensorboard:
        require_extra("tensorboard", "tensorboard")
    device, data = pick_device(config.device), open_training_data(caches, config)
    if config.compile and device.type != "cuda":
        raise InputError(f"compile=true is for CUDA, and this run is on {device}. Leave it out.")
    asked = {"asked": resumed.asked if resumed else config.model_dump()}
    world.all_max(0)
    started = time.monotonic()  # After staging, which a time budget must not pay for.
    if resumed:
        data = TrainingData(
            [part.restricted_to(was.videos) for part, was in zip(data.caches, resumed.caches, strict=True)]
        )
    config = resolve_defaults(config, data, device)
    sampler, description = make_sampler(config, data), describe_run(config, data)
    network, origins = starting_point(config, data, resumed)
    for now, was in zip(origins["caches"], resumed.caches if resumed else (), strict=False):
        if now.digest != was.digest:
            raise InputError(f"{now.path}: its videos or labels have changed since {out} began. Start a new run.")
    introduce(data, sampler, device, world)

    run = RunFolder(Path(world.broadcast_text(str(out or new_run(data.first.name)) if world.is_main else "")))
    batches = Batches(sampler, network.head, world)
    journal = Journal(Trainer(network, config, device, world), data, run, description | origins | asked)
    loop = Loop(journal, batches, Schedule(config, len(sampler), started))
    if resumed:
        loop.restore(resumed)
    elif world.is_main:
        run.start(description)
        plot_batch(batches.images(0), run.path / "train_batch.jpg")
    say(f"Writing to {run.path}.")
    try:
        loop.train()
    except torch.OutOfMemoryError:
        raise InputError(f"{device} ran out of memory. Try a lower batch, with accumulate to make up for it.") from None
    say(f"Trained in {duration(loop.schedule.elapsed)}. Weights: {run.best}. Plots and results.csv: {run.path}.")
    return run.path


def resume(
    out: Path, caches: list[Path], recipe: str | None, overrides: dict[str, Any], world: World = SINGLE_PROCESS
) -> Path:
    """Settings may be given again as they were first asked for, or as they were then settled."""
    checkpoint = load_checkpoint(RunFolder(out).last)
    before, asked = TrainConfig(**checkpoint.config), TrainConfig(**checkpoint.asked)
    now = (
        load_train_config(recipe, overrides)
        if recipe
        else validate(TrainConfig, checkpoint.config | overrides, "--set")
    )
    for key, value in now:
        if key not in MACHINE_SETTINGS and value not in (getattr(before, key), getattr(asked, key)):
            raise InputError(f"{out} began with {key}={getattr(before, key)}, which cannot change on --resume.")
    if not checkpoint.resume:
        say(f"{out} has already finished.")
        return out
    caches = caches or [Path(record.path) for record in checkpoint.caches]
    if len(caches) != len(checkpoint.caches):
        raise InputError(f"{out} began with {len(checkpoint.caches)} cache(s). Give all, in the same order, or none.")
    # The machine may be another, so what was left open is settled anew. The maps may have another name by now.
    machine = asked.model_dump(include=MACHINE_SETTINGS) | now.model_dump(include=MACHINE_SETTINGS & overrides.keys())
    config = before.model_copy(update=machine | {"motion": with_trained_maps(checkpoint, caches[0]).motion})
    return train(caches, config, out, world, checkpoint)
