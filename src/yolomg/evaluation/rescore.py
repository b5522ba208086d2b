"""`yolomg eval PREDICTIONS.json`: scores saved predictions, ours or another detector's, without a network."""

from pathlib import Path

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.console import say
from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.errors import InputError
from yolomg.core.locations import only_cache
from yolomg.evaluation.report import EvalSet, Result, report
from yolomg.evaluation.request import Request
from yolomg.evaluation.results import with_labels
from yolomg.evaluation.saved import table_for
from yolomg.inference.coco_json import read_coco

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
    eval_set = EvalSet.of(cache, request.split or info.get("split", "test"), request.stride or info.get("stride", 1))
    results = with_labels(eval_set.frames, table_for(saved, eval_set.frames, cache, path))
    del saved
    if "trained_on" in info:  # From `predict`, which knows no cache.
        origin |= {"trained_motion": info["motion"], "trained_videos": eval_set.among(info["trained_on"])}
    folder = request.folder(path.parent, path.stem, eval_set)
    return report(eval_set, results, request.protocol, origin, folder, request.criterion), folder
