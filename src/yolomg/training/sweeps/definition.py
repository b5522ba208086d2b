"""Reads and checks a sweep's YAML file."""

from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from yolomg.core.errors import InputError
from yolomg.core.runs import as_setting
from yolomg.core.settings import Settings, find_yaml, read_yaml, validate

SWEEPS = "train/sweeps"
TrainSettings = dict[str, str | list[str]]
Values = Annotated[list[str | list[str]], Field(min_length=1)]


class ScoredOn(Settings):
    """Names a set of frames to score on. Whatever it leaves out is taken from the sweep."""

    dataset: str | None = Field(None, description="Score on this dataset's cache, or on the cache at this path.")
    split: str | None = Field(None, description="Score on this split or subset, in place of the sweep's.")
    stride: int | None = Field(None, ge=1, description="Score every Nth frame, in place of the sweep's stride.")


class Variant(Settings):
    name: str = Field(description="The variant's row in the table has this name.")
    train: TrainSettings = Field({}, description="Train with these settings.")
    motion: dict[str, str | list[str]] = Field({}, description="Make the motion maps with these settings.")
    recipe: str | None = Field(None, description="Use this training recipe in place of the sweep's.")
    dataset: str | None = Field(None, description="Score only on this dataset's cache, or on the cache at this path.")
    split: str | None = Field(None, description="Score on this split or subset.")
    beside: dict[str, str] = Field({}, description="Add these columns to the table, as in `{Published AP: 0.78}`.")


class Sweep(Settings):
    title: str = Field("", description="The table has this title.")
    caches: list[str] = Field([], description="Train on these datasets or caches, unless the command names some.")
    recipe: str = Field("crops", description="Train with this recipe.")
    train: TrainSettings = Field({}, description="Train every variant with these settings.")
    maps: str = Field("default", description="The variants change this motion recipe.")
    seeds: list[int] = Field([0, 1, 2], min_length=1, description="Train each variant once with each of these seeds.")
    protocol: Literal["strict", "paper"] = Field("strict", description="Score by the protocol `strict` or `paper`.")
    match: Literal["iou", "centre"] = Field(
        "iou", description="Match by `iou` or `centre` for precision, recall and false alarms."
    )
    split: str = Field("val", description="Score on this split. Choosing settings by `test` would tune on it.")
    stride: int = Field(1, ge=1, description="Score every Nth frame.")
    scored_on: list[ScoredOn] = Field(
        [ScoredOn()],
        min_length=1,
        description="Score on each of these sets, as in `[harbour, {dataset: walks, split: test}]`. Their caches are "
        "sought beside the first training cache, which is the default.",
    )
    grid: dict[Literal["train", "motion"], dict[str, Values]] = Field(
        {}, description="Try each variant with every combination of the values listed under `train` and `motion`."
    )
    variants: list[Variant] = Field(
        [Variant(name="")], min_length=1, description="Compare these variants. A sweep needs them, a `grid`, or both."
    )

    @field_validator("scored_on", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        entries = given if isinstance(given, list) else [given]
        return [{"dataset": entry} if isinstance(entry, str) else entry for entry in entries]

    @field_validator("variants")
    @classmethod
    def _distinct(cls, variants: list[Variant]) -> list[Variant]:
        names = [variant.name for variant in variants]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two variants are named '{twice[0]}'")
        return variants

    def crossed_with_grid(self, path: Path) -> list[dict[str, Any]]:
        """Returns each variant with each combination of the grid's values."""
        axes = [[(kind, key, one) for one in values] for kind in self.grid for key, values in self.grid[kind].items()]
        if not axes and "variants" not in self.model_fields_set:
            raise InputError(f"{path}: give `variants`, a `grid`, or both.")
        crossed = []
        for variant, point in product(self.variants, product(*axes)):
            crossed.append(one := variant.model_dump())
            for kind, key, value in point:
                if key in one[kind]:
                    raise InputError(f"{path}: both the grid and the variant '{variant.name}' set `{key}`.")
                one[kind][key] = value
                one["name"] = f"{one['name']}, {key}={as_setting(value)}".removeprefix(", ")
        return crossed

    def sets_of(self, variant: Variant) -> list[tuple[str | None, str, int]]:
        """Returns the dataset, split and stride of each of a variant's scores."""
        entries = [ScoredOn(dataset=variant.dataset)] if variant.dataset else self.scored_on
        sets = [(e.dataset, (variant.split or e.split or self.split).lower(), e.stride or self.stride) for e in entries]
        return list(dict.fromkeys(sets))


def read_sweep(name: str, changes: dict[str, Any]) -> tuple[Sweep, Path]:
    """Reads a sweep, and applies the command line's `changes`. Their split and stride also replace `scored_on`'s."""
    path = find_yaml(name, SWEEPS)
    sweep = validate(Sweep, written := read_yaml(path), path)
    if "recipe" in changes and any(variant.recipe for variant in sweep.variants):
        raise InputError(f"{path}: its variants name their own recipes, so --recipe cannot apply. Use --set.")
    if "split" in changes and all(variant.split for variant in sweep.variants):
        raise InputError(f"{path}: its variants name their own splits, so --split cannot apply.")
    scored_on = [entry.model_dump(exclude=set(changes)) for entry in sweep.scored_on]
    validate(Sweep, written := written | {"variants": sweep.crossed_with_grid(path), "grid": {}}, path)
    return validate(Sweep, written | changes | {"scored_on": scored_on}, "The command line"), path
