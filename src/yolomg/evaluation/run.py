"""`yolomg eval`: scores a checkpoint on one split of a cache."""

from pathlib import Path

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.console import progress, say
from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.evaluation.detect import detect_frames, frames_to_run
from yolomg.evaluation.report import EvalSet, Result, report
from yolomg.evaluation.request import Request
from yolomg.evaluation.results import with_labels
from yolomg.evaluation.saved import require_ours, save_coco
from yolomg.inference.frames import FrameDetector
from yolomg.inference.video_detector import InferenceConfig
from yolomg.model.checkpoint import Checkpoint, load_checkpoint


def with_trained_maps(checkpoint: Checkpoint, path: Path) -> Cache:
    """The cache with the maps that the network was trained on, under whatever name they have there."""
    layout, trained = Layout.open(path.absolute()), checkpoint.motion
    names = [name for name, recipe in layout.recipes().items() if recipe["key"] == trained["key"]]
    if not names:
        settings = " ".join(f"--set {key}={value}".lower() for key, value in trained["settings"].items())
        raise InputError(
            f"{path} lacks the '{trained['name']}' maps that these weights were trained on. "
            f"Add them with `yolomg motionmaps DATASET --cache {path} {settings}`,"
            " or ask for others with --motion NAME."
        )
    return Cache(layout, trained["name"] if trained["name"] in names else names[0])


def open_eval_set(checkpoint: Checkpoint, request: Request) -> EvalSet:
    path = request.cache or Path(checkpoint.cache or "")
    cache = open_cache(path, request.motion) if request.motion else with_trained_maps(checkpoint, path)
    if [name.casefold() for name in cache.classes] != [name.casefold() for name in checkpoint.classes]:
        raise InputError(
            f"{path} has the classes {cache.classes}, but the weights were trained on {checkpoint['classes']}."
        )
    return EvalSet.of(cache, request.split or "test", request.stride or 1)


def evaluate(weights: Path, request: Request, world: World = SINGLE_PROCESS) -> tuple[Result, Path | None]:
    """Returns the result and its folder. Only the main process has a result."""
    checkpoint = load_checkpoint(weights)
    eval_set = open_eval_set(checkpoint, request)
    cache, trained = eval_set.cache, checkpoint.motion
    threshold = checkpoint.confidence
    home = weights.parents[1] if weights.parent.name == "weights" else weights.parent
    if folder := request.folder(home, weights.stem, eval_set):
        require_ours(folder)
    detector = FrameDetector.of(checkpoint, request.device)
    method = InferenceConfig(
        detector, request.mode or "whole", request.link, cache.recipe["settings"]["step"], threshold
    )
    say(f"Scoring {weights} on {len(eval_set.frames):,} frames of {cache.name}, {eval_set.split.title}.")
    with progress("Scoring", len(frames_to_run(method, eval_set.frames, world)), "frames") as advance:
        results = with_labels(eval_set.frames, detect_frames(method, eval_set.frames, world, advance))
    if not world.is_main:
        return {}, None
    origin = {
        "weights": str(weights),
        "motion": trained if cache.recipe["key"] == trained["key"] else {"name": cache.motion, **cache.recipe},
        "trained_motion": trained,
        "mode": method.mode,
        "link": method.link,
        "confidence": threshold if request.confidence is None else request.confidence,
        "trained_videos": eval_set.among(checkpoint.trained_on),
    }
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        info = {"yolomg": origin | eval_set.stamp() | {"cache": str(cache.path)}}
        save_coco(results, eval_set.frames, cache.classes, info, folder)
    return report(eval_set, results, request.protocol, origin, folder, request.criterion), folder
