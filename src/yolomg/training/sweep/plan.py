"""A sweep's file, and the jobs that it stands for."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.errors import InputError
from yolomg.core.locations import caches_folder
from yolomg.core.settings import Settings, builtin_names, find_yaml, read_yaml, validate
from yolomg.model.device import pick_device
from yolomg.motion.recipe import NamedRecipe, load_motion_recipe
from yolomg.training.config import MACHINE_SETTINGS, TrainConfig, load_train_config

SWEEPS = "train/sweeps"


class Variant(Settings):
    name: str
    train: dict[str, str] = Field({}, description="Training settings.")
    motion: dict[str, str] = Field({}, description="Motion settings.")
    recipe: str | None = Field(None, description="A training recipe in place of the sweep's.")
    dataset: str | None = Field(None, description="Score on this dataset's cache, or on the cache at this path.")
    split: str | None = Field(None, description="Score on this split or subset.")
    beside: dict[str, str] = Field({}, description="More columns for the table, such as published figures.")


class Sweep(Settings):
    title: str = ""
    recipe: str = "crops"
    train: dict[str, str] = Field({}, description="Training settings for every variant.")
    maps: str = Field("default", description="The motion recipe that the variants change.")
    seeds: list[int] = Field([0, 1, 2], min_length=1)
    protocol: Literal["strict", "paper"] = "strict"
    split: str = "test"
    stride: int = Field(1, ge=1)
    variants: list[Variant] = Field(min_length=1)

    @field_validator("variants")
    @classmethod
    def _distinct(cls, variants: list[Variant]) -> list[Variant]:
        names = [variant.name for variant in variants]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two variants are named '{twice[0]}'")
        return variants


def read_sweep(name: str, changes: dict[str, Any]) -> tuple[Sweep, Path]:
    path = find_yaml(name, SWEEPS)
    sweep = validate(Sweep, written := read_yaml(path), path)
    if "recipe" in changes and any(variant.recipe for variant in sweep.variants):
        raise InputError(f"{path}: its variants name their own recipes, so --recipe cannot apply. Use --set.")
    return validate(Sweep, written | changes, "The command line"), path


@dataclass(frozen=True)
class Job:
    """One variant with one seed."""

    variant: Variant
    config: TrainConfig
    maps: NamedRecipe
    run: Path
    """Named by all that decides its weights, so that a finished run is reused and a stale one never is."""
    scored_on: Path
    split: str
    report: Path | None
    """None while the cache to score on is absent."""


def any_maps(path: Path) -> Cache:
    """For what does not depend on the maps: labels and splits."""
    return open_cache(path, next(iter(Layout.open(path).recipe_names()), None))


def cache_named(dataset: str, own: Cache) -> Path:
    """Beside the sweep's own cache, or where caches go by default, or at that very path."""
    places = [own.path.parent / dataset, caches_folder() / dataset, Path(dataset)]
    return own.path if dataset == own.name else next((path for path in places if path.is_dir()), places[0]).absolute()


def contents(cache: Cache, splits: list[str]) -> str:
    videos = [video for split in splits for video in cache.videos_of(split)]
    return short_hash(
        [videos, cache.digest(videos), [cache.layout.stored_stride(video) for video in videos if video in cache]]
    )


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def settings_of(
    sweep: Sweep, variant: Variant, path: Path, overrides: dict[str, str]
) -> tuple[TrainConfig, NamedRecipe]:
    def located(recipe: str, folder: str) -> str:
        nearby = path.parent / recipe
        return str(nearby) if recipe.lower() not in builtin_names(folder) and nearby.is_file() else recipe

    settings: dict[str, Any] = {}
    for layer in (sweep.train, overrides, variant.train):
        layer = {key.strip().lower(): value for key, value in layer.items()}
        settings |= ({"minutes": None} if "epochs" in layer else {}) | layer
    origin = f"{path}, variant '{variant.name}'"
    if reserved := sorted({"seed", "motion"} & settings.keys()):
        raise InputError(
            f"{origin}: a sweep sets `{reserved[0]}` itself. Use `seeds`, `maps` and a variant's `motion`."
        )
    config = load_train_config(located(variant.recipe or sweep.recipe, "train"), settings, origin)
    return config, load_motion_recipe(located(sweep.maps, "preprocess"), variant.motion, origin)


def plan_jobs(sweep: Sweep, path: Path, cache: Cache, overrides: dict[str, str], out: Path) -> list[Job]:
    data, jobs, runs = contents(cache, training_splits(cache)), [], dict[str, Path]()
    for variant in sweep.variants:
        base, maps = settings_of(sweep, variant, path, overrides)
        scored_on, split = cache_named(variant.dataset or cache.name, cache), (variant.split or sweep.split).lower()
        eval_set = contents(any_maps(scored_on), [split]) if scored_on.is_dir() else None
        start = base.init and hashlib.sha256(Path(base.init).expanduser().read_bytes()).hexdigest()
        # The device decides the default crop, and how far a time budget goes.
        device = pick_device(base.device).type if base.minutes or not (base.crop or base.size) else None
        for seed in dict.fromkeys(sweep.seeds):
            config = base.model_copy(update={"seed": seed})
            key = short_hash(
                [config.model_dump(exclude=MACHINE_SETTINGS | {"init"}), start, maps.recipe.key, data, device]
            )
            slug = re.sub(r"\W+", "-", variant.name.lower()).strip("-")[:60]
            run = runs.setdefault(key, next(out.glob(f"*-{key}"), out / f"{slug}-seed{seed}-{key}"))
            report = run / "eval" / f"{scored_on.name}-{split}-stride{sweep.stride}-{sweep.protocol}-{eval_set}"
            jobs.append(Job(variant, config, maps, run, scored_on, split, report if eval_set else None))
    return jobs


def training_splits(cache: Cache) -> list[str]:
    return ["train", "val"] if "val" in cache.splits else ["train"]
