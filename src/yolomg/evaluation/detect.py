"""Runs a detector over frames of a cache, shared among the job's processes."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby, islice

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.detections import Found
from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.evaluation.metrics.scored_frames import Frames, by_clip
from yolomg.inference.video_detector import InferenceConfig, VideoDetector
from yolomg.motion.neighbours import stacked
from yolomg.motion.pairs import AHEAD_PIXELS, Pair, Pairing, Scaling, Stopwatch, prefetched, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.repeats import RepeatFinder
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot
from yolomg.video.stretches import Places

READ_AHEAD = 6


def seconds_of(clip: Clip, fps: float | None, number: int) -> float:
    return number / fps if fps else clip.seconds(number)


def stored_pair(clip: Clip, number: int, fps: float | None = None, offsets: Sequence[int] = ()) -> Pair:
    frame, repeats = clip.frame(number), number - int(clip.places.of_frame[number])
    seconds = seconds_of(clip, fps, number)
    pair = Pair(number, frame, clip.motion(number), clip.alignment(number), frame, seconds, repeats, clip.aspect)
    return pair._replace(stack=stacked(frame, clip.neighbours(number, offsets, frame), offsets)) if offsets else pair


def stored_pairs(frames: Frames, fps: float | None = None, offsets: Sequence[int] = ()) -> Iterator[Pair]:
    """Yields each frame with its stored map, decoding on threads because a GPU is faster than one core's decoding."""
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        reading: deque[Future[Pair]] = deque()
        for clip, number in frames:
            reading.append(pool.submit(stored_pair, clip, number, fps, offsets))
            while len(reading) > min(READ_AHEAD, AHEAD_PIXELS // (clip.width * clip.height)):
                yield reading.popleft().result()
        while reading:
            yield reading.popleft().result()


def replayed_pairs(frames: Frames, step: int, fps: float | None, offsets: Sequence[int]) -> Iterator[Pair]:
    """Gives the stored pairs of whole videos, with their repeats found as `predict` finds them."""
    finders = {clip: RepeatFinder(step) for clip in by_clip(frames)}
    for (clip, _), pair in zip(frames, stored_pairs(frames, fps, offsets), strict=True):
        place = finders[clip].place_of(pair.place, pair.seconds, pair.frame, pair.alignment)
        yield pair._replace(repeats=pair.number - place)


def stored_shots(clip: Clip, numbers: Collection[int], recipe: MotionRecipe, fps: float | None) -> Iterator[Shot]:
    """Yields the cached frames with these numbers, and the neighbours that their motion maps need."""
    places = Places(clip.reading, len(clip), recipe.step)
    wanted = places.grouped(numbers)
    for stored, filled in places.needed_for(wanted, recipe.needed).items():
        picture = picture_of(clip.frame(stored), {"aspect": clip.aspect})
        for place in filled:
            yield Shot(place, picture, [FrameTime(n, seconds_of(clip, fps, n)) for n in wanted.get(place, ())])


def scaled_pairs(frames: Frames, recipe: MotionRecipe, scaling: Scaling, fps: float | None) -> Iterator[Pair]:
    """Yields the frames resized, with new maps that are made from the resized frames as `predict` makes them."""
    for clip, numbers in by_clip(frames).items():
        shots = stored_shots(clip, numbers, recipe, fps)
        yield from prefetched(with_maps(shots, Pairing(recipe, scaling, Stopwatch())))


def holds_neighbours(clip: Clip) -> bool:
    """Says whether the frames that a stored frame's map was made from are stored too."""
    spacing = 1 if "repeats" in clip.reading else math.gcd(*clip.recipe.needed)
    return not any(spacing % stride for stride in clip.strides)


def pairs_for(
    config: InferenceConfig, frames: Frames, recipe: MotionRecipe | None = None, fps: float | None = None
) -> Iterator[Pair]:
    """Gives the frames with their stored maps, or with new ones where `predict` would make them at another size."""

    def needs_new_map(clip: Clip) -> bool:
        return config.scale != 1 or (config.scaling.enlarges(clip.width, clip.height) and holds_neighbours(clip))

    offsets = config.detector.geometry.neighbours
    for is_made_anew, group in groupby(frames, lambda frame: needs_new_map(frame[0])):
        some = list(group)
        if is_made_anew:
            yield from scaled_pairs(some, (recipe or some[0][0].recipe).showing(offsets), config.scaling, fps)
        elif config.remembers:
            yield from replayed_pairs(some, config.step, fps, offsets)
        else:
            yield from stored_pairs(some, fps, offsets)


def frames_to_run(config: InferenceConfig, frames: Frames, world: World) -> Frames:
    """Returns the frames that this process must run the detector on.

    A detector that keeps state must also see the frames between those that are scored.
    """
    clips = by_clip(frames)
    for clip in clips:
        clip.require_neighbours(config.detector.geometry.neighbours)
        if config.remembers and clip.stride > 1:
            need = "--mode guided and --link need every frame"
        elif config.scale != 1 and not holds_neighbours(clip):
            need = "--scale makes maps anew from each frame's neighbours"
        else:
            continue
        raise InputError(
            f"{need}, but {clip.name} is stored at stride {clip.strides[-1]}. Build the cache again without --stride."
        )
    if not config.remembers:
        return frames[world.rank :: world.size]
    ends = {clip: len(clip) if config.look_ahead else max(numbers) + 1 for clip, numbers in clips.items()}
    mine = list(clips)[world.rank :: world.size]
    return [(clip, frame) for clip in mine for frame in clip.stored if frame < ends[clip]]


def detect_frames(
    config: InferenceConfig,
    frames: Frames,
    world: World = SINGLE_PROCESS,
    advance: Callable[[int], None] = lambda _: None,
    recipe: MotionRecipe | None = None,
    fps: float | None = None,
) -> Found:
    """Runs the detector on the frames, and returns all of the detections in every process.

    `recipe` is the recipe of the cache's maps, which is needed to make them again at another scale.
    """
    images, mine = by_clip(frames), frames_to_run(config, frames, world)
    pairs = pairs_for(config, mine, recipe, fps)
    rows = [np.empty((0, 8), np.float32)]
    for clip, numbers in groupby(mine, lambda frame: frame[0]):
        for found in VideoDetector(config).results(islice(pairs, len(list(numbers)))):
            if found.frame in images[clip]:
                image = np.full(len(found.xyxy), images[clip][found.frame])
                columns = [found.xyxy, found.confidence, found.class_id, image, found.track_id]
                rows.append(np.column_stack(columns).astype(np.float32))
            advance(1)
    table = world.all_gather(np.concatenate(rows))
    table = table[np.argsort(table[:, 6], kind="stable")]
    return Found(table[:, :4], table[:, 4], *table[:, 5:].T.astype(np.int32))
