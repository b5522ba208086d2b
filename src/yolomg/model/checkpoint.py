"""Reads and writes checkpoints, which are dicts of tensors and plain values that load with `weights_only=True`."""

import io
import warnings
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, Field, model_validator

from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.core.settings import validate
from yolomg.core.version import CODE_CHANGED, own_source_digest
from yolomg.model.architecture import Architecture
from yolomg.model.card import ModelCard
from yolomg.model.network import Network, build_network

FORMAT_VERSION = 3
VERSION_1_SURE_SHARE = 0.75
"""Version 1 chose thresholds with no allowance for the lower confidences of a new scene."""


class CacheRecord(BaseModel):
    """Describes a cache that a run learnt from."""

    name: str
    path: str
    videos: dict[str, list[str]] = Field(description="These videos were in `train` and in `val`.")
    missing: dict[str, list[str]] = Field({}, description="The splits listed these videos, but the cache lacked them.")
    frames: int | None = Field(None, description="This many frames were trained on.")
    loose: bool = False
    pins: dict[str, str] = Field({}, description="These digests cover the videos, their labels and the maps' recipe.")
    digest: str | None = Field(None, description="Version 1 has this digest of videos and labels in place of `pins`.")


class RunProvenance(BaseModel):
    """Records how a run was made. Every checkpoint of the run holds these fields."""

    model_config = ConfigDict(frozen=True)

    config: dict[str, Any] = Field(description="This holds every training setting, with the open ones filled in.")
    motion: dict[str, Any] = Field(description="The maps that were trained on had this name, key and settings.")
    dataset: str | None = None
    cache: str | None = Field(None, description="The first cache was at this path.")
    classes: list[str]
    splits: dict[str, str] = {}
    versions: dict[str, str] = {}
    code: list[str] = Field([], description="The source had these digests: several if it changed before a resume.")
    commit: str | None = Field(
        None, description="The user's own code, or else the current folder, had this git commit."
    )
    own_source: str | None = Field(
        None, description="A custom network's source had this digest, which ignores comments."
    )
    caches: list[CacheRecord] = []

    asked: dict[str, Any] = Field(
        {}, description="The settings were given like this, before the open ones were filled in."
    )
    cutouts: str | None = Field(None, description="The cut-outs that were planted had this digest.")
    start_confidence: float = Field(DEFAULT_CONFIDENCE, description="The run began with this threshold.")
    classifier: str | None = Field(
        None, repr=False, description="This holds the track classifier, as an ONNX model in Base64."
    )
    trained_on: list[str] = Field(description="The weights have learnt from the videos with these fingerprints.")
    validated_on: list[str] = Field(
        [], description="The videos with these fingerprints chose the weights or threshold."
    )


class Checkpoint(RunProvenance):
    """Holds a checkpoint's weights and records.

    Fields that an older format lacks have defaults that keep its meaning.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    format_version: int = FORMAT_VERSION
    architecture: Architecture
    model: dict[str, torch.Tensor] = Field(repr=False, description="This state dict holds the averaged weights.")
    confidence: float = Field(description="Validation chose this threshold, or else it is `start_confidence`.")
    track_confidence: float | None = Field(None, description="`adapt` chose this threshold for tracks, if it is set.")
    validation: list[Any] | None = Field(
        None, repr=False, description="best.pt keeps each validation video's counts here."
    )
    step: int = 0
    progress: float = Field(1, description="This share of the run was done when the file was written.")
    resume: dict[str, Any] | None = Field(None, repr=False, description="An unfinished run continues from this state.")

    @model_validator(mode="before")
    @classmethod
    def _one_cache(cls, entries: dict[str, Any]) -> dict[str, Any]:
        """Moves the record of version 1's only cache from the top level into `caches`."""
        if "data_digest" not in entries:
            return entries
        keys = {"name": "dataset", "path": "cache", "videos": "videos", "digest": "data_digest"}
        return entries | {"caches": [{key: entries.get(old) for key, old in keys.items()}]}

    @property
    def size(self) -> int | None:
        """Frames are resized to this longer side, if the weights were trained on whole frames."""
        return self.config.get("size")

    @property
    def predict_confidence(self) -> float:
        """`predict` uses this threshold. That of version 1 is capped, since it is too high for a new scene."""
        return min(self.confidence, DEFAULT_CONFIDENCE) if self.format_version == 1 else self.confidence

    def is_unfinished(self, path: Path) -> bool:
        """Says whether the run had not finished. Version 1 shows that only by a last.pt that can be resumed."""
        if self.format_version == 1 and path.name == "best.pt":
            with suppress(InputError):
                return "resume" in load_tensors(path.with_name("last.pt"))
        return self.progress < 1 or self.resume is not None

    def card(self, path: Path) -> ModelCard:
        """Returns what inference needs to know about these weights, which were read from `path`."""
        is_first = self.format_version == 1
        return ModelCard(
            motion=self.motion,
            classes=self.classes,
            size=self.size,
            see_shrunk=self.config.get("see_shrunk", False),
            see_enlarged=self.config.get("see_enlarged", False),
            confidence=self.confidence,
            predict_confidence=self.predict_confidence,
            sure_confidence=self.confidence * (VERSION_1_SURE_SHARE if is_first else 1),
            unfinished=self.is_unfinished(path),
            trained_on=self.trained_on,
            validated_on=self.validated_on,
            validated_videos={record.name: record.videos.get("val", []) for record in self.caches if is_first},
            track_confidence=self.track_confidence,
            classifier=self.classifier,
        )

    def code_warning(self) -> str | None:
        """Returns a warning if a custom network's source has changed since training, as far as that was recorded."""
        if not self.own_source or self.own_source == own_source_digest(names := self.architecture.own_code):
            return None
        return (
            f"The source of {', '.join(names)} {CODE_CHANGED}, so they may find less or nothing. "
            f"Their run keeps the earlier source in code/{self.own_source}."
        )

    def network(self) -> Network:
        """Builds the network with these weights, and leaves the caller's random generator as it was."""
        with torch.random.fork_rng(devices=[]):
            network = build_network(self.architecture)
        try:
            network.load_state_dict(self.model)
        except RuntimeError as error:
            cause = "Has its code changed?" if self.architecture.own_code else "The checkpoint is damaged."
            raise InputError(f"The weights do not fit their network. {cause}\n{error}") from None
        return network

    def upgraded(self) -> "Checkpoint":
        """Returns a copy in today's format, which a checkpoint must have to hold a track classifier."""
        return self.model_copy(update={"format_version": FORMAT_VERSION, "confidence": self.predict_confidence})

    def for_sharing(self) -> "Checkpoint":
        """Returns a copy without local paths, and without what only its own run needs."""
        caches = [record.model_copy(update={"path": record.name}) for record in self.caches]
        settings = {name: without_folders(getattr(self, name)) for name in ("config", "asked")}
        return self.model_copy(update=settings | {"cache": None, "caches": caches, "validation": None, "resume": None})

    def save(self, path: Path) -> None:
        entries = {key: value for key, value in self if value is not None}
        records = self.model_dump(include={"architecture", "caches"})
        content = io.BytesIO()
        torch.save(on_cpu(entries | records), content)
        write_atomically(path, [content.getbuffer()])


def without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {key: Path(settings[key]).name for key in ("init", "cutouts", "stage") if settings.get(key)}


def on_cpu(value: Any) -> Any:
    """Moves every tensor in nested dicts and lists to the CPU, so that the checkpoint loads on any machine."""
    if isinstance(value, dict):
        return {key: on_cpu(item) for key, item in value.items()}
    if isinstance(value, list):
        return [on_cpu(item) for item in value]
    return value.cpu() if isinstance(value, torch.Tensor) else value


def load_tensors(path: Path) -> dict[Any, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Train with `yolomg train`, or name a run's weights/best.pt.")
    try:
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception:  # On a file of another kind, the unpickler can raise almost anything.
        raise InputError(
            f"{path}: not a yolomg checkpoint. It is damaged, another kind of file, or a pickled model, "
            "which is never loaded because it can run code."
        ) from None
    return content if isinstance(content, dict) else {}


def as_checkpoint(content: dict[Any, Any], path: Path) -> Checkpoint:
    """Validates a file's content as a checkpoint. To build its network, use `load_checkpoint`."""
    if not isinstance(content.get("format_version"), int):
        raise InputError(f"{path}: not a yolomg checkpoint. Name a run's weights/best.pt.")
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {content['format_version']} is newer than this yolomg's. Upgrade yolomg."
        )
    return validate(Checkpoint, content, f"{path}: not a yolomg checkpoint that this version can use")


def read_checkpoint(path: Path) -> Checkpoint:
    """Reads a checkpoint for its tensors and records. To build its network, use `load_checkpoint`."""
    return as_checkpoint(load_tensors(path), path)


def load_checkpoint(path: Path, code: str | Collection[str] = ()) -> Checkpoint:
    """Reads a checkpoint whose network is to be built. It may import only the `module:callable` names in `code`."""
    checkpoint = read_checkpoint(path)
    checkpoint.architecture.require_named([code] if isinstance(code, str) else code, path)
    if warning := checkpoint.code_warning():
        warnings.warn(f"{path}: {warning}", stacklevel=2)
    return checkpoint
