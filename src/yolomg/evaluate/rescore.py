"""`yolomg eval PREDICTIONS.json`: scores saved predictions, ours or another detector's, without a network."""

from pathlib import Path

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.console import say
from yolomg.detect.coco_json import read_coco
from yolomg.detect.detections import DEFAULT_CONFIDENCE
from yolomg.errors import InputError
from yolomg.evaluate.report import Exam, Result, report
from yolomg.evaluate.request import Request
from yolomg.evaluate.results import with_labels
from yolomg.evaluate.saved import table_for
from yolomg.locations import only_cache

UNKNOWN_ORIGIN = dict.fromkeys(["weights", "motion", "trained_motion", "mode", "link"]) | {
    "confidence": DEFAULT_CONFIDENCE,
    "trained_videos": [],
}


def rescore(path: Path, request: Request) -> tuple[Result, Path | None]:
    """Returns the result and its folder. What the request leaves open is as the file was made."""
    if request.mode or request.link:
        raise InputError(f"{path}: --mode and --link are for weights. Saved predictions are scored as they are.")
    saved = read_coco(path)
    info = saved.info.get("yolomg", {})
    origin = {key: info.get(key, default) for key, default in UNKNOWN_ORIGIN.items()} | {"predictions": str(path)}
    if request.confidence is not None:
        origin["confidence"] = request.confidence
    if least := info.get("least_confidence"):
        say(f"{path} holds only detections above {least:.2g}, which lowers AP. Predict with --confidence 0.")
    layout = Layout.open((request.cache or Path(info.get("cache") or only_cache())).absolute())
    key = (info.get("motion") or {}).get("key")
    same = [name for name, recipe in layout.recipes().items() if recipe["key"] == key]
    cache = Cache(layout, same[0]) if same and not request.motion else open_cache(layout.root, request.motion)
    exam = Exam.of(cache, request.split or info.get("split", "test"), request.stride or info.get("stride", 1))
    results = with_labels(exam.frames, table_for(saved, exam.frames, cache, path))
    del saved
    if "trained_on" in info:  # From `predict`, which knows no cache.
        origin |= {"trained_motion": info["motion"], "trained_videos": exam.among(info["trained_on"])}
    folder = request.folder(path.parent, path.stem, exam)
    return report(exam, results, request.protocol, origin, folder), folder
