"""Scores a checkpoint on one split of a cache, for `yolomg eval`."""

from pathlib import Path
from typing import Any

from yolomg.cache.format.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.console import progress, say
from yolomg.core.detections import MIN_CONFIDENCE
from yolomg.core.distributed import World
from yolomg.core.errors import InputError
from yolomg.core.locations import weights_file
from yolomg.core.version import digest_of_files
from yolomg.evaluation.detect import detect_frames, frames_to_run, holds_neighbours
from yolomg.evaluation.eval_set import EvalSet, cache_for
from yolomg.evaluation.reports.folder import PRETRAINED_HOME, choose_folder, home_of
from yolomg.evaluation.reports.report import ReportWriter
from yolomg.evaluation.reports.result import Result
from yolomg.evaluation.request import EvalRequest
from yolomg.formats.provenance import Maps, Provenance
from yolomg.inference.video_detector import InferenceConfig, config_for
from yolomg.inference.weights import Weights, is_pretrained, load_weights
from yolomg.motion.pairs import Scaling
from yolomg.motion.recipe import MotionRecipe, as_options, keys_like
from yolomg.prediction.provenance import provenance_of


def score_weights(given: Path | None, request: EvalRequest, world: World) -> Result | None:
    """Runs the weights on a split and saves the report. Only the main process gets a result."""
    path = weights_file(given)
    weights = load_finished(path, request, named=path == given)
    cache = open_matching_cache(weights, request)
    eval_set = EvalSet.of(cache, request.split or "test", request.stride or 1)
    how = request.model_dump(include={"mode", "link", "scale", "look_ahead"})
    config = config_for(weights, cache.recipe.settings["step"], confidence=MIN_CONFIDENCE, **how)
    recipe = MotionRecipe(**cache.recipe.settings).allowing(request.code) if config.scaling != Scaling() else None
    if config.scale != 1 and recipe:
        recipe.require_code()
    origin = origin_in(cache, weights, config)
    digests = eval_set.digests(digest_of_files([path]), weights.own_code)
    home = PRETRAINED_HOME if is_pretrained(path) else home_of(path)
    folder = choose_folder(request, eval_set, digests, home, path.name if path.suffix.lower() == ".onnx" else path.stem)
    total = len(frames_to_run(config, eval_set.frames, world))
    say(f"Scoring {origin.weights} on {len(eval_set.frames):,} frames of {cache.name}, {eval_set.split.title}.")
    if not all(holds_neighbours(one) for one in eval_set.split.clips if config.scaling.enlarges(one.width, one.height)):
        say("`predict` would enlarge these small frames, but a cache with this stride lacks the neighbours for that.")
    with progress("Scoring", total, "frames") as advance:
        found = detect_frames(config, eval_set.frames, world, advance, recipe, request.fps)
    return ReportWriter(request, eval_set, origin, digests, folder).score_and_save(found) if world.is_main else None


def load_finished(path: Path, request: EvalRequest, named: bool) -> Weights:
    """Loads the weights, and refuses those of an unfinished run unless the user has `named` their very file."""
    so_far = path if path.exists() or named else path.with_name("last.pt")
    weights = load_weights(so_far if so_far.exists() else path, request.device, request.code)
    if not named and weights.card.unfinished:
        run = home_of(path)
        raise InputError(
            f"{run} has not finished. If it was stopped, continue it with `yolomg train --resume --out {run}`. "
            f"To score its weights so far, name their file: {so_far}."
        )
    return weights if so_far == path else load_weights(path, request.device, request.code)


def open_matching_cache(weights: Weights, request: EvalRequest) -> Cache:
    """Opens the cache to score on, and checks that its maps and classes suit the weights.

    `pretrained` finds drones under whatever name a cache of one class gives them.
    """
    card, shipped = weights.card, is_pretrained(weights.path)
    path = cache_for(weights.path, request.cache, None if shipped else weights.cache)
    cache = open_cache(path, request.motion) if request.motion else with_trained_maps(card.motion, path)
    if (levels := cache.recipe.settings.get("rest", [0])) != [*weights.detector.geometry.rest]:
        raise InputError(f"These weights cannot take the '{cache.motion}' maps, whose {len(levels)} channel(s) differ.")
    theirs, ours = ([name.casefold() for name in classes] for classes in (cache.classes, card.classes))
    if theirs != ours and not (shipped and len(theirs) == len(ours) == 1):
        raise InputError(f"{path} has the classes {cache.classes}, but the weights were trained on {card.classes}.")
    return cache


def with_trained_maps(trained: dict[str, Any], path: Path) -> Cache:
    """Opens the cache with its newest maps of the settings that were trained on, whatever their name is there."""
    layout = Layout.open(path.absolute())
    names = next(filter(None, map(layout.recipes_with, keys_like(trained))), [])
    if not names:
        settings = " ".join(f"--set {option}" for option in as_options(trained["settings"]))
        raise InputError(
            f"{path} lacks the '{trained['name']}' maps that these weights were trained on. "
            f"Add them with `yolomg motionmaps DATASET --cache {path} {settings}`,"
            " or ask for others with --motion NAME."
        )
    return Cache(layout, trained["name"] if trained["name"] in names else names[0])


def origin_in(cache: Cache, weights: Weights, config: InferenceConfig) -> Provenance:
    """Returns the provenance of the detections that these weights will make on this cache."""
    origin = provenance_of(weights, config)
    is_as_trained = cache.recipe.key == weights.card.motion["key"]
    origin.motion = origin.trained_motion if is_as_trained else Maps(name=cache.motion, **dict(cache.recipe))
    if weights.own_code:
        from yolomg.model.checkpoint import read_checkpoint  # Other weights need no torch.

        origin.doubts = [*filter(None, [read_checkpoint(weights.path).code_warning()])]
    origin.validated_videos = weights.card.validated_videos.get(cache.name, [])
    return origin
