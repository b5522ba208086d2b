"""The settings that decide what a motion map looks like."""

import hashlib
import json
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from yolomg.core.errors import InputError
from yolomg.core.settings import Settings, find_yaml, load_recipe, validate

ALGORITHM = 1
"""Part of every recipe's key. Raise it with any change that alters maps, so that none is served stale."""
LEAST_BLUR = {1: 3, 2: 9, 4: 19}
"""By `reduce`: the smallest blur that adds to the one which reducing brings."""
NO_BLUR = {1: 0, 2: 0, 4: 11}
"""By `reduce`: the one value that stands for all smaller blurs. At a quarter size, that is the default."""


class MotionRecipe(Settings):
    """Keys are made from the values that differ from these defaults: add fields, but never change a default."""

    frames: int = Field(3, ge=2, le=3, description="Frames in the difference. Two use the earlier neighbour.")
    step: int = Field(2, ge=1, le=30, description="The paper's k: how many frames away the neighbours are.")
    blur: int = Field(11, ge=0, le=99, description="Side of the Gaussian blur in source pixels: odd, or 0 for none.")
    morphology: bool = Field(False, description="Open once and close three times with a 3×3 square.")
    reduce: int = Field(
        2, ge=1, le=4, description="1, 2 or 4: compute and store maps at 1/reduce of the frame's sides."
    )
    grid: int = Field(16, ge=6, le=100, description="Tracked points along the frame's longer side.")
    combine: Literal["mean", "min"] = Field("mean", description="How the two differences of three frames become one.")
    local: bool = Field(False, description="Follow the homography with a smooth local correction, for parallax.")

    @field_validator("blur")
    @classmethod
    def _odd(cls, blur: int) -> int:
        if blur and blur % 2 == 0:
            raise ValueError("must be odd, or 0")
        return blur

    @field_validator("reduce")
    @classmethod
    def _power_of_two(cls, reduce: int) -> int:
        if reduce == 3:
            raise ValueError("must be 1, 2 or 4")
        return reduce

    @property
    def key(self) -> str:
        return self.keys_ever[0]

    @property
    def keys_ever(self) -> list[str]:
        """The key of these settings under this algorithm, and then under each earlier one."""
        settings = self.model_dump(exclude_defaults=True)
        texts = (json.dumps([algorithm, settings], sort_keys=True) for algorithm in range(ALGORITHM, 0, -1))
        return [hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts]


def keys_like(maps: Mapping[str, Any]) -> list[str]:
    """The keys of maps that serve for these, newest first. `maps` has a key and settings, as caches and weights do.

    Nothing else serves for the maps of a later release.
    """
    try:
        keys = MotionRecipe(**maps["settings"]).keys_ever
    except ValidationError:
        keys = []
    return keys if maps["key"] in keys else [maps["key"]]


def is_outdated(maps: Mapping[str, Any]) -> bool:
    """Whether an earlier algorithm made them."""
    return maps["key"] != keys_like(maps)[0]


RESERVED = {"default": MotionRecipe(), "paper": MotionRecipe(morphology=True, reduce=1, grid=30)}
"""What these names mean in every cache, even if someone edits the file or names their own the same."""


@dataclass(frozen=True)
class NamedRecipe:
    name: str
    recipe: MotionRecipe


def require_effect(recipe: MotionRecipe, origin: str | Path) -> None:
    """Refuse a setting that would not change the maps. Recipes in caches and checkpoints are not held to this."""
    if recipe.frames == 2 and recipe.combine != "mean":
        raise InputError(f"{origin}: combine has no effect with frames=2, as there is one difference. Leave it out.")
    least, none = LEAST_BLUR[recipe.reduce], NO_BLUR[recipe.reduce]
    if recipe.blur < least and recipe.blur != none:
        finer = " For a sharper map, lower reduce." if recipe.reduce > 1 else ""
        raise InputError(
            f"{origin}: blur={recipe.blur} has no effect with reduce={recipe.reduce}, where every blur under {least} "
            f"is the same. Use blur={none}, or {least} or more.{finer}"
        )


def with_settings(recipe: MotionRecipe, settings: dict[str, Any], origin: str) -> MotionRecipe:
    changed = validate(MotionRecipe, recipe.model_dump() | settings, origin)
    if changed != recipe:
        require_effect(changed, origin)
    return changed


def load_motion_recipe(
    name: str = "default", overrides: dict[str, Any] | None = None, origin: str = "--set", stored: Container[str] = ()
) -> NamedRecipe:
    """Overrides that change something join the name, as in `default-frames2-step1`.

    `stored` are the keys of maps that a cache already holds, which are taken as they are.
    """
    path = find_yaml(name, "preprocess")
    written = load_recipe(MotionRecipe, path, {})
    recipe = load_recipe(MotionRecipe, path, overrides or {}, origin)
    if not any(key in stored for key in recipe.keys_ever):
        require_effect(recipe, path if recipe == written else origin)
    stem = path.stem.lstrip(".")
    if RESERVED.get(stem.lower(), written) != written:
        stem = f"{stem}-{written.key[:6]}"
    changes = [f"{key}{value}".lower() for key, value in recipe if value != getattr(written, key)]
    return NamedRecipe("-".join([stem, *changes]), recipe)
