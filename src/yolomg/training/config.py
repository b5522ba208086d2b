"""The settings of a training run."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, ValidationInfo, field_validator

from yolomg.core.settings import find_yaml, load_recipe
from yolomg.model.architecture import Architecture, checked_name
from yolomg.samples.config import SampleConfig

MACHINE_SETTINGS = {"device", "workers", "stage", "compile", "tensorboard"}
"""They say how a run is carried out, not what it is, so they may change when it is resumed."""


class TrainConfig(SampleConfig):
    epochs: float = Field(30, gt=0, description="Passes over the stored, labelled training frames, one sample each.")
    minutes: float | None = Field(None, gt=0, description="A time budget that replaces `epochs`.")
    motion: str | None = Field(None, description="Which cached maps. Default: the only ones, else `default`.")
    shares: list[PositiveFloat] = Field([], description="Each cache's share of the samples. Default: by frames.")
    loose: list[str] = Field([], description="The caches whose boxes teach presence and not size.")

    init: str | None = Field(None, description="A checkpoint, or a YOLOv5s state dict, to start from.")
    inputs: Literal["rgb+motion", "rgb+rgb"] = Field("rgb+motion", description="What the two stems see.")
    network: str = Field("paper", description="`paper`, `lite` or module:callable.")
    backbone: str | None = Field(None, description="`paper`, `lite` or module:callable. Default: the network's own.")
    fusion: str = Field("adaptive", description="`adaptive`, `concat` or module:callable.")
    small_head: bool = Field(True, description="Whether there is a head at stride 2.")

    batch: int = Field(16, ge=1, description="Samples in a batch, over all processes.")
    accumulate: int = Field(1, ge=1, description="Batches in a step.")

    optimizer: Literal["muon", "adamw", "adam", "sgd"] = Field("muon", description="`adam` and `sgd` are YOLOv5's.")
    momentum: float = Field(0.9, ge=0.1, lt=1, description="The optimiser's momentum, or Adam's first beta.")
    rate: float = Field(0.004, gt=0, description="The peak learning rate.")
    warm_up: float = Field(0.03, gt=0, lt=1, description="Share of the run in which the rate rises to its peak.")
    final_rate: float = Field(0.02, ge=0, le=1, description="The rate at the end, as a share of the peak.")
    decay: float = Field(0.05, ge=0, description="Weight decay of the convolutions.")
    objectness: float = Field(128, gt=0, description="Gain of the objectness loss.")

    validations: int | None = Field(None, ge=1, description="How often to validate. Default: what 6% of the run buys.")
    tensorboard: bool = Field(False, description="Also log to the run's tensorboard/ folder.")
    compile: bool = Field(False, description="Use torch.compile.")
    device: str = Field("auto", description="auto, cpu, mps, cuda or cuda:N.")
    workers: int | None = Field(None, ge=0, description="Loader processes. Default: by device and cores.")
    stage: str | None = Field(None, description="A node-local folder to copy the run's data into first.")

    @field_validator("shares", "loose", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return given.split(",") if isinstance(given, str) else [given] if isinstance(given, int | float) else given

    @field_validator("network", "backbone", "fusion")
    @classmethod
    def _known_part(cls, name: str | None, info: ValidationInfo) -> str | None:
        return name and checked_name(str(info.field_name), name)

    @property
    def step_samples(self) -> int:
        return self.batch * self.accumulate

    @property
    def joined(self) -> bool:
        """Whether crops are joined in fours."""
        return not self.size and self.batch % 4 == 0

    def architecture(self, classes: int) -> Architecture:
        return Architecture(classes=classes, **self.model_dump(include=set(Architecture.model_fields)))


def load_train_config(recipe: str, overrides: dict[str, Any], origin: str = "--set") -> TrainConfig:
    """Setting `epochs` alone also lifts a recipe's time budget."""
    budget = {"minutes": None} if "epochs" in overrides else {}
    return load_recipe(TrainConfig, find_yaml(recipe, "train"), budget | overrides, origin)
