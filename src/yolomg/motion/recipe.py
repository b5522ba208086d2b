"""The settings that decide what a motion map looks like."""

import hashlib
import json
from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator

from yolomg.core.errors import InputError
from yolomg.core.own_code import as_names, checked_name
from yolomg.core.settings import Settings, find_yaml, listed, load_recipe, validate
from yolomg.motion.cues import BUILT_IN, DIFFERENCE, USUAL_OFFSETS, Cue, rest_of
from yolomg.motion.levels import PLAIN
from yolomg.motion.own_cues import own_cue, source_digest

ALGORITHM = 1
"""This version is part of every recipe's key. Raise it with any change that alters maps, so none is served stale."""
LEAST_BLUR = {1: 3, 2: 9, 4: 19}
"""For each value of `reduce`, this is the smallest `blur` that adds to the blur which reducing itself brings."""
NO_BLUR = {1: 0, 2: 0, 4: 11}
"""For each value of `reduce`, this `blur` stands for all below `LEAST_BLUR`. At a quarter size, it is the default."""
FARTHEST, MOST_OFFSETS = 30, 16
FILLED_IN = ("rest", "source")


class MotionRecipe(Settings):
    """Holds the settings of a motion map.

    A recipe's key is made from the values that differ from these defaults, so add fields but never change a default.
    """

    frames: int = Field(
        3, ge=2, le=3, description="The difference takes this many frames: 3, or 2 to use only the earlier neighbour."
    )
    step: int = Field(
        2, ge=1, le=FARTHEST, description="The neighbours are this many frames away. The paper calls it k."
    )
    blur: int = Field(
        11, ge=0, le=99, description="The Gaussian blur has this side in source pixels, which is odd, or 0 for none."
    )
    morphology: bool = Field(
        False, description="Open the map once and close it three times, with a 3×3 square. Use this only with reduce=1."
    )
    reduce: int = Field(2, ge=1, le=4, description="Divide the frame's sides by 1, 2 or 4 before making its map.")
    grid: int = Field(16, ge=6, le=100, description="Alignment tracks this many points along the frame's longer side.")
    combine: Literal["mean", "min"] = Field(
        "mean",
        description="The two differences are combined by their `mean`, or by their `min`, which drops a fast target's "
        "two ghosts.",
    )
    local: bool = Field(False, description="Follow the homography with a smooth local correction, for parallax.")
    cue: str = Field(
        DIFFERENCE, description="The map is computed by `difference`, `signed`, `distances` or your module:callable."
    )
    offsets: tuple[int, ...] = Field(
        (),
        description="The neighbours lie at these distances in frames: up to 16 different numbers from -30 to 30. "
        "`step` is then the nearest one's distance. Default: `step` before and after.",
    )

    rest: tuple[int, ...] = Field(PLAIN, description="yolomg fills in here each channel's level where nothing moves.")
    source: str | None = Field(None, description="yolomg fills in here a digest of the source of your own cue.")
    _may_import: bool = False
    _shown: tuple[int, ...] = ()

    _listed = field_validator("offsets", "rest", mode="before")(listed)

    @field_validator("cue")
    @classmethod
    def _known(cls, cue: str) -> str:
        return checked_name("cue", cue, [DIFFERENCE, *BUILT_IN])

    @field_validator("offsets")
    @classmethod
    def _near(cls, offsets: tuple[int, ...]) -> tuple[int, ...]:
        if len({*offsets}) < len(offsets) or offsets[MOST_OFFSETS:] or not all(0 < abs(n) <= FARTHEST for n in offsets):
            raise ValueError(
                f"must be up to {MOST_OFFSETS} different numbers from -{FARTHEST} to {FARTHEST}, without 0"
            )
        return offsets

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
    def is_plain(self) -> bool:
        """Whether it is the paper's difference of two or three frames."""
        return self.cue == DIFFERENCE and not self.offsets

    @property
    def neighbours(self) -> tuple[int, ...]:
        """The offsets of the neighbours. The paper's two-frame map takes the later one where it lacks the earlier."""
        return self.offsets or (-self.step, self.step)[: 2 if self.is_plain else self.frames - 1]

    @property
    def is_centred(self) -> bool:
        """Whether a target is known to show in the map just where it is, so that labels can be tested against it."""
        return self.is_plain and self.frames == 3

    @property
    def needed(self) -> tuple[int, ...]:
        """Returns the ascending offsets, 0 included, of the frames that a map, its alignment and any `shown` need."""
        chain = range(min([-self.step, *self.shown]), max([self.step, *self.shown]) + 1, self.step)
        return tuple(sorted({*chain, *self.neighbours}))

    @property
    def shown(self) -> tuple[int, ...]:
        """The offsets of the neighbours that a network is shown in colour. They do not change the maps."""
        return self._shown

    def showing(self, offsets: tuple[int, ...]) -> "MotionRecipe":
        """Returns a copy by which each frame also comes with these neighbours."""
        if any(offset % self.step for offset in offsets):
            raise InputError(f"The neighbours {offsets} are not multiples of the maps' step, which is {self.step}.")
        recipe = self.model_copy()
        recipe._shown = offsets
        return recipe

    @property
    def own_code(self) -> list[str]:
        return [self.cue] if ":" in self.cue else []

    def allowing(self, code: str | Collection[str]) -> "MotionRecipe":
        """Returns a copy that may import its cue if `code` names it. A stranger's cache or weights never choose."""
        allowed = self.model_copy()
        allowed._may_import |= bool({*self.own_code} & {*as_names(code)})
        return allowed

    def function(self) -> Cue:
        """Returns the function that computes the cue, which must not be the paper's difference."""
        if self.own_code and not self._may_import:
            raise InputError(
                f"New maps need the cue {self.cue}, and neither a cache nor weights import code by themselves. "
                f"If you trust that code, add --code {self.cue}, or code='{self.cue}' in Python."
            )
        return own_cue(self.cue, self.source) if self.own_code else BUILT_IN[self.cue]

    def require_code(self) -> None:
        """Raises if the cue's code cannot be run, so that work which will make maps fails before it starts."""
        if self.own_code:
            self.function()

    @property
    def key(self) -> str:
        return self.keys_ever[0]

    @property
    def keys_ever(self) -> list[str]:
        """Returns the key of these settings under the present `ALGORITHM`, and then under each earlier one."""
        settings = self.model_dump(exclude_defaults=True)
        texts = (json.dumps([algorithm, settings], sort_keys=True) for algorithm in range(ALGORITHM, 0, -1))
        return [hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts]


def keys_like(maps: Mapping[str, Any]) -> list[str]:
    """Returns the keys of the maps that serve for these, newest first. `maps` has a key and settings.

    Nothing else serves for the maps of a later release.
    """
    try:
        keys = MotionRecipe(**maps["settings"]).keys_ever
    except ValidationError:
        keys = []
    return keys if maps["key"] in keys else [maps["key"]]


def as_option(key: str, value: object) -> str:
    text = ",".join(listed(value))
    return f"{key}={text if key == 'cue' else text.lower()}"


def as_options(settings: Mapping[str, Any]) -> list[str]:
    """Returns KEY=VALUE for each of a stored recipe's settings that a user would give."""
    return [as_option(key, value) for key, value in settings.items() if key not in FILLED_IN and listed(value)]


def is_outdated(maps: Mapping[str, Any]) -> bool:
    """Says whether an earlier algorithm made these maps."""
    return maps["key"] != keys_like(maps)[0]


IN_A_NAME = str.maketrans(":,", "._", "=")
RESERVED = {"default": MotionRecipe(), "paper": MotionRecipe(morphology=True, reduce=1, grid=30)}
"""These names mean these recipes in every cache, even if someone edits the file or gives their own the same name."""


@dataclass(frozen=True)
class NamedRecipe:
    name: str
    recipe: MotionRecipe


def require_effect(recipe: MotionRecipe, origin: str | Path) -> None:
    """Refuses a setting that would not change the maps. Recipes in caches and checkpoints are not held to this."""
    if recipe.frames == 2 and recipe.combine != "mean":
        raise InputError(f"{origin}: combine has no effect with frames=2, as there is one difference. Leave it out.")
    for key in ("combine", "morphology") if recipe.cue != DIFFERENCE else ():
        if getattr(recipe, key) != MotionRecipe.model_fields[key].default:
            raise InputError(f"{origin}: {key} has no effect with cue={recipe.cue}. Leave it out.")
    if recipe.offsets and recipe.frames == 2:
        raise InputError(f"{origin}: frames has no effect with offsets. Leave it out.")
    least, none = LEAST_BLUR[recipe.reduce], NO_BLUR[recipe.reduce]
    if recipe.blur < least and recipe.blur != none:
        finer = " For a sharper map, lower reduce." if recipe.reduce > 1 else ""
        raise InputError(
            f"{origin}: blur={recipe.blur} has no effect with reduce={recipe.reduce}, where every blur under {least} "
            f"is the same. Use blur={none}, or {least} or more.{finer}"
        )


def filled_in(recipe: MotionRecipe, origin: str | Path) -> MotionRecipe:
    """Returns the recipe with what follows from its cue and its offsets. It imports the cue and tries it out."""
    offsets = recipe.offsets or USUAL_OFFSETS.get(recipe.cue, ())
    step = min(map(abs, offsets), default=recipe.step)
    if recipe.step not in (step, MotionRecipe().step):
        raise InputError(f"{origin}: step has no effect with offsets, of which it is the nearest. Leave it out.")
    source = source_digest(recipe.cue) if recipe.own_code else None
    recipe = recipe.model_copy(update={"offsets": offsets, "step": step, "source": source}).allowing(recipe.cue)
    rest = PLAIN if recipe.cue == DIFFERENCE else rest_of(recipe.function(), recipe.cue, recipe.neighbours)
    return recipe.model_copy(update={"rest": rest})


def with_settings(recipe: MotionRecipe, settings: dict[str, Any], origin: str) -> MotionRecipe:
    changed = validate(MotionRecipe, recipe.model_dump() | settings, origin)
    if changed.key == recipe.key:
        return recipe
    if changed.cue == recipe.cue:
        recipe.require_code()
    require_effect(changed, origin)
    return filled_in(changed, origin)


def load_motion_recipe(
    name: str = "default", overrides: dict[str, Any] | None = None, origin: str = "--set", stored: Container[str] = ()
) -> NamedRecipe:
    """Reads a recipe. Overrides that change something join its name, as in `default-frames2-step1`.

    `stored` are the keys of maps that a cache already holds, which are taken as they are.
    """
    path = find_yaml(name, "preprocess")
    written = load_recipe(MotionRecipe, path, {})
    asked = load_recipe(MotionRecipe, path, overrides or {}, origin)
    recipe = filled_in(asked, blamed := path if asked == written else origin)
    if not any(key in stored for key in recipe.keys_ever):
        require_effect(recipe, blamed)
    stem = path.stem.lstrip(".")
    if RESERVED.get(stem.lower(), written) != written:
        stem = f"{stem}-{written.key[:6]}"
    changes = [as_option(key, value) for key, value in asked if key not in FILLED_IN and value != getattr(written, key)]
    return NamedRecipe("-".join([stem, *(change.lower().translate(IN_A_NAME) for change in changes)]), recipe)
