"""Puts a run's parts together, and sets it going."""

import time
from collections.abc import Collection, Sequence

import torch

from yolomg.core.console import duration, say
from yolomg.core.distributed import World
from yolomg.core.errors import InputError, Stopped, require_extra
from yolomg.core.locations import new_run
from yolomg.model.checkpoint import Checkpoint, RunProvenance
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.model.network import Network
from yolomg.model.transfer import Transfer, start_from
from yolomg.preprocess.check.timing import label_warnings
from yolomg.samples.sampler import Sampler
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig
from yolomg.training.data import TrainingData
from yolomg.training.defaults import batch_on, init_file, leaving_cores_to_the_loader, resolve
from yolomg.training.failures import explaining_failure, resume_command
from yolomg.training.loop import Callback, Loop
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.provenance import after_resuming, after_transfer, new_provenance
from yolomg.training.run.checkpointer import Checkpointer
from yolomg.training.run.folder import Run, create, keep_source
from yolomg.training.run.loggers import LOGGERS
from yolomg.training.run.reporter import Reporter
from yolomg.training.schedule import Schedule
from yolomg.training.trainer import Trainer
from yolomg.training.validator import Validator


def device_for(config: TrainConfig, world: World) -> torch.device:
    """Chooses the device, and refuses what this machine cannot do before any data is staged."""
    device = pick_device(config.device)
    batch = batch_on(config, device, world)
    if batch % (unit := world.size * (4 if config.joined else 1)):
        raise InputError(f"batch={batch} cannot be shared among {world.size} processes. Use a multiple of {unit}.")
    for name in LOGGERS:
        if getattr(config, name):
            require_extra(name, name)
    if config.compile and device.type != "cuda":
        raise InputError(f"compile=true is for CUDA, and this run is on {device}. Leave it out.")
    return device


def require_validation(config: TrainConfig, data: TrainingData) -> None:
    if config.false_alarms is not None and not data.can_validate(config):
        raise InputError("`false_alarms` is measured on validation frames, and there are none. Add a val split.")
    if config.validations and "validations" in config.given and not data.can_validate(config):
        raise InputError("`validations` would have no effect: there is no validation video with a target.")


def require_statistics(trainer: Trainer, sampler: Sampler) -> None:
    """Raises if a batch is too small for the batch norms to take statistics from."""
    if trainer.norms and sampler.side <= trainer.network.head.grid and trainer.config.batch == trainer.world.size:
        raise InputError(
            f"One crop of {sampler.side} px leaves the coarsest batch norm a single value. Raise `batch` or `crop`."
        )


def starting_point(
    asked: TrainConfig, config: TrainConfig, data: TrainingData, resumed: Checkpoint | None
) -> tuple[Network, RunProvenance]:
    """Returns the network to train and its provenance, whether resumed, taken from `init` or made afresh."""
    provenance = new_provenance(asked, config, data)
    if resumed:
        provenance = after_resuming(provenance, resumed)
        return resumed.network(), provenance
    network = fresh_network(config, data)
    if not config.init:
        return network, provenance
    transfer = start_from(network, init_file(config.init), data.first.classes)
    say_transferred(transfer, config.init, data.first.classes)
    if (config.anchor or config.blend) and (transfer.fresh or transfer.kept_classes != list(data.first.classes)):
        raise InputError(f"`anchor` and `blend` would hold on to what {config.init} has never learnt. Set them to 0.")
    return network, after_transfer(provenance, transfer)


def say_transferred(transfer: Transfer, init: str, classes: list[str]) -> None:
    share, fresh, earlier, kept = transfer
    say(f"Loaded {min(share, 0.99) if fresh else share:.0%} of the parameters from {init}.")
    if fresh:
        say(f"These start afresh, wholly or in part: {', '.join(fresh)}.")
    if not earlier or not (new := [name for name in classes if name not in kept]):
        return
    if kept:
        say(f"The head keeps what it has learnt of {', '.join(kept)}, and starts afresh on {', '.join(new)}.")
    else:
        say(f"Every class starts afresh, and so does the threshold. The weights knew: {', '.join(earlier.classes)}.")


def introduce(data: TrainingData, config: TrainConfig, sampler: Sampler, device: torch.device, world: World) -> None:
    """Prints what the run trains on and how, with any warnings about the labels."""
    for number, part in enumerate(data.caches):
        loose = ", loose boxes" if part.loose else ""
        say(
            f"Training on {part.cache.name}, {part.train.title}: {len(part.train.clips)} video(s), "
            f"{(sampler.origins == number).sum():,} frames, '{part.cache.motion}' maps{loose}."
        )
    is_slow = config.network == "paper" and device.type == "cpu"
    say(f"Network: {config.network}." + (" On a CPU, the recipe `lite` is much faster." if is_slow else ""))
    say(
        f"{'Whole frames at' if config.size else 'Crops of'} {sampler.side} px in batches of {config.batch} on {device}"
        f"{f', shared among {world.size} processes' if world.size > 1 else ''}, "
        f"in {str(fastest_dtype(device)).removeprefix('torch.')}."
    )
    if not data.can_validate(config):
        say("There is no validation video with a target, so the last weights count as the best.")
    for part in data.caches if world.is_main else ():
        for warning in label_warnings(part.cache, part.train.clips + part.val.clips):
            say(warning)


def launch(
    data: TrainingData,
    asked: TrainConfig,
    device: torch.device,
    run: Run | None,
    world: World,
    resumed: Checkpoint | None = None,
    code: Collection[str] = (),
    own_callbacks: Sequence[Callback] = (),
) -> Run:
    """Sets up a run and trains it to its end. Without `run`, it takes a new folder under runs/."""
    if unused := [name for name in code if name not in (*asked.own_code, *data.recipe.own_code)]:
        raise InputError(f"--code {unused[0]}: neither this run's cue nor a part of its network has that name.")
    own_code = list(dict.fromkeys([*asked.own_code, *code]))
    world.all_max(0)
    started = time.monotonic()  # After staging, which a time budget must not pay for.
    config = resolve(asked, data, device, world, bool(resumed))
    require_validation(config, data)
    network, provenance = starting_point(asked, config, data, resumed)
    sampler = make_sampler(config, data, code, network.neighbours)
    batches, trainer = Batches(sampler, network.head, world), Trainer(network, config, device, world)
    require_statistics(trainer, sampler)
    if ":" in config.network and "objectness" in config.given:
        trainer.require_term("objectness", batches.batch(0).to(device))
    introduce(data, config, sampler, device, world)

    run = Run(world.broadcast_text(str(run or new_run(data.first.name)) if world.is_main else ""))
    with (
        explaining_failure(run, trainer, bool(resumed), own_code),
        leaving_cores_to_the_loader(config, device),
    ):
        callbacks = list[Callback]()
        if world.is_main:
            if not resumed:
                create(run, provenance)
            keep_source(run, config.own_code)
            keep_source(run, [cue for cue in data.recipe.own_code if cue in code])
            loggers = [logger(run) for name, logger in LOGGERS.items() if getattr(config, name)]
            callbacks = [Reporter(run, data.val.title), Checkpointer(run, provenance), *loggers, *own_callbacks]
        validator = Validator(data, config, provenance.start_confidence)
        schedule = Schedule(config, config.epochs * len(sampler), started)
        loop = Loop(trainer, batches, schedule, callbacks, validator, bool(config.hard_negatives), run.path)
        if resumed and resumed.resume:
            loop.restore(resumed.resume, resumed.model)
        loop.run()
    if not loop.finished:
        raise Stopped(f"Stopped and saved. Continue with {resume_command(run, own_code)}.")
    if loop.stopping:
        raise Stopped(f"Stopped just as {run} finished.")
    say(f"Trained in {duration(loop.schedule.elapsed)}. Weights: {run.best}. Plots and results.csv: {run}.")
    return run
