"""What made a set of detections. It is stored with them, so that they can be scored later for what they are."""

from typing import Any

from pydantic import BaseModel, Field

from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.locations import PRETRAINED


class Maps(BaseModel):
    """A motion recipe, as caches and checkpoints record it."""

    name: str = Field(description="The maps have this name in the cache.")
    key: str = Field(description="This key is made from the settings and the algorithm's version.")
    settings: dict[str, Any] = Field(description="The motion recipe has these settings.")


class ReportedProvenance(BaseModel):
    """The provenance that `eval` repeats in its report. The defaults serve for another detector's file."""

    weights: str | None = Field(None, description="These weights made the detections.")
    unfinished: bool = Field(False, description="The weights are from a run that had not finished.")
    motion: Maps | None = Field(None, description="The network was given these maps.")
    trained_motion: Maps | None = Field(None, description="The network was trained on these maps.")
    mode: str | None = Field(None, description="The network saw `whole` frames or `guided` tiles.")
    link: bool | None = Field(None, description="The detections were linked into tracks.")
    judged: bool = Field(False, description="A track classifier judged the tracks.")
    look_ahead: float = Field(0, description="The tracker looked ahead by this many seconds.")
    scale: float = Field(1, description="The frames were first resized by this factor.")
    confidence: float = Field(DEFAULT_CONFIDENCE, description="Precision and recall are read at this threshold.")
    least_confidence: float = Field(0, description="Detections below this were not saved.")
    trained_videos: list[str] = Field([], description="The weights learnt from these of the scored videos.")
    validated_videos: list[str] = Field(
        [], description="These of the scored videos chose the weights or the threshold."
    )
    doubts: list[str] = Field(
        [], description="These sentences say what could not be checked, such as which frames were seen."
    )


class Provenance(ReportedProvenance):
    trained_on: list[str] = Field([], description="The fingerprints of the videos that the weights learnt from.")
    validated_on: list[str] = []
    footage: dict[str, list[str]] = Field({}, description="The fingerprints of each video that was looked at.")
    cache: str | None = None
    split: str = "test"
    stride: int = Field(1, ge=1)
    partial: bool = False

    @property
    def is_pretrained(self) -> bool:
        return self.weights == PRETRAINED.stem
