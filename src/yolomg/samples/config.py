"""Defines the settings that decide how training samples are made."""

from pydantic import Field

from yolomg.core.settings import Settings


class SampleConfig(Settings):
    stride: int = Field(1, ge=1, description="Use only the frames whose number is a multiple of this.")
    seed: int = Field(0, ge=0, description="The seed decides the initial weights and every sample.")

    crop: int | None = Field(
        None,
        ge=32,
        le=2048,
        multiple_of=32,
        description="Crops have this side in pixels, a multiple of 32. Default: 256 on CUDA, and elsewhere the "
        "smallest that holds 90% of the targets, from 64 (128 with `plant`) to 256.",
    )
    size: int | None = Field(
        None, ge=64, le=4096, multiple_of=32, description="Train on whole frames resized to this side, not on crops."
    )
    mosaic: bool = Field(True, description="With `size`, surround each frame with eight others.")
    on_target: float = Field(0.55, ge=0, le=1, description="This share of crops is on a target, if there is one.")
    scale: float = Field(1.4, ge=1, le=1.9, description="Samples are enlarged by up to this factor, or shrunk.")
    rotate: float = Field(10, ge=0, le=45, description="Crops are turned by up to this many degrees.")
    structures: float = Field(
        0.3,
        ge=0,
        le=1,
        description="This share of the crops has poles and roofs painted in, which are common false alarms.",
    )
    blank: float = Field(
        0.08,
        ge=0,
        le=1,
        description="This share of samples gets a blank map, which teaches drones that stop. Unless it is 1, a map is "
        "kept if a target cannot be seen without it.",
    )
    by_looks: bool = Field(
        False,
        description="With inputs=rgb+rgb, learn only the targets that show without a map, which makes that ablation "
        "fair.",
    )
    colour: float = Field(1, ge=0, le=2, description="This scales the changes of colour, blur and noise.")

    plant: float = Field(0, ge=0, le=1, description="This share of the crops has drones and non-targets planted in.")
    cutouts: str | None = Field(None, description="With `plant`, take cut-outs of your own drone from this folder.")
    flying: bool = Field(
        False,
        description="With `lite` and one class, also learn to find birds and other ignored objects, for a track "
        "classifier to judge.",
    )
    hard_negatives: float = Field(0, ge=0, le=0.9, description="This share of crops is on the run's false alarms.")
