"""The settings that decide what a motion map looks like."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, field_validator

from yolomg.core.settings import Settings, find_yaml, load_recipe

ALGORITHM = 1
"""Part of every recipe's key. Raise it with any change that alters maps, so that none is served stale."""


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
        text = json.dumps([ALGORITHM, self.model_dump(exclude_defaults=True)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class NamedRecipe:
    name: str
    recipe: MotionRecipe


def load_motion_recipe(
    name: str = "default", overrides: dict[str, Any] | None = None, origin: str = "--set"
) -> NamedRecipe:
    """Overrides that change something join the name, as in `default-frames2-step1`."""
    path = find_yaml(name, "preprocess")
    written = load_recipe(MotionRecipe, path, {})
    recipe = load_recipe(MotionRecipe, path, overrides or {}, origin)
    changes = [f"{key}{value}".lower() for key, value in recipe if value != getattr(written, key)]
    return NamedRecipe("-".join([path.stem.lstrip("."), *changes]), recipe)
