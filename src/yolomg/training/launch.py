"""Puts a run's parts together, sets it going, and says how it ended."""

import errno
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from typing import Any

import torch

from yolomg.core.console import duration, say
from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.distributed import World
from yolomg.core.errors import InputError, Stopped, require_extra
from yolomg.core.locations import new_run
from yolomg.core.version import code_digest
from yolomg.model.checkpoint import Checkpoint
from yolomg.model.device import fastest_dtype, pick_device
from yolomg.model.network import Network
from yolomg.model.transfer import start_from
from yolomg.preprocess.check.timing import label_warnings
from yolomg.samples.sampler import Sampler
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig
from yolomg.training.data import TrainingData
from yolomg.training.loop import Callback, Loop, NotFinite
from yolomg.training.prepare import (
    cutouts_digest,
    fresh_network,
    init_file,
    leaving_cores_to_the_loader,
    make_sampler,
    resolve_defaults,
    with_default_batch,
)
from yolomg.training.run.checkpointer import Checkpointer
from yolomg.training.run.folder import Run, clear_if_unsaved, create
from yolomg.training.run.logger import Logger, TensorBoard
from yolomg.training.trainer import Trainer
from yolomg.training.validator import Validator

DESCRIBED = ("config", "motion", "dataset", "cache", "classes", "splits", "versions", "code", "caches")
"""The fields of a checkpoint that config.yaml shows."""
FULL = {errno.ENOSPC: "The disk is full", errno.EDQUOT: "The disk quota is used up"}


def fit_to_machine(config: TrainConfig, world: World) -> tuple[TrainConfig, torch.device]:
    """Chooses the device and its batch. Refuses what this machine cannot do, before any data is staged."""
    device = pick_device(config.device)
    config = with_default_batch(config, device, world)
    if config.batch % (unit := world.size * (4 if config.joined else 1)):
        raise InputError(
            f"batch={config.batch} cannot be shared among {world.size} processes. Use a multiple of {unit}."
        )
    if config.tensorboard:
        require_extra("tensorboard", "tensorboard")
    if config.compile and device.type != "cuda":
        raise InputError(f"compile=true is for CUDA, and this run is on {device}. Leave it out.")
    return config, device


def require_validation(config: TrainConfig, data: TrainingData) -> None:
    if config.false_alarms is not None and not data.can_validate(config):
        raise InputError("`false_alarms` is measured on validation frames, and there are none. Add a val split.")
    if config.validations and "validations" in config.given and not data.can_validate(config):
        raise InputError("`validations` would have no effect: there is no validation video with a target.")


def require_statistics(trainer: Trainer, sampler: Sampler) -> None:
    if trainer.norms and sampler.side <= trainer.network.head.grid and trainer.config.batch == trainer.world.size:
        raise InputError(
            f"One crop of {sampler.side} px leaves the coarsest batch norm a single value. Raise `batch` or `crop`."
        )


def new_provenance(asked: TrainConfig, config: TrainConfig, data: TrainingData) -> dict[str, Any]:
    """What every checkpoint of a run says about it."""
    validated = data.val.clips if data.can_validate(config) else []
    return {
        "asked": asked.model_dump(),
        "config": config.model_dump(),
        "motion": {"name": data.first.motion, **data.first.recipe},
        "dataset": data.name,
        "cache": str(data.caches[0].origin),
        "classes": data.first.classes,
        "splits": {"train": data.train.title, "val": data.val.title},
        "versions": {name: version(name) for name in ("yolomg", "torch", "numpy")},
        "code": [code_digest(config.own_code)],
        "caches": [part.record(config.stride).model_dump(exclude_none=True) for part in data.caches],
        "cutouts": cutouts_digest(config),
        "start_confidence": DEFAULT_CONFIDENCE,
        "trained_on": sorted({name for clip in data.train.clips for name in clip.identities}),
        "validated_on": sorted({name for clip in validated for name in clip.identities}),
    }


def inherit(provenance: dict[str, Any], earlier: Checkpoint) -> None:
    """Videos that earlier weights have seen stay seen."""
    for key in ("trained_on", "validated_on"):
        provenance[key] = sorted({*provenance[key], *getattr(earlier, key)})


def carry_over(provenance: dict[str, Any], resumed: Checkpoint) -> None:
    if provenance["cutouts"] != resumed.cutouts:
        raise InputError(f"The cut-outs in {resumed.config['cutouts']} have changed since the run began.")
    if provenance["code"] != resumed.code[-1:]:
        say("The code has changed since this run was saved. Its checkpoints will name both versions.")
    provenance["code"] = list(dict.fromkeys(resumed.code + provenance["code"]))
    provenance["asked"], provenance["start_confidence"] = resumed.asked, resumed.start_confidence
    inherit(provenance, resumed)


def starting_network(
    config: TrainConfig, data: TrainingData, resumed: Checkpoint | None, provenance: dict[str, Any]
) -> Network:
    if resumed:
        return resumed.network()
    network = fresh_network(config, data)
    if config.init:
        share, fresh, earlier, kept = start_from(network, init_file(config.init), data.first.classes)
        say(f"Loaded {min(share, 0.99) if fresh else share:.0%} of the parameters from {config.init}.")
        if fresh:
            say(f"These start afresh, wholly or in part: {', '.join(fresh)}.")
        if earlier:
            inherit(provenance, earlier)
        if earlier and kept:
            provenance["start_confidence"] = earlier.predict_confidence
            if new := [name for name in data.first.classes if name not in kept]:
                say(f"The head keeps what it has learnt of {', '.join(kept)}, and starts afresh on {', '.join(new)}.")
    return network


def introduce(data: TrainingData, config: TrainConfig, sampler: Sampler, device: torch.device, world: World) -> None:
    for number, part in enumerate(data.caches):
        say(
            f"Training on {part.cache.name}, {part.train.title}: {len(part.train.clips)} video(s), "
            f"{(sampler.origins == number).sum():,} frames, '{part.cache.motion}' maps{', loose boxes' * part.loose}."
        )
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


def resume_command(run: Run, config: TrainConfig) -> str:
    code = [word for name in config.own_code for word in ("--code", name)]
    return f"`{shlex.join(['yolomg', 'train', '--resume', '--out', str(run), *code])}`"


@contextmanager
def explaining_failure(run: Run, trainer: Trainer, is_resumed: bool) -> Iterator[None]:
    try:
        yield
    except NotFinite:
        raise InputError(
            f"The loss is no longer finite by step {trainer.steps}. {run.last} holds the last good weights. "
            "Try a lower rate."
        ) from None
    except torch.OutOfMemoryError:
        if is_resumed:  # Its batch cannot change.
            raise InputError(
                f"{trainer.device} ran out of memory. {run.last} is safe. Free some memory or use a larger device, "
                f"and continue with {resume_command(run, trainer.config)}."
            ) from None
        if not trainer.steps and trainer.world.is_main:  # Nothing is lost, and the folder can take other settings.
            run.last.unlink(missing_ok=True)
        raise InputError(
            f"{trainer.device} ran out of memory. Try a lower batch, with accumulate to make up for it."
        ) from None
    except OSError as error:
        if error.errno not in FULL:
            raise
        if run.last.exists():
            advice = f"continue from the last save with {resume_command(run, trainer.config)}"
        else:
            with suppress(OSError):
                clear_if_unsaved(run)
            advice = "run the same command again: nothing had been saved"
        raise InputError(f"{run}: {FULL[error.errno]}. Free some space and {advice}.") from None


def launch(
    data: TrainingData,
    asked: TrainConfig,
    device: torch.device,
    run: Run | None,
    world: World,
    resumed: Checkpoint | None = None,
) -> Run:
    """Without `run`, it takes a new folder under runs/."""
    world.all_max(0)
    started = time.monotonic()  # After staging, which a time budget must not pay for.
    config = resolve_defaults(asked, data, device)
    require_validation(config, data)
    provenance = new_provenance(asked, config, data)
    if resumed:
        carry_over(provenance, resumed)
    network, sampler = starting_network(config, data, resumed, provenance), make_sampler(config, data)
    batches, trainer = Batches(sampler, network.head, world), Trainer(network, config, device, world)
    require_statistics(trainer, sampler)
    if ":" in config.network and "objectness" in config.given:
        trainer.require_term("objectness", batches.batch(0).to(device))
    introduce(data, config, sampler, device, world)

    run = Run(world.broadcast_text(str(run or new_run(data.first.name)) if world.is_main else ""))
    with (
        explaining_failure(run, trainer, bool(resumed)),
        leaving_cores_to_the_loader(config, device),
        ExitStack() as open_files,
    ):
        callbacks = list[Callback]()
        if world.is_main:
            if not resumed:
                create(run, {key: provenance[key] for key in DESCRIBED})
            callbacks = [Logger(run, data.val.title), Checkpointer(run, provenance)]
            if config.tensorboard:
                callbacks.append(board := TensorBoard(run, resumed.step if resumed else 0))
                open_files.enter_context(closing(board.writer))
        validator = Validator(data, config, provenance["start_confidence"])
        loop = Loop(trainer, batches, validator, started, callbacks)
        if resumed and resumed.resume:
            loop.restore(resumed.resume, resumed.model)
        loop.run()
    if not loop.finished:
        raise Stopped(f"Stopped and saved. Continue with {resume_command(run, config)}.")
    if loop.stopping:
        raise Stopped(f"Stopped just as {run} finished.")
    say(f"Trained in {duration(loop.schedule.elapsed)}. Weights: {run.best}. Plots and results.csv: {run}.")
    return run
