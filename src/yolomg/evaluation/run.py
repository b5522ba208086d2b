"""`yolomg eval`: scores a checkpoint on one split of a cache."""

from pathlib import Path

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.console import progress, say
from yolomg.core.distributed import World
from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED, RUNS, weights_file
from yolomg.evaluation.detect import detect_frames, frames_to_run
from yolomg.evaluation.eval_set import EvalSet, cache_for
from yolomg.evaluation.folder import choose_folder
from yolomg.evaluation.report import Report
from yolomg.evaluation.request import Request
from yolomg.evaluation.result import Result
from yolomg.inference.frames import FrameDetector
from yolomg.inference.origin import Maps, Origin
from yolomg.inference.video_detector import InferenceConfig, sure_confidence
from yolomg.inference.weights import is_pretrained, is_unfinished, origin_of
from yolomg.model.checkpoint import Checkpoint, load_checkpoint


def score_weights(given: Path | None, request: Request, world: World) -> Result | None:
    """Only the main process has a result."""
    weights = weights_file(given)
    checkpoint = load_finished(weights, request, named=weights == given)
    cache = open_matching_cache(weights, checkpoint, request)
    eval_set = EvalSet.of(cache, request.split or "test", request.stride or 1)
    config = InferenceConfig(
        FrameDetector.of(checkpoint, request.device),
        request.mode or "whole",
        request.link,
        request.scale,
        cache.recipe["settings"]["step"],
        sure_confidence(checkpoint),
    )
    origin = origin_in(cache, weights, checkpoint, config)
    pins = eval_set.pins(weights, checkpoint.architecture.own_code)
    folder = choose_folder(request, eval_set, pins, home_of(weights), weights.stem)
    total = len(frames_to_run(config, eval_set.frames, world))
    say(f"Scoring {origin.weights} on {len(eval_set.frames):,} frames of {cache.name}, {eval_set.split.title}.")
    with progress("Scoring", total, "frames") as advance:
        found = detect_frames(config, eval_set.frames, world, advance, cache.recipe["settings"])
    return Report(request, eval_set, origin, pins, folder).of(found) if world.is_main else None


def home_of(weights: Path) -> Path:
    """Where its reports go: its run, or else its folder. The package is never written into."""
    if is_pretrained(weights):
        return RUNS / PRETRAINED.stem
    return weights.parents[1] if weights.parent.name == "weights" else weights.parent


def load_finished(weights: Path, request: Request, named: bool) -> Checkpoint:
    """A run stands for its finished weights. Those so far are scored only if their file is `named`."""
    so_far = weights if weights.exists() or named else weights.with_name("last.pt")
    checkpoint = load_checkpoint(so_far if so_far.exists() else weights, request.code)
    if not named and is_unfinished(so_far, checkpoint):
        run = home_of(weights)
        raise InputError(
            f"{run} has not finished. If it was stopped, continue it with `yolomg train --resume --out {run}`. "
            f"To score its weights so far, name their file: {so_far}."
        )
    return checkpoint if so_far == weights else load_checkpoint(weights, request.code)


def open_matching_cache(weights: Path, checkpoint: Checkpoint, request: Request) -> Cache:
    """`pretrained` finds drones under whatever name a cache of one class gives them."""
    path = cache_for(weights, request.cache, None if is_pretrained(weights) else checkpoint.cache)
    cache = open_cache(path, request.motion) if request.motion else with_trained_maps(checkpoint, path)
    theirs, ours = ([name.casefold() for name in classes] for classes in (cache.classes, checkpoint.classes))
    if theirs != ours and not (is_pretrained(weights) and len(theirs) == len(ours) == 1):
        raise InputError(
            f"{path} has the classes {cache.classes}, but the weights were trained on {checkpoint.classes}."
        )
    return cache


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


def origin_in(cache: Cache, weights: Path, checkpoint: Checkpoint, config: InferenceConfig) -> Origin:
    origin = origin_of(weights, checkpoint, config)
    if cache.recipe["key"] != checkpoint.motion["key"]:
        origin.motion = Maps(name=cache.motion, key=cache.recipe["key"], settings=cache.recipe["settings"])
    if checkpoint.format_version == 1:  # It knows its validation videos only by name.
        own = [record for record in checkpoint.caches if record.name == cache.name]
        origin.validated_videos = [name for record in own for name in record.videos.get("val", [])]
    return origin
