"""Examples planted into a cache's frames: drones of every shape and shade, birds, and things that are neither."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from yolomg.cache.reader import Clip
from yolomg.core.arrays import Gray
from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.motion.camera import one_frame_on
from yolomg.samples.crops import clutter
from yolomg.samples.draws import any_direction, index_below, log_uniform, uniform
from yolomg.samples.planting import bank, screen, shapes
from yolomg.samples.planting.scene import Scene, Spot
from yolomg.samples.planting.sprites import Part, Sprite, blurred, faded, paste, render, view
from yolomg.samples.visibility import PLAIN_CLUTTER
from yolomg.tracking.chips import CHIP_PX, CHIPS, context_span_of, cut, is_grey, span_of, window_of
from yolomg.tracking.track import Step
from yolomg.training.classifier.examples import CLEAR_SIZES, Example, nearest

SHARES = {"drone": 0.63, "bird": 0.06, "ground": 0.2, "speck": 0.07, "overlay": 0.04}
VERDICT_OF = {"drone": DRONE, "bird": BIRD}
HOVER_SHARE, FAINT_SHARE, GLIDE_SHARE = 0.2, 0.35, 0.35
MIDDLE = np.s_[CHIP_PX // 4 : -CHIP_PX // 4, CHIP_PX // 4 : -CHIP_PX // 4]
LEAST_CLEARNESS = 0.55
"""A thing that cannot be seen would teach false alarms."""
ON_THE_GROUND, LEAST_SHAPE_PX = ("vehicle", "person", "person", "lump"), 22
"""A smaller one could not be told from a drone by its shape alone, and so is planted only among clutter."""
LEAST_GLIDER_PX = 14
"""A smaller bird that glides cannot be told from a drone."""


class Thing(NamedTuple):
    sprites: list[Sprite]
    """One for each chip."""
    side: float
    speed: float = 0
    """In px a second."""
    is_on_screen: bool = False
    """Whether it moves within the picture, as if the camera followed it, and not against the background."""


def turning(parts: Callable[[int], list[Part]], side: float, rng: Generator) -> bank.Template:
    """A pose for each chip, of something that may yaw, pitch and roll meanwhile."""
    first, turns = bank.in_flight(rng), rng.normal(0, log_uniform(rng, 0.01, 0.14), 3)
    level = view(0, 0, 0)
    attitudes = (view(*(chip * turns)) @ level.T @ first for chip in range(CHIPS))
    return bank.Template(side, [render(parts(chip), attitude, side) for chip, attitude in enumerate(attitudes)])


def template_of(kind: str, rng: Generator) -> bank.Template:
    if kind == "drone":
        airframe = (shapes.fixed_wing if rng.random() < bank.FIXED_WING_SHARE else shapes.multirotor)(rng)
        side = bank.drone_side(rng) * uniform(rng, 1, 1.4)
        return turning(lambda _: airframe, side, rng) if rng.random() < 0.5 else bank.drone(rng)
    if kind == "bird":
        side, build, beat = log_uniform(rng, 6, 60), rng.random(3), uniform(rng, 0.8, 5.5)
        glides = side > LEAST_GLIDER_PX and rng.random() < GLIDE_SHARE
        return turning(lambda chip: shapes.bird(build, 0 if glides else chip * beat), side, rng)
    return bank.STOCK[ON_THE_GROUND[index_below(rng, len(ON_THE_GROUND))] if kind == "ground" else "speck"][0](rng)


def thing_at(kind: str, template: bank.Template, spot: Spot, scene: Scene) -> Thing | None:
    """None where it could not be told from a thing of another kind."""
    rng, side = scene.rng, template.side
    if kind == "overlay":
        sprite = screen.text(rng) if rng.random() < 0.7 else screen.reticle(rng)
        return Thing([sprite] * CHIPS, uniform(rng, 8, 30), is_on_screen=True)
    if kind == "ground" and side < (LEAST_SHAPE_PX if spot.clutter < 1.5 * PLAIN_CLUTTER else 10):
        return None
    least, strength = spot.least_contrast, uniform(rng, 0.55, 1.7)
    if rng.random() < FAINT_SHARE:
        least, strength = uniform(rng, 0.45, 1.2) * least, 0
    painted = scene.painted(template, spot, scene.paints(spot), range(CHIPS))
    softness = min(scene.softness * max(side / 30, 1) ** rng.random(), side / 7) * (
        1 + (kind == "speck") * rng.random()
    )
    sprites = faded([blurred(sprite, softness, (0, 0)) for sprite in painted], spot.level, strength, least)
    if kind == "speck":
        return Thing(sprites, side, is_on_screen=spot.shows_still and rng.random() < 0.5)
    if kind == "ground":
        return Thing(sprites, side, log_uniform(rng, 5, 150) * (rng.random() < 0.8))
    hovers = kind == "drone" and rng.random() < HOVER_SHARE and (spot.shows_still or side > 10)
    speed = log_uniform(rng, 1, 8) if hovers else 30 * scene.speed(spot) + 20 * (not spot.shows_still)
    return Thing(sprites, side, speed, is_on_screen=not hovers and rng.random() < 0.25)


def path_of(thing: Thing, clip: Clip, frames: range, start: np.ndarray, step: int, rng: Generator) -> list[Step]:
    seconds = frames.step / clip.record["fps"]
    velocity, swerve = np.array(any_direction(rng, thing.speed)), rng.normal(0, 0.08 * thing.speed, 2)
    size, growth = thing.side * 1.25 ** uniform(rng, -0.6, 1), 1.02 ** rng.normal() ** (thing.speed > 0)
    steps = [Step(frames[0], 0, start, np.full(2, size), np.zeros(2))]
    for chip, frame in enumerate(frames[1:], 1):
        last, own = steps[-1], (velocity + chip * swerve) * seconds
        drift = frames.step * (one_frame_on(last.centre, clip.alignment(frame), step) - last.centre)
        way = own if thing.is_on_screen else own + drift
        steps.append(Step(frame, chip * seconds, last.centre + way, last.size * growth, last.flown + way - drift))
    return steps


def filmed(clip: Clip, step: Step, sprite: Sprite, span: float, error: np.ndarray, quality: int) -> tuple[Gray, float]:
    """A chip, from the frame with the sprite in it and compressed again, about a centre that is off by `error`.

    With it comes the factor by which the sprite stands out from the background's own detail.
    """
    size, reach = np.array([clip.width, clip.height]), math.ceil(span / 2) + 4
    corner = np.maximum(step.centre.astype(int) - reach, 0)
    pixels = clip.frame(step.number, (*corner.tolist(), *np.minimum(corner + 2 * reach, size).tolist())).copy()
    x, y = step.centre - corner
    empty = cut(pixels, step.centre - corner + error, span)
    paste(pixels, sprite, (x - sprite.shape[1] / 2, y - sprite.shape[0] / 2))
    pixels = simplejpeg.decode_jpeg(simplejpeg.encode_jpeg(pixels, quality))
    chip = cut(pixels, step.centre - corner + error, span)
    return chip, float((chip[MIDDLE].astype(float) - empty[MIDDLE]).std() / (empty[MIDDLE].std() + 1))


def is_free(clip: Clip, step: Step) -> bool:
    """Within the frame, and clear of all that is labelled. Labels may be on only some frames."""
    boxes = np.vstack([clip.labels.of(step.number, with_ignored=True)[0], clip.labels.excused(step.number)])
    is_within = (step.centre >= 0).all() and (step.centre < (clip.width, clip.height)).all()
    return bool(is_within) and nearest(boxes, step.centre) > CLEAR_SIZES


def try_planting(kind: str, clip: Clip, chip_seconds: float, step: int, rng: Generator) -> Example | None:
    wanted = round(chip_seconds * uniform(rng, 0.8, 1.5) * clip.record["fps"] / clip.stride)
    gap = clip.stride * max(min(wanted, len(clip.stored) // CHIPS), 1)
    labelled = clip.labelled()
    if not len(firsts := labelled[labelled < len(clip) - gap * (CHIPS - 1)]):
        return None
    first, size = int(firsts[index_below(rng, len(firsts))]), np.array([clip.width, clip.height])
    if not all(map(clip.holds, range(first, first + gap * CHIPS, gap))):
        return None
    start = np.minimum(clutter(clip, first, rng) if rng.random() < 0.6 else rng.random(2) * size, size - 1)
    template = template_of(kind, rng)
    corner = np.maximum(start - template.side / 2 - 10, 0).astype(int)
    behind = clip.frame(first, (*corner.tolist(), *np.minimum(corner + int(template.side) + 20, size).tolist()))
    scene = Scene(behind, np.empty((0, 4), np.float32), {}, step, thermal=False, rng=rng)
    spot = Spot((0, 0), template.side, cv2.mean(scene.levels)[0], cv2.mean(scene.detail)[0])
    if not (thing := thing_at(kind, template, spot, scene)):
        return None
    steps = path_of(thing, clip, range(first, first + gap * CHIPS, gap), start, step, rng)
    if not all(is_free(clip, one) for one in steps):
        return None
    errors = rng.normal(0, log_uniform(rng, 0.01, 0.08 if thing.speed else 0.02) * thing.side, (CHIPS, 2))
    quality, taken = int(uniform(rng, 45, 96)), zip(steps, thing.sprites, errors, strict=True)
    chips, clearness = zip(
        *(filmed(clip, one, sprite, span_of(one), error, quality) for one, sprite, error in taken), strict=True
    )
    if np.median(clearness) < LEAST_CLEARNESS:
        return None
    context, _ = filmed(clip, steps[-1], thing.sprites[-1], context_span_of(steps[-1]), errors[-1], quality)
    steps[-1].centre, steps[-1].flown = steps[-1].centre + errors[-1], steps[-1].flown + errors[-1]
    window = window_of(steps, chips, context, is_grey(clip.frame(first)))
    return Example(window, VERDICT_OF.get(kind, NOTHING), f"a planted {kind} in {clip.name}")


def planted_example(caches: Sequence[Sequence[Clip]], chip_seconds: float, step: int, rng: Generator) -> Example | None:
    """Every cache is as likely. None if a few tries find no room."""
    kind = str(rng.choice(list(SHARES), p=list(SHARES.values())))
    clips = caches[index_below(rng, len(caches))]
    tries = (try_planting(kind, clips[index_below(rng, len(clips))], chip_seconds, step, rng) for _ in range(4))
    return next(filter(None, tries), None)
