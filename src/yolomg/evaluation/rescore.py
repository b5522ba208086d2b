"""`yolomg eval PREDICTIONS.json`: scores saved predictions, ours or another detector's, without a network."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, open_cache
from yolomg.core.detections import Detections
from yolomg.core.errors import InputError, suggestion
from yolomg.evaluation.eval_set import EvalSet, cache_for
from yolomg.evaluation.folder import choose_folder
from yolomg.evaluation.report import Report
from yolomg.evaluation.request import Request
from yolomg.evaluation.result import Result
from yolomg.inference.coco_json import Saved, read_coco

CHANCE = 0.01
"""Results are taken to skip frames if a detector that saw them all would leave such a pattern less often than this."""


def score_predictions(path: Path, request: Request) -> Result:
    """What the request leaves open is as the file was made."""
    if options := request.options_for_weights():
        raise InputError(f"{path}: {options[0]} is for weights. Saved predictions are scored as they are.")
    saved = read_coco(path)
    origin = saved.origin
    layout = Layout.open(cache_for(path, request.cache, origin.cache).absolute())
    same_maps = [name for name, maps in layout.recipes().items() if origin.motion and maps["key"] == origin.motion.key]
    cache = open_cache(layout.root, request.motion or next(iter(same_maps), None))
    eval_set = EvalSet.of(cache, request.split or origin.split, request.stride or origin.stride)
    found = detections_in(eval_set, saved, path)
    del saved  # It can hold millions.
    pins = eval_set.pins(path)
    folder = choose_folder(request, eval_set, pins, path.parent, path.stem, path)
    return Report(request, eval_set, origin, pins, folder, path).of(found)


def detections_in(eval_set: EvalSet, saved: Saved, path: Path) -> Detections:
    """The saved detections that lie in the frames to score, in the order of those."""
    require_same_videos(eval_set, saved, path)
    images = {(clip.name, frame): image for image, (clip, frame) in enumerate(eval_set.frames)}
    if saved.lists_every_frame and (absent := images.keys() - set(saved.frames)):
        video, frame = min(absent)
        raise InputError(
            f"{path} does not cover {len(absent):,} of the frames to score, such as {video}/{frame}. "
            "Name the --split and --stride that it was made for, or predict the split's other videos too."
        )
    image = np.array([images.get(key, -1) for key in saved.frames], np.int32)[saved.found.image]
    if not saved.lists_every_frame:
        require_no_skipped_frames(eval_set, saved, path)
        if len(image) and (image < 0).all():
            raise InputError(f"{path}: none of its detections is in a frame to score. Name another --split.")
    found = saved.found.replace(class_id=class_ids(saved, eval_set.cache, path), image=image)
    return found.take(np.argsort(image, kind="stable")[np.count_nonzero(image < 0) :])


def require_same_videos(eval_set: EvalSet, saved: Saved, path: Path) -> None:
    cache = eval_set.cache
    for video, last in dict(sorted(saved.frames)).items():
        if video not in cache:
            raise InputError(f"{path}: {cache.path} has no video '{video}'. {suggestion(video, cache)}")
        if last >= (frames := cache.record(video)["frames"]):
            raise InputError(f"{path}: {video} has no frame {last}. Its {frames} frames count from 0.")
    for clip in eval_set.clips:
        if clip.identities.isdisjoint(saved.origin.footage.get(clip.name, clip.identities)):
            raise InputError(
                f"{path} was made from another video than the '{clip.name}' in {cache.path}. Predict again."
            )
        if (size := saved.sizes.get(clip.name, (clip.width, clip.height))) != (clip.width, clip.height):
            raise InputError(
                f"{path}: its frames of {clip.name} are {size[0]}×{size[1]}, but those in {cache.path} are "
                f"{clip.width}×{clip.height}. Boxes must be in the pixels of the cached video."
            )


def require_no_skipped_frames(eval_set: EvalSet, saved: Saved, path: Path) -> None:
    """A frame that a bare list omits counts as one with no detections, which is wrong if it was never looked at."""
    frames_of = defaultdict(set)
    for video, frame in saved.frames:
        frames_of[video].add(frame)
    gaps = [gap for clip in eval_set.clips for gap in np.diff(sorted(frames_of[clip.name])).tolist()]
    spacing = math.gcd(*gaps) or 1
    share_covered = math.gcd(spacing, eval_set.stride) / spacing
    if share_covered ** len(gaps) < CHANCE and not labelled_only_there(eval_set, frames_of, spacing):
        raise InputError(
            f"{path} has detections in only one frame of every {spacing}, so the frames between would count as misses. "
            f"Score it with --stride {spacing}, which takes the frames 0, {spacing}, {2 * spacing} and so on. "
            "If the detector did see every frame, save a whole COCO file, which lists them."
        )


def labelled_only_there(eval_set: EvalSet, frames_of: dict[str, set[int]], spacing: int) -> bool:
    """Whether the frames to score skip just as the results do."""
    phases = {video: min(frames) % spacing for video, frames in frames_of.items() if frames}
    return all(frame % spacing == phases.get(clip.name, frame % spacing) for clip, frame in eval_set.frames)


def class_ids(saved: Saved, cache: Cache, path: Path) -> np.ndarray:
    """By name where the file names its categories. Otherwise they count from 1, in the cache's order."""
    known = [name.casefold() for name in cache.classes]
    names, used = saved.categories or dict(enumerate(known, 1)), np.unique(saved.found.class_id)
    if saved.origin.is_pretrained and len(names) == len(known) == 1:
        names = dict.fromkeys(names, known[0])
    for category in used.tolist():
        if names.get(category, "").strip().casefold() not in known:
            raise InputError(
                f"{path}: category_id {category}{f' ({names[category]})' if category in names else ''} is none of "
                f"{cache.path}'s classes: {', '.join(f'{n} {name}' for n, name in enumerate(cache.classes, 1))}."
            )
    ours = np.array([known.index(names[category].strip().casefold()) for category in used.tolist()], np.int32)
    return ours[used.searchsorted(saved.found.class_id)]
