"""What a checkpoint's file says about the detections that it makes."""

from contextlib import suppress
from pathlib import Path

from yolomg.core import locations
from yolomg.core.errors import InputError
from yolomg.inference.origin import Maps, Origin
from yolomg.inference.video_detector import InferenceConfig
from yolomg.model.checkpoint import Checkpoint, load_tensors


def is_pretrained(path: Path) -> bool:
    return path.resolve() == locations.PRETRAINED.resolve()


def is_unfinished(path: Path, checkpoint: Checkpoint) -> bool:
    """Version 1 does not record its progress, but the `last.pt` of an unfinished run can be resumed from."""
    if checkpoint.format_version == 1 and path.name == "best.pt":
        with suppress(InputError):
            return "resume" in load_tensors(path.with_name("last.pt"))
    return checkpoint.progress < 1 or checkpoint.resume is not None


def origin_of(path: Path, checkpoint: Checkpoint, config: InferenceConfig) -> Origin:
    return Origin(
        weights=locations.PRETRAINED.stem if is_pretrained(path) else str(path),
        unfinished=is_unfinished(path, checkpoint),
        motion=Maps(**checkpoint.motion),
        trained_motion=Maps(**checkpoint.motion),
        mode=config.mode,
        link=config.link,
        scale=config.scale,
        confidence=checkpoint.confidence,
        trained_on=checkpoint.trained_on,
        validated_on=checkpoint.validated_on,
    )
