"""Find tiny drones in video from a moving camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yolomg.core.errors import CacheError, InputError

if TYPE_CHECKING:
    from yolomg.cache.reader import Cache, Clip, open_cache
    from yolomg.core.detections import Found
    from yolomg.inference.detector import Detector

__all__ = ["Cache", "CacheError", "Clip", "Detector", "Found", "InputError", "open_cache"]

_HOMES = dict.fromkeys(["Cache", "Clip", "open_cache"], "yolomg.cache.reader")
_HOMES |= {"Detector": "yolomg.inference.detector", "Found": "yolomg.core.detections"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `yolomg --help` loads neither OpenCV nor torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'yolomg' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
