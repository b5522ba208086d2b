"""Gives the measurements their footage, caches, runs and trainers, at full size on a GPU and scaled down without."""

import json
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import cv2
import torch
from joblib import Parallel, delayed
from measuring import seconds

import yolomg
from yolomg.core.devices import gpus_given
from yolomg.demo.footage import DESCRIPTOR, label_rows
from yolomg.demo.scene import film
from yolomg.model.device import pick_device
from yolomg.model.transfer import start_from
from yolomg.training.batches import Batch, Batches
from yolomg.training.config import TrainConfig, load_train_config
from yolomg.training.data import open_training_data
from yolomg.training.defaults import following_init, init_file, resolve
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.trainer import Trainer

ON_GPU = gpus_given()
DEVICE = "cuda" if ON_GPU else "cpu"
VIDEOS, FRAMES, WIDTH, HEIGHT = (16, 48, 1920, 1080) if ON_GPU else (3, 16, 320, 192)
TIMED_SECONDS = 4 if ON_GPU else 0
Figures = dict[str, Any]
"""A measurement fails if its figures have the key `disagrees`."""
wall_seconds = partial(seconds, clock=time.perf_counter)


def write_scene(folder: Path, seed: int) -> None:
    (folder / f"scene{seed}").mkdir(exist_ok=True)
    with (folder / f"scene{seed}.txt").open("w") as labels:
        for number, (frame, seen) in enumerate(film(seed, FRAMES, WIDTH, HEIGHT)):
            cv2.imwrite(str(folder / f"scene{seed}" / f"{number}.jpg"), frame[..., ::-1])
            labels.write(label_rows(number, seen))


def scaled(recipe: str, **settings: Any) -> dict[str, Any]:
    """Returns these training settings, with tiny samples and no loader processes unless there is a GPU."""
    side = {"size": 64} if recipe.startswith("paper-") else {"crop": 32}
    return {"device": DEVICE} | ({} if ON_GPU else side | {"batch": 4, "workers": 0, "stride": 4}) | settings


def budget(minutes: float) -> dict[str, float]:
    return {"minutes": minutes if ON_GPU else 0.02}


@dataclass(frozen=True)
class Bench:
    """Footage is generated when it is first needed, unless the user has given real footage for that purpose."""

    work: Path
    out: Path
    given_caches: list[Path]
    given_dataset: Path | None
    given_video: Path | None

    def scenes(self) -> Path:
        """Returns the descriptor of generated scenes, which are folders of JPEGs."""
        if not (descriptor := self.work / "scenes" / "dataset.yaml").exists():
            descriptor.parent.mkdir(exist_ok=True)
            Parallel(-1 if ON_GPU else 1)(delayed(write_scene)(descriptor.parent, seed) for seed in range(VIDEOS))
            names, held = [f"scene{seed}" for seed in range(VIDEOS)], max(VIDEOS // 4, 1)
            splits = {"train": names[held:], "val": names[:held]}
            descriptor.write_text(json.dumps(DESCRIPTOR | {"videos": "scene*/", "splits": splits}))
        return descriptor

    def replay(self, folder: Path, number: int, frames: int) -> Path:
        """Fills the folder with a long video that plays a scene back and forth. Each number gives another."""
        first, scene = divmod(number, VIDEOS)
        order = [*range(FRAMES), *range(FRAMES - 2, 0, -1)]
        folder.mkdir(parents=True)
        for frame in range(frames):
            source = self.scenes().with_name(f"scene{scene}") / f"{order[(first + frame) % len(order)]}.jpg"
            shutil.copyfile(source, folder / f"{frame}.jpg")
        return folder

    def caches(self) -> list[Path]:
        return self.given_caches or [
            yolomg.build(self.scenes(), cache=self.work / "cache", jobs=None if ON_GPU else 1).path
        ]

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.work))

    def weights(self, recipe: str) -> str | yolomg.Run:
        """Returns the shipped weights for `pretrained`, and otherwise a short run of the recipe, which is kept."""
        if recipe == "pretrained":
            return recipe
        cache, settings = self.caches()[0], scaled(recipe, **budget(0.5))
        if not (run := yolomg.Run(self.work / f"{cache.name}-{recipe}")).finished:
            yolomg.train(cache, recipe=recipe, out=run, resume=True, **settings)
        return run

    def trainer(self, recipe: str, **settings: Any) -> tuple[Trainer, Batches]:
        """Returns the trainer and the batches that a run of the recipe would have on the first cache."""
        config = following_init(load_train_config(recipe, scaled(recipe, **settings)), ())
        return trainer_for(config, self.caches()[:1])


def trainer_for(config: TrainConfig, caches: list[Path]) -> tuple[Trainer, Batches]:
    data, device = open_training_data(caches, config), pick_device(DEVICE)
    network = fresh_network(config := resolve(config, data, device), data)
    if config.init:
        start_from(network, init_file(config.init), data.first.classes)
    return Trainer(network, config, device), Batches(make_sampler(config, data), network.head)


def resident(batches: Batches, device: torch.device) -> list[Batch]:
    """Returns a few batches that are already on the device."""
    return [batches.batch(number).to(device) for number in range(4 if ON_GPU else 1)]


def samples_a_second(trainer: Any, stream: Iterator[Batch], warm_up_steps: int = 12) -> float:
    """Returns the rate of `trainer.step` on these batches after warming up, with the device's queue included."""
    for _ in range(warm_up_steps if ON_GPU else 1):
        losses = trainer.step([next(stream)], 0.5)
    losses.tolist()
    started, steps = time.perf_counter(), 0
    while not steps or time.perf_counter() - started < TIMED_SECONDS:
        losses, steps = trainer.step([next(stream)], 0.5), steps + 1
    losses.tolist()
    return steps * trainer.config.batch / (time.perf_counter() - started)
