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
from yolomg.training.folder import RunFolder
from yolomg.training.journal import Journal
from yolomg.training.loop import Loop
from yolomg.training.plots import plot_batch
from yolomg.training.prepare import TrainingData, fresh_network, make_sampler, open_training_data, resolve_defaults
from yolomg.training.schedule import Schedule
from yolomg.training.trainer import Trainer


def describe_run(config: TrainConfig, data: TrainingData) -> dict[str, Any]:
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


def introduce(data: TrainingData, sampler: Sampler, device: torch.device, world: World) -> None:
    say(
        f"Training on {data.cache.name}, {data.train.title}: {len(data.train.clips)} video(s), "
        f"{len(sampler):,} frames, '{data.cache.motion}' maps.\n"
        f"{'Whole frames at' if sampler.config.size else 'Crops of'} {sampler.side} px on {device}"
        f"{f' in each of {world.size} processes' if world.size > 1 else ''}, "
        f"in {str(fastest_dtype(device)).removeprefix('torch.')}."
    )
    if not data.val.clips:
        say("There is no validation video, so the last weights count as the best.")
    for warning in label_warnings(data.cache, data.train.clips + data.val.clips) if world.is_main else ():
        say(warning)


def starting_point(
    config: TrainConfig, data: TrainingData, resumed: Checkpoint | None
) -> tuple[Network, dict[str, Any]]:
    """The network, and what checkpoints say about the data behind it."""
    network, splits = fresh_network(config, data), (data.train, data.val)
    videos = {split.name: [clip.name for clip in split.clips] for split in splits}
    trained_on = [clip.record["source"] for clip in data.train.clips]
    if resumed:
        network.load_state_dict(resumed.model)
        trained_on = resumed.trained_on
    elif config.init:
        share, earlier = start_from(network, Path(config.init).expanduser())
        say(f"Loaded {share:.0%} of the parameters from {config.init}.")
        trained_on = sorted({*trained_on, *earlier})
    digest = data.cache.digest([*videos["train"], *videos["val"]])
    return network, {"trained_on": trained_on, "videos": videos, "data_digest": digest}


def train(
    cache: Path, config: TrainConfig, out: Path | None, world: World = SINGLE_PROCESS, resumed: Checkpoint | None = None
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
    device, data = pick_device(config.device), open_training_data(cache, config)
    if config.compile and device.type != "cuda":
        raise InputError(f"compile=true is for CUDA, and this run is on {device}. Leave it out.")
    asked = {"asked": resumed.asked if resumed else config.model_dump()}
    world.all_max(0)
    started = time.monotonic()  # After staging, which a time budget must not pay for.
    if resumed:
        data = data.restricted_to(resumed.videos)
    config = resolve_defaults(config, data, device)
    sampler, description = make_sampler(config, data), describe_run(config, data)
    network, origins = starting_point(config, data, resumed)
    if resumed and origins["data_digest"] != resumed.data_digest:
        raise InputError(f"{cache}: its videos or labels have changed since {out} began. Start a new run.")
    introduce(data, sampler, device, world)

    run = RunFolder(Path(world.broadcast_text(str(out or new_run(data.cache.name)) if world.is_main else "")))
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
    out: Path, cache: Path | None, recipe: str | None, overrides: dict[str, Any], world: World = SINGLE_PROCESS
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
    cache = cache or Path(checkpoint.cache or "")
    # The machine may be another, so what was left open is settled anew. The maps may have another name by now.
    machine = asked.model_dump(include=MACHINE_SETTINGS) | now.model_dump(include=MACHINE_SETTINGS & overrides.keys())
    config = before.model_copy(update=machine | {"motion": with_trained_maps(checkpoint, cache).motion})
    return train(cache, config, out, world, checkpoint)
