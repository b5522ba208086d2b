"""`yolomg eval`: scores a checkpoint on one split of a cache."""

from pathlib import Path

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.console import progress, say
from yolomg.detect.frames import FrameDetector
from yolomg.detect.watcher import Method
from yolomg.errors import InputError
from yolomg.evaluate.detect import detect_frames, frames_to_run
from yolomg.evaluate.report import Exam, Result, report
from yolomg.evaluate.request import Request
from yolomg.evaluate.results import with_labels
from yolomg.evaluate.saved import require_ours, save_coco
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.team import ALONE, Team


def with_trained_maps(checkpoint: Checkpoint, path: Path) -> Cache:
    """The cache with the maps that the network was trained on, under whatever name they have there."""
    layout, trained = Layout.open(path.absolute()), checkpoint["motion"]
    names = [name for name, recipe in layout.recipes().items() if recipe["key"] == trained["key"]]
    if not names:
        settings = " ".join(f"--set {key}={value}".lower() for key, value in trained["settings"].items())
        raise InputError(
            f"{path} lacks the '{trained['name']}' maps that these weights were trained on. "
            f"Add them with `yolomg motionmaps DATASET --cache {path} {settings}`,"
            " or ask for others with --motion NAME."
        )
    return Cache(layout, trained["name"] if trained["name"] in names else names[0])


def open_exam(checkpoint: Checkpoint, request: Request) -> Exam:
    path = request.cache or Path(checkpoint["cache"])
    cache = open_cache(path, request.motion) if request.motion else with_trained_maps(checkpoint, path)
    if [name.casefold() for name in cache.classes] != [name.casefold() for name in checkpoint["classes"]]:
        raise InputError(
            f"{path} has the classes {cache.classes}, but the weights were trained on {checkpoint['classes']}."
        )
    return Exam.of(cache, request.split or "test", request.stride or 1)


def evaluate(weights: Path, request: Request, team: Team = ALONE) -> tuple[Result, Path | None]:
    """Returns the result and its folder. Only the team's leader has a result."""
    checkpoint = load_checkpoint(weights)
    exam = open_exam(checkpoint, request)
    cache, trained = exam.cache, checkpoint["motion"]
    threshold = checkpoint["confidence"]
    home = weights.parents[1] if weights.parent.name == "weights" else weights.parent
    if folder := request.folder(home, weights.stem, exam):
        require_ours(folder)
    detector = FrameDetector.of(checkpoint, request.device)
    method = Method(detector, request.mode or "whole", request.link, cache.recipe["settings"]["step"], threshold)
    say(f"Scoring {weights} on {len(exam.frames):,} frames of {cache.name}, {exam.split.title}.")
    with progress("Scoring", len(frames_to_run(method, exam.frames, team)), "frames") as advance:
        results = with_labels(exam.frames, detect_frames(method, exam.frames, team, advance))
    if not team.leads:
        return {}, None
    origin = {
        "weights": str(weights),
        "motion": trained if cache.recipe["key"] == trained["key"] else {"name": cache.motion, **cache.recipe},
        "trained_motion": trained,
        "mode": method.mode,
        "link": method.link,
        "confidence": threshold if request.confidence is None else request.confidence,
        "trained_videos": exam.among(checkpoint["trained_on"]),
    }
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        info = {"yolomg": origin | exam.stamp() | {"cache": str(cache.path)}}
        save_coco(results, exam.frames, cache.classes, info, folder)
    return report(exam, results, request.protocol, origin, folder), folder
