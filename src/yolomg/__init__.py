"""Find tiny drones in video from a moving camera. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yolomg.core.errors import CacheError, InputError

if TYPE_CHECKING:
    from yolomg.cache.export import export_cache
    from yolomg.cache.reader import Cache, Clip, open_cache
    from yolomg.core.detections import Found
    from yolomg.core.runs import runs
    from yolomg.evaluation.api import evaluate
    from yolomg.evaluation.compare.api import compare
    from yolomg.evaluation.reports.result import Result
    from yolomg.model.architecture import Architecture
    from yolomg.model.centre_head import CentreHead
    from yolomg.model.export import export
    from yolomg.model.head import Head
    from yolomg.model.lite import LiteNetwork
    from yolomg.model.network import Network
    from yolomg.motion.api import Motion, MotionStream
    from yolomg.prediction.detector import Detector
    from yolomg.preprocess.api import build
    from yolomg.samples.dataset import CropDataset, FrameDataset, collate
    from yolomg.samples.sample import Sample
    from yolomg.training.adapt.api import adapt
    from yolomg.training.api import train
    from yolomg.training.classifier.api import train_classifier
    from yolomg.training.loop import Callback
    from yolomg.training.run.folder import Run

_MODULES = {
    "cache.export": ["export_cache"],
    "cache.reader": ["Cache", "Clip", "open_cache"],
    "core.detections": ["Found"],
    "core.runs": ["runs"],
    "evaluation.api": ["evaluate"],
    "evaluation.compare.api": ["compare"],
    "evaluation.reports.result": ["Result"],
    "prediction.detector": ["Detector"],
    "model.architecture": ["Architecture"],
    "model.centre_head": ["CentreHead"],
    "model.export": ["export"],
    "model.head": ["Head"],
    "model.lite": ["LiteNetwork"],
    "model.network": ["Network"],
    "motion.api": ["Motion", "MotionStream"],
    "preprocess.api": ["build"],
    "samples.dataset": ["CropDataset", "FrameDataset", "collate"],
    "samples.sample": ["Sample"],
    "training.adapt.api": ["adapt"],
    "training.api": ["train"],
    "training.classifier.api": ["train_classifier"],
    "training.loop": ["Callback"],
    "training.run.folder": ["Run"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = [
    "Architecture",
    "Cache",
    "CacheError",
    "Callback",
    "CentreHead",
    "Clip",
    "CropDataset",
    "Detector",
    "Found",
    "FrameDataset",
    "Head",
    "InputError",
    "LiteNetwork",
    "Motion",
    "MotionStream",
    "Network",
    "Result",
    "Run",
    "Sample",
    "adapt",
    "build",
    "collate",
    "compare",
    "evaluate",
    "export",
    "export_cache",
    "open_cache",
    "runs",
    "train",
    "train_classifier",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `yolomg --help` loads neither OpenCV nor torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'yolomg' has no attribute {name!r}")
    return getattr(import_module(f"yolomg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
