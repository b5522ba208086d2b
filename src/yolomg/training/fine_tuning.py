"""The defaults that keep weights which know drones at large from forgetting them over one site's footage."""

from collections.abc import Sequence
from typing import Any

from yolomg.core.class_names import earlier_class_ids
from yolomg.model.checkpoint import Checkpoint

SAFE: dict[str, Any] = {"rate": 0.001, "plant": 0.9}
SAFE_FOR_THE_SAME_CLASSES: dict[str, Any] = {"blend": 0.5}
SAFE_KEYS = {*SAFE, *SAFE_FOR_THE_SAME_CLASSES, "flying"}


def safe_settings(start: Checkpoint, classes: Sequence[str]) -> dict[str, Any]:
    """Planted drones remind it of other shapes, and the blend takes it half of the way back."""
    if earlier_class_ids(classes, start.classes) != list(range(len(start.classes))):
        return dict(SAFE)
    return SAFE | SAFE_FOR_THE_SAME_CLASSES | {"flying": start.architecture.flying}
