"""The defaults that keep weights which know drones at large from forgetting them over one site's footage."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from yolomg.core.class_names import earlier_class_ids
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.model.transfer import architecture_in
from yolomg.samples.planting.planter import planted_class_ids
from yolomg.training.config import TrainConfig
from yolomg.training.prepare import init_file

RATE, PLANT, BLEND = 0.0005, 0.9, 0.5


def safe_settings(start: Checkpoint, classes: Sequence[str]) -> dict[str, Any]:
    """Planted drones remind it of other shapes, and the blend takes it half of the way back.

    Batch norms would take on the statistics of one site, and so they are frozen.
    """
    settings: dict[str, Any] = {"rate": RATE}
    with suppress(InputError):
        settings["plant"] = PLANT * bool(planted_class_ids(classes))
    if earlier_class_ids(classes, start.classes) == list(range(len(start.classes))):
        settings |= {"blend": BLEND, "frozen_norms": True, "flying": start.architecture.flying}
    return settings


def with_safe_defaults(config: TrainConfig, classes: Sequence[str], rest: tuple[int, ...]) -> TrainConfig:
    """For a run from the shipped weights, or from weights like them, with the same network and channels.

    They replace the settings of a recipe that was written for a start from nothing, and never those that were given.
    """
    earlier = architecture_in(init_file(config.init)) if config.init and not config.size else None
    if not config.init or not earlier or not earlier.flying:
        return config
    if config.model_copy(update={"flying": True}).architecture(earlier.classes, rest) != earlier:
        return config
    chosen = config.given if "init" in config.given else config.model_fields_set
    safe = safe_settings(load_checkpoint(init_file(config.init), config.own_code), classes)
    if safe := {key: value for key, value in safe.items() if key not in chosen}:
        say(f"So that it forgets little: {' '.join(f'{key}={value}'.lower() for key, value in safe.items())}.")
    return config.model_copy(update=safe)
