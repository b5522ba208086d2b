"""Defines the settings of a training run, and checks that each one has an effect."""

import os
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.runs import MACHINE_SETTINGS
from yolomg.core.settings import find_yaml, listed, load_recipe, validate
from yolomg.model.architecture import Architecture, PartName
from yolomg.motion.levels import PLAIN
from yolomg.samples.config import SampleConfig

if TYPE_CHECKING:  # `train --help` reads this module, and must not wait for torch.
    from yolomg.model.checkpoint import Checkpoint

COMMON_SETTINGS = ("epochs", "minutes", "batch", "rate", "init", "network", "crop", "plant", "seed", "device")
OTHER_TOOLS_NAMES = {
    "rate": ("lr", "lr0", "learning_rate"),
    "final_rate": ("lrf",),
    "decay": ("wd", "weight_decay"),
    "size": ("imgsz", "img_size"),
    "init": ("weights", "pretrained"),
    "network": ("model",),
}
"""Other trainers have these names for our settings, which are spelt too differently to be suggested otherwise."""
CROP_SETTINGS = (
    "crop",
    "on_target",
    "rotate",
    "structures",
    "plant",
    "cutouts",
    "hard_negatives",
    "flying",
    "see_shrunk",
    "see_enlarged",
    "by_looks",
)
ORIGIN = "The training settings"


class TrainConfig(SampleConfig):
    epochs: float = Field(
        30, gt=0, description="Train for this many passes over the labelled frames, with one sample from each."
    )
    minutes: float | None = Field(
        None,
        gt=0,
        description="Train for this many minutes, in place of `epochs`. That includes set-up and validation, though "
        "the last validation can overrun a very short budget.",
    )
    motion: str | None = Field(
        None, description="Use these cached motion maps. Default: the only ones, or else `default`."
    )
    shares: list[PositiveFloat] = Field(
        [], description="Draw these shares of the samples from the caches. Default: by their numbers of frames."
    )
    loose: list[str] = Field(
        [], description="These caches have loosely drawn boxes, so they teach presence but not size."
    )

    init: str | None = Field(None, description="Start from a run, a checkpoint, `pretrained` or a YOLOv5s state dict.")
    anchor: float = Field(
        0,
        ge=0,
        le=1,
        description="Pull each class's target score this far towards the score that `init` gives. It needs the `lite` "
        "network.",
    )
    blend: float = Field(0, ge=0, lt=1, description="This share of the final weights comes from `init`.")
    frozen_norms: bool = Field(False, description="Keep the batch norms of `init` as they are.")
    inputs: Literal["rgb+motion", "rgb+rgb"] = Field(
        "rgb+motion", description="The network sees `rgb+motion`, or `rgb+rgb` for the ablation without motion."
    )
    network: PartName = Field("paper", description="The network is `paper`, `lite` or your module:callable.")
    backbone: PartName | None = Field(
        None, description="The backbone is `paper`, `lite`, timm:MODEL or module:callable. Default: the network's own."
    )
    fusion: PartName = Field(
        "adaptive", description="The fusion block is `adaptive`, `concat` or your module:callable."
    )
    small_head: bool = Field(True, description="Give the `paper` network a detection head at stride 2.")
    see_shrunk: bool = Field(False, description="Let eval and predict also see each frame shrunk, for large targets.")
    see_enlarged: bool = Field(
        False,
        description="Let eval and predict enlarge small frames, for tiny targets. It needs enlarged footage among the "
        "caches.",
    )

    batch: int = Field(
        16, ge=1, description="A batch has this many samples, over all processes. Default on a large GPU: 64 crops."
    )
    accumulate: int = Field(1, ge=1, description="Accumulate the gradients of this many batches in each step.")

    optimizer: Literal["muon", "adamw", "adam", "sgd"] = Field(
        "muon",
        description="The optimiser is `muon` (with AdamW for the head, the fusion block and all but matrices), "
        "`adamw`, or YOLOv5's `adam` or `sgd`.",
    )
    momentum: float = Field(0.9, ge=0.1, lt=1, description="Set the optimiser's momentum, or Adam's first beta.")
    rate: float = Field(0.004, gt=0, description="The learning rate peaks at this value.")
    backbone_rate: float | None = Field(
        None, ge=0, description="The backbone learns at this share of `rate`, and 0 freezes it. Default for timm: 0.1."
    )
    warm_up: float = Field(
        0.03, gt=0, lt=1, description="The learning rate rises to its peak over this share of the run."
    )
    final_rate: float = Field(0.02, ge=0, le=1, description="The learning rate ends at this share of its peak.")
    decay: float = Field(
        0.05, ge=0, description="The matrices outside the head and the fusion block get this weight decay."
    )
    objectness: float = Field(128, gt=0, description="The objectness loss is multiplied by this.")

    validations: int | None = Field(
        None, ge=1, description="Validate this many times. Default: as often as 6% of the run's time allows, up to 10."
    )
    val_frames: int = Field(500, ge=1, description="Validation scores this many evenly spaced frames at most.")
    false_alarms: float | None = Field(
        None, ge=0, description="Choose the lowest threshold with at most this many false alarms a frame in validation."
    )
    tensorboard: bool = Field(False, description="Also log to the run's tensorboard/ folder.")
    mlflow: bool = Field(False, description="Also log to MLflow.")
    wandb: bool = Field(False, description="Also log to Weights & Biases.")
    compile: bool = Field(False, description="Compile the network, the loss and Muon with torch.compile, on CUDA.")
    device: str = Field("auto", description="Train on auto, cpu, mps, cuda or cuda:N.")
    workers: int | None = Field(
        None, ge=0, description="Load samples in this many processes. The default depends on the device and the cores."
    )
    stage: str | None = Field(None, description="Copy the run's data into this node-local folder first.")

    _given: frozenset[str] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _suggest_our_name(cls, given: Any) -> Any:
        for written in given if isinstance(given, dict) else ():
            for ours, theirs in OTHER_TOOLS_NAMES.items():
                if str(written).strip().lower() in theirs:
                    raise ValueError(f"unknown key '{written}'. Did you mean '{ours}'?")
        return given

    @field_validator("init", "cutouts", "stage", mode="before")
    @classmethod
    def _path_as_text(cls, given: Any) -> Any:
        return os.fspath(given) if isinstance(given, os.PathLike) else given

    _listed = field_validator("shares", "loose", mode="before")(listed)

    @property
    def given(self) -> frozenset[str]:
        """The user gave these keys for this run, as opposed to those that its recipe set."""
        return self._given

    @property
    def step_samples(self) -> int:
        return self.batch * self.accumulate

    @property
    def joined(self) -> bool:
        """Says whether crops are joined in fours, each four making one image of the batch."""
        return not self.size and self.batch % 4 == 0

    @property
    def own_code(self) -> list[str]:
        return self.architecture(1).own_code

    @property
    def timm_model(self) -> str | None:
        return self.architecture(1).timm_model

    def with_settings(self, settings: dict[str, Any]) -> Self:
        """Returns a validated config in which these settings have new values, and those left open stay open."""
        config = validate(type(self), self.model_dump(exclude_unset=True) | settings, ORIGIN)
        config._given = self._given
        return config

    def architecture(self, classes: int, rest: tuple[int, ...] = PLAIN) -> Architecture:
        return Architecture(classes=classes, rest=rest, **self.model_dump(include=set(Architecture.model_fields)))

    def without_effect(self) -> dict[str, str]:
        """Returns the settings that the others leave without effect, each with the reason. Those at 0 are left out."""
        rules = (
            (self.size, CROP_SETTINGS, "with `size`, samples are whole frames and not crops"),
            (not self.size, ["mosaic"], "it needs `size`"),
            (not self.init, ["anchor", "blend", "frozen_norms"], "it needs `init`"),
            (not self.plant, ["cutouts"], "it needs `plant` above 0"),
            (self.minutes, ["epochs"], "`minutes` replaces it"),
            (self.inputs == "rgb+rgb", ["blank"], "with inputs=rgb+rgb the network sees no map"),
            (self.final_rate == 1, ["warm_up"], "with final_rate=1 the rate never changes"),
        )
        reasons = {key: reason for holds, keys, reason in rules if holds for key in keys}
        return {key: reason for key, reason in reasons.items() if getattr(self, key) or key == "mosaic"}

    def require_effect(self, origin: str) -> None:
        if self.by_looks and self.inputs != "rgb+rgb":
            raise InputError(f"{origin}: by_looks is for a network that sees no map. Add inputs=rgb+rgb.")
        for key, reason in self.without_effect().items():
            # These are refused in a recipe too, as a run without them would be another experiment.
            if key in self.given | {"plant", "hard_negatives", "anchor", "blend"}:
                raise InputError(f"{origin}: {key}={getattr(self, key)} would have no effect: {reason}.")


def with_tidy_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in settings.items()}


def lifting_budget(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings with `minutes` cleared if they give only `epochs`, so that a recipe's time budget yields."""
    settings = with_tidy_keys(settings)
    return ({"minutes": None} if "epochs" in settings else {}) | settings


def load_train_config(recipe: str, settings: dict[str, Any], origin: str = ORIGIN, strict: bool = True) -> TrainConfig:
    """Applies `settings` to a recipe. With `strict`, any of them that would have no effect is refused."""
    settings = lifting_budget(settings)
    config = load_recipe(TrainConfig, find_yaml(recipe, "train"), settings, origin)
    config._given = frozenset(settings)
    if strict:
        config.require_effect(origin)
    return config


def say_unused(config: TrainConfig) -> None:
    """Prints a note for each of a recipe's own settings that has no effect, which is not an error."""
    for key, reason in config.without_effect().items():
        if key in config.model_fields_set - {"epochs"}:
            say(f"The recipe's `{key}` is not used: {reason}.")


def resumed_config(checkpoint: "Checkpoint", recipe: str | None, settings: dict[str, Any], run: str) -> TrainConfig:
    """Returns the config of a resumed run, and refuses changes to anything but the machine's settings.

    A setting may be given again as it was first asked for, or as it was then filled in.
    """
    before, asked = TrainConfig(**checkpoint.config), TrainConfig(**checkpoint.asked)
    settings = lifting_budget(settings)
    if recipe:
        now = load_train_config(recipe, settings, strict=False)
    else:
        now = validate(TrainConfig, checkpoint.config | settings, ORIGIN)
    followed_init = Architecture.model_fields.keys() - now.model_fields_set if before.init else set()
    left_open = {"batch"} - now.model_fields_set
    may_differ = MACHINE_SETTINGS | followed_init | left_open
    for key, value in now:
        if key not in may_differ and value not in (getattr(before, key), getattr(asked, key)):
            raise InputError(f"{run} began with {key}={getattr(before, key)}, which cannot change on --resume.")
    # The machine may be another, so what was left open for it is filled in anew.
    machine = asked.model_dump(include=MACHINE_SETTINGS) | now.model_dump(include=MACHINE_SETTINGS & settings.keys())
    return before.with_settings(machine)
