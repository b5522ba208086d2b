"""Describes weights for running and scoring them, in a checkpoint or an ONNX file alike. It needs no torch."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from yolomg.core.detections import NMS_IOU
from yolomg.core.errors import InputError
from yolomg.core.settings import validate
from yolomg.motion.levels import PLAIN

SIDE_MULTIPLE = 32


class Geometry(BaseModel):
    """Says how a network's input may be cut up and padded. `Network`, `Head` and `Architecture` explain the fields."""

    grid: int = Field(ge=1)
    large_side: float = Field(gt=0)
    reach: int = Field(ge=0)
    most_pixels: int = Field(ge=1)
    guided_pixels: int = Field(ge=1)
    rest: tuple[int, ...] = PLAIN
    neighbours: tuple[int, ...] = ()

    @property
    def frame_channels(self) -> int:
        return 3 + 3 * len(self.neighbours)


class ModelCard(BaseModel):
    """A model card records how weights were trained, and the thresholds to run them with."""

    motion: dict[str, Any] = Field(description="The weights learnt from maps of this name, key and settings.")
    classes: list[str]
    size: int | None = Field(description="If given, frames are resized to this longer side.")
    see_shrunk: bool = Field(False, description="If true, each frame is also seen shrunk, for large targets.")
    see_enlarged: bool = Field(False, description="If true, small frames are enlarged, for targets of a few pixels.")
    confidence: float = Field(description="Validation chose this threshold.")
    predict_confidence: float = Field(description="This threshold is the default on a new video.")
    sure_confidence: float = Field(description="The tracker trusts a detection from this confidence up.")
    unfinished: bool
    trained_on: list[str] = Field(description="The weights have learnt from the videos with these fingerprints.")
    validated_on: list[str]
    validated_videos: dict[str, list[str]] = Field(description="This lists by cache the videos known only by name.")
    track_confidence: float | None = Field(None, description="`adapt` chose this threshold for tracks.")
    classifier: str | None = Field(None, repr=False, description="The track classifier is stored as ONNX in Base64.")


def as_metadata(card: ModelCard, geometry: Geometry) -> dict[str, str]:
    """Returns the card and the geometry as the metadata of an ONNX file."""
    entries = card.model_dump() | geometry.model_dump() | {"side_multiple": SIDE_MULTIPLE, "nms_iou": NMS_IOU}
    return {key: json.dumps(value) for key, value in entries.items()}


def from_metadata(metadata: dict[str, str], path: Path) -> tuple[ModelCard, Geometry]:
    fields = ModelCard.model_fields | Geometry.model_fields
    if any(field.is_required() and key not in metadata for key, field in fields.items()):
        raise InputError(f"{path} lacks the settings that `yolomg export` now stores. Export its checkpoint again.")
    try:
        entries = {key: json.loads(metadata[key]) for key in fields.keys() & metadata.keys()}
    except ValueError:
        raise InputError(f"{path}: its metadata is damaged. Export its checkpoint again.") from None
    return validate(ModelCard, entries, str(path)), validate(Geometry, entries, str(path))
