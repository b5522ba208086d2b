"""The settings of a training run."""

from typing import Any, Literal

from pydantic import Field, field_validator

from yolomg.errors import suggestion
from yolomg.model.fusion import FUSIONS
from yolomg.model.network import Architecture
from yolomg.settings import Settings, find_yaml, load_recipe


class TrainConfig(Settings):
    epochs: float = Field(30, gt=0, description="Passes over the stored, labelled training frames, one crop each.")
    minutes: float | None = Field(None, gt=0, description="A time budget that replaces `epochs`.")
    stride: int = Field(1, ge=1, description="Use only the frames whose number is a multiple of this.")
    seed: int = Field(0, ge=0, description="Decides the first weights and every sample.")
    motion: str | None = Field(None, description="Which cached maps. Default: the only ones, else `default`.")

    inputs: Literal["rgb+motion", "rgb+rgb"] = Field("rgb+motion", description="What the two stems see.")
    fusion: str = Field("adaptive", description="`adaptive`, or `concat` for plain concatenation.")
    small_head: bool = Field(True, description="Whether there is a head at stride 2.")

    crop: int | None = Field(None, ge=32, le=2048, multiple_of=32, description="Side of a crop. Default: by device.")
    batch: int = Field(16, ge=1, description="Crops in a step.")
    on_target: float = Field(0.55, ge=0, le=1, description="Share of crops around a target, in frames with one.")
    scale: float = Field(1.4, ge=1, le=4, description="Crops are enlarged or shrunk by up to this factor.")
    rotate: float = Field(10, ge=0, le=45, description="Crops are turned by up to this many degrees.")
    structures: float = Field(0.3, ge=0, le=1, description="Share of crops with poles and roofs painted in.")
    blank: float = Field(0.08, ge=0, le=1, description="Share of crops whose map is blanked, as if nothing moved.")
    colour: float = Field(1, ge=0, le=2, description="Strength of colour, blur and noise changes.")

    optimizer: Literal["muon", "adamw"] = Field("muon", description="Muon for the convolutions, or AdamW for all.")
    rate: float = Field(0.004, gt=0, description="The peak learning rate.")
    decay: float = Field(0.05, ge=0, description="Weight decay of the convolutions.")
    objectness: float = Field(128, gt=0, description="Gain of the objectness loss.")

    device: str = Field("auto", description="auto, cpu, mps, cuda or cuda:N.")
    workers: int | None = Field(None, ge=0, description="Loader processes. Default: by device and cores.")
    stage: str | None = Field(None, description="A node-local folder to copy the run's data into first.")

    @field_validator("fusion")
    @classmethod
    def _known_fusion(cls, name: str) -> str:
        if name.lower() not in FUSIONS:
            raise ValueError(f"unknown fusion '{name}'. {suggestion(name, FUSIONS)}")
        return name.lower()

    def architecture(self, classes: int) -> Architecture:
        return Architecture(classes=classes, inputs=self.inputs, fusion=self.fusion, small_head=self.small_head)


def load_train_config(recipe: str, overrides: dict[str, Any]) -> TrainConfig:
    """Setting `epochs` alone also lifts a recipe's time budget."""
    budget = {"minutes": None} if "epochs" in overrides else {}
    return load_recipe(TrainConfig, find_yaml(recipe, "train"), budget | overrides)
