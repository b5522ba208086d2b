"""Makes short scenes by planting things into a cache's footage, so that it is known what every track follows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Rgb
from yolomg.core.boxes import window
from yolomg.core.detections import BIRD, DRONE
from yolomg.core.labels import IGNORED, Labels
from yolomg.motion.camera import one_frame_on
from yolomg.samples.crops import clutter
from yolomg.samples.draws import any_direction, index_below, log_uniform, uniform, weighted_index
from yolomg.samples.planting import screen
from yolomg.samples.planting.roads import any_road, paved
from yolomg.samples.planting.sprites import paste
from yolomg.samples.sample import covered
from yolomg.tracking.chips import is_grey
from yolomg.training.classifier.actors import FRAMES, SIDE, TIMES, Actor, MovingScene, actors_on, wandering
from yolomg.training.classifier.examples import GroundTruth

MARGIN_PX = 96
"""This much more of the footage is read on each side of the picture, for the camera to pan over."""
STILL_SHARE, PAN_SHARE, SHAKE_SHARE, THERMAL_SHARE = 0.3, 0.6, 0.25, 0.15
"""These shares of the scenes are filmed from one frame, pan if so, shake, and look thermal."""
ROAD_SHARE, NIGHT_SHARE = 0.22, 0.07
"""These shares of the scenes have a road with traffic, and are filmed by night."""
CLASS_IDS = {DRONE: 0, BIRD: IGNORED}


class PlantedScene(NamedTuple):
    frames: Iterator[Rgb]
    truth: GroundTruth


def emptied(clip: Clip, number: int, region: tuple[int, int, int, int]) -> Rgb:
    """Returns a region of a frame, with whatever is labelled in it painted over."""
    boxes = clip.labels.xyxy[clip.labels.frame == number] + np.array([-4, -4, 4, 4], np.float32)
    return cv2.inpaint(clip.frame(number, region), covered(boxes, region).view(np.uint8), 2, cv2.INPAINT_TELEA)


def backdrop(clip: Clip, rng: Generator) -> tuple[list[Rgb], np.ndarray]:
    """Returns a scene's frames before anything is planted, and (FRAMES, 2) how far the ground has slid in each.

    Footage that is known to be empty plays as it is. Of any other, one frame is filmed by a camera that may pan.
    """
    labelled, size = clip.labelled(), np.array([clip.width, clip.height])
    first = index_below(rng, max(len(labelled) - FRAMES, 0) + 1)
    numbers = labelled[first : first + FRAMES].tolist()
    centre = clutter(clip, numbers[0], rng) if rng.random() < 0.4 else rng.random(2) * size
    region = window(centre, SIDE + 2 * MARGIN_PX, clip.width, clip.height)
    is_empty = np.diff(numbers).tolist() == [clip.stride] * (FRAMES - 1) and not len(clip.labels.frame)
    shake_px, shakes = log_uniform(rng, 0.5, 6), rng.random() < SHAKE_SHARE
    shifts = wandering(rng, shake_px if shakes else 0, log_uniform(rng, 0.5, 8))
    if is_empty and rng.random() > STILL_SHARE:
        pictures, middle = [clip.frame(number, region) for number in numbers], np.reshape(region, (2, 2)).mean(0)
        slides = [one_frame_on(middle, clip.alignment(number), clip.recipe.step) - middle for number in numbers]
        ground = shifts + clip.stride * np.cumsum(slides, 0)
    else:
        pictures = [emptied(clip, numbers[index_below(rng, len(numbers))], region)] * FRAMES
        speed, pans = log_uniform(rng, 0.2, 6), rng.random() < PAN_SHARE
        ground = shifts = shifts + TIMES * any_direction(rng, speed if pans else 0)
    offsets = shifts - (np.array(pictures[0].shape[1::-1]) - SIDE) // 2
    frames = [
        cv2.warpAffine(picture, np.column_stack([np.eye(2), offset]), (SIDE, SIDE), borderMode=cv2.BORDER_REFLECT)
        for picture, offset in zip(pictures, offsets, strict=True)
    ]
    return frames, ground - ground[FRAMES // 2]


def filmed(frames: Sequence[Rgb], actors: Sequence[Actor], in_grey: bool, rng: Generator) -> Iterator[Rgb]:
    """Yields the frames with the actors in them, after a sensor's noise and compression."""
    noise = rng.normal(0, log_uniform(rng, 0.3, 3), (2 * SIDE, SIDE, 1)).round().astype(np.int16).repeat(3, 2)
    quality, palette = int(uniform(rng, 50, 96)), int(rng.integers(2**32))
    for number, frame in enumerate(frames):
        for actor in actors:
            sprite = actor.sprites[number % len(actor.sprites)]
            paste(frame, sprite, actor.centres[number] - np.array(sprite.shape[1::-1]) / 2)
        frame = screen.in_a_palette(frame, np.random.default_rng(palette)) if in_grey else frame
        grainy = cv2.add(frame, noise[index_below(rng, SIDE) :][:SIDE], dtype=cv2.CV_8U)
        yield simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(grainy, quality, colorsubsampling="420"))


def labels_of(actors: Sequence[Actor]) -> Labels:
    flying = [actor for actor in actors if actor.verdict in CLASS_IDS]
    boxes = np.array(
        [np.hstack([one.centres - one.side / 2, one.centres + one.side / 2]) for one in flying], np.float32
    )
    class_id = np.tile([CLASS_IDS[actor.verdict] for actor in flying], FRAMES).astype(int)
    frame = np.arange(FRAMES).repeat(len(flying))
    return Labels(np.ones(FRAMES, bool), frame, boxes.reshape(-1, FRAMES, 4).swapaxes(0, 1).reshape(-1, 4), class_id)


def planted_scene(caches: Sequence[Sequence[Clip]], seed: int, number: int) -> PlantedScene:
    """Makes the scene of that number, which depends only on it, the seed and the caches.

    A cache's chance goes by the number of its videos, up to a dozen, and trebles if they can play as they are.
    """
    rng = np.random.default_rng([seed, 6, number])
    chances = [sum(1 if len(clip.labels.frame) else 3 for clip in clips[:12]) for clips in caches]
    clips = caches[weighted_index(rng, np.array(chances))]
    clip = clips[index_below(rng, len(clips))]
    frames, ground = backdrop(clip, rng)
    road, looks = any_road(SIDE, rng) if rng.random() < ROAD_SHARE else None, int(rng.integers(2**32))
    if road:
        roads = (road._replace(middle=road.middle + slid) for slid in ground)
        frames = [
            paved(frame, moved, 3 * SIDE, np.random.default_rng(looks))
            for frame, moved in zip(frames, roads, strict=True)
        ]
    if by_night := rng.random() < NIGHT_SHARE:
        frames = [cv2.convertScaleAbs(frame, alpha=0.12) for frame in frames]
    if is_inverted := rng.random() < THERMAL_SHARE:
        frames = [screen.grey(frame, inverted=bool(frames[0].mean() > 110)) for frame in frames]
    in_grey = is_inverted or is_grey(frames[0])
    is_thermal = in_grey and rng.random() < 0.7
    actors, themes = actors_on(MovingScene(frames[FRAMES // 2], ground, is_thermal, rng), road, by_night)
    truth = GroundTruth(f"{themes} planted in {clip.name}, scene {number}", labels_of(actors))
    return PlantedScene(filmed(frames, actors, in_grey, rng), truth)
