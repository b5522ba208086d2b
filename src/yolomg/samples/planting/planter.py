"""Decides what is planted into a crop, where, and how it moves."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.core.boxes import iou
from yolomg.motion.alignment import Status
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.planting import screen, shapes
from yolomg.samples.planting.cutouts import cutout_files, posed, read_cutout
from yolomg.samples.planting.flights import AFTER, BEFORE, Flight, draw_flights
from yolomg.samples.planting.sprites import Sprite, blurred, render, view
from yolomg.samples.sample import Sample, labelled_sample

SMALLEST_PX, LARGEST_PX = 4, 120
TARGETS, NON_TARGETS = 1.7, 1.3
"""The mean numbers in a crop of 128 px."""
NON_TARGET_SHARES = {
    "bird": 0.22,
    "vehicle": 0.12,
    "person": 0.12,
    "lump": 0.1,
    "speck": 0.22,
    "glints": 0.1,
    "overlay": 0.12,
}
FIXED_WING_SHARE = 0.18
CUTOUT_SHARE = 0.7
HOVER_SHARE = 0.2
THERMAL_SHARE, GREY_SHARE = 0.15, 0.08
MISALIGNED_SHARE = 0.2
EDGE_SHARE = 0.06
PLAIN_CLUTTER = 2
"""Detail, in grey levels, below which a background is as plain as sky."""
LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def any_direction(rng: np.random.Generator, length: float) -> np.ndarray:
    angle = rng.uniform(0, 2 * math.pi)
    return length * np.array([math.cos(angle), math.sin(angle)])


def target_side(rng: np.random.Generator) -> float:
    """Most are small, as in flight, and a few fill the crop."""
    if rng.random() < 0.2:
        return log_uniform(rng, 36, LARGEST_PX)
    return min(max(rng.lognormal(math.log(14.5), 0.62), SMALLEST_PX), LARGEST_PX)


class Spot(NamedTuple):
    """Where something is to go, and what lies behind it."""

    centre: np.ndarray
    side: float
    level: float
    clutter: float

    @property
    def shows_still(self) -> bool:
        """Whether a target there could be told by its looks. A still speck on the ground looks like the ground."""
        return self.clutter < PLAIN_CLUTTER or self.side > min(14 + self.clutter, 28)


class Planting:
    """Of one crop. Targets and non-targets get their paint, blur and flight from the same methods."""

    def __init__(
        self, frame: Rgb, taken: np.ndarray, step: int, thermal: bool, mapped: bool, rng: np.random.Generator
    ) -> None:
        self.step, self.thermal, self.mapped, self.rng = step, thermal, mapped, rng
        self.levels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        self.detail = cv2.absdiff(self.levels, cv2.blur(self.levels, (11, 11)))
        self.taken, self.flights, self.targets = list(taken), list[Flight](), list[np.ndarray]()
        self.softness = log_uniform(rng, 0.3, 1.5 if thermal else 1.0)
        self.shutter = rng.uniform(0, 0.6) if rng.random() < 0.4 else 0

    def free_spot(self, side: float) -> Spot | None:
        """None if the place drawn is taken."""
        size = len(self.levels)
        side = min(side, 0.95 * size)
        centre = self.rng.uniform(0.3 * side, size - 0.3 * side, 2)
        box = np.concatenate([centre - side / 2, centre + side / 2])
        if self.taken and iou(np.array(self.taken), box).max() > 0.03:
            return None
        self.taken.append(box)
        x1, y1, x2, y2 = np.maximum(box + np.array([-10, -10, 10, 10]), 0).astype(int)
        return Spot(centre, side, cv2.mean(self.levels[y1:y2, x1:x2])[0], cv2.mean(self.detail[y1:y2, x1:x2])[0])

    def paints(self, spot: Spot) -> tuple[np.ndarray, np.ndarray]:
        """A main colour that shows against the background, and a second one."""
        rng = self.rng
        if self.thermal and spot.level < 215:
            level = rng.uniform(spot.level + 35, 255)
            return np.full(3, level), np.full(3, rng.uniform(level, 255))
        for _ in range(4):
            kind = rng.random()
            level = (
                rng.uniform(8, 75) if kind < 0.42 else rng.uniform(200, 255) if kind < 0.84 else rng.uniform(70, 200)
            )
            if abs(level - spot.level) > 22 + 2 * spot.clutter:
                break
        else:
            level = 15 if spot.level > 128 else 245
        tints = rng.normal(0, 1, (2, 3)) * [[40 if rng.random() < 0.12 else 5], [60 if rng.random() < 0.3 else 5]]
        paint, trim = (np.array([[level], [rng.uniform(10, 160)]]) + tints * (not self.thermal)).clip(0, 255)
        return paint, trim

    def attitude(self) -> np.ndarray:
        """Seen from any side, but mostly from about its own height and near level."""
        rng = self.rng
        elevation = rng.normal(0, 0.3) if rng.random() < 0.65 else rng.uniform(-1.5, 1.5)
        return view(rng.uniform(0, 2 * math.pi), elevation, rng.normal(0, 0.2 if rng.random() < 0.85 else 0.9))

    def speed(self, spot: Spot) -> float:
        """In px a frame, against the background."""
        return log_uniform(self.rng, 0.4, 14) * max(spot.side / 25, 1) ** 0.7

    def fly(self, sprites: Sequence[Sprite], spot: Spot, speed: float) -> None:
        """With one sprite, or one for each of the three moments."""
        rng, velocity = self.rng, any_direction(self.rng, speed)
        streak = velocity * self.shutter * min(1, spot.side / 2.5 / max(speed * self.shutter, 1e-6))
        softness = min(self.softness * max(spot.side / 40, 1) ** rng.random(), spot.side / 7)
        sprites = [blurred(sprite, softness, streak) for sprite in sprites]
        # Haze fades a thing, but never until it cannot be seen.
        middle = sprites[len(sprites) // 2]
        contrast = np.abs(middle[..., :3] @ LUMINANCE - spot.level * middle[..., 3]).max()
        strength = max(rng.uniform(0.55, 1.8), (10 + 4.5 * spot.clutter) / max(contrast, 1))
        sprites = [sprite * min(strength, 1 / max(sprite[..., 3].max(), 1e-3)) for sprite in sprites]
        wobble = rng.normal(0, 0.1 * speed + 0.03, (3, 2)) * [[1], [0], [1]]
        centres = spot.centre + (np.array([[-1], [0], [1]]) * velocity + wobble) * self.step
        self.flights.append(Flight(sprites * (3 // len(sprites)), centres))

    def add_target(self, side: float, cutouts: Sequence[np.ndarray]) -> None:
        rng = self.rng
        spot = self.free_spot(side)
        if not spot or not (self.mapped or spot.shows_still):
            return
        if cutouts and rng.random() < CUTOUT_SHARE:
            sprite = posed(cutouts[rng.integers(len(cutouts))], spot.side, rng)
        else:
            airframe = shapes.fixed_wing if rng.random() < FIXED_WING_SHARE else shapes.multirotor
            sprite = render(airframe(rng, *self.paints(spot)), self.attitude(), spot.side)
        hovers = spot.shows_still and rng.random() < HOVER_SHARE
        self.fly([sprite], spot, 0 if hovers else self.speed(spot) + (0 if spot.shows_still else 0.8))
        half = np.minimum(np.array(sprite.shape[1::-1]) + 2 * self.softness, LARGEST_PX) / 2  # People box the blur too.
        self.targets.append(np.concatenate([spot.centre - half, spot.centre + half]))

    def add_bird(self) -> None:
        rng = self.rng
        if spot := self.free_spot(log_uniform(rng, 8, 50)):
            build, attitude = rng.random(3), self.attitude()
            paint = min(self.paints(spot)[0], self.paints(spot)[0], key=sum)  # Most birds are dark.
            beats = rng.uniform(0, 2 * math.pi) + np.array([-1, 0, 1]) * self.step * rng.uniform(0, 1.3)
            self.fly([render(shapes.bird(build, b, paint), attitude, spot.side) for b in beats], spot, self.speed(spot))

    def add_on_ground(self, kind: str) -> None:
        """Never in a plain sky, where a small one could not be told from a drone."""
        rng = self.rng
        spot = self.free_spot(log_uniform(rng, 10, 70))
        if spot and (spot.clutter > 1.5 * PLAIN_CLUTTER or spot.side > 20):
            shape = {"vehicle": shapes.vehicle, "person": shapes.person, "lump": shapes.lump}[kind]
            attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0.1, 1.5), rng.normal(0, 0.05))
            speed = log_uniform(rng, 0.2, 5) * (rng.random() < (0.4 if kind == "lump" else 0.85))
            self.fly([render(shape(rng, *self.paints(spot)), attitude, spot.side)], spot, speed)

    def add_speck(self) -> None:
        """A stone, a lamp or a stain that lies still on the ground."""
        rng = self.rng
        if (spot := self.free_spot(rng.uniform(4, 18))) and not spot.shows_still:
            attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0, 0.8), rng.normal(0, 0.2))
            self.fly([render(shapes.slab(rng, self.paints(spot)[0]), attitude, spot.side)], spot, 0)

    def add_glints(self) -> None:
        """Sparks on water or glass, each of which lasts for one frame."""
        rng = self.rng
        if (spot := self.free_spot(rng.uniform(15, 50))) and spot.clutter > PLAIN_CLUTTER:
            spark = np.tile(np.float32([255, 255, 255, 1]), (*rng.integers(1, [4, 7]), 1))
            spark = blurred(spark, self.softness, any_direction(rng, 3 * rng.random()))
            for moment in rng.integers(3, size=rng.integers(1, 10)):
                centres = np.tile(spot.centre + rng.uniform(-0.5, 0.5, 2) * spot.side, (3, 1))
                self.flights.append(Flight([spark if i == moment else None for i in range(3)], centres))

    def add_overlay(self) -> None:
        """Fixed on the screen, so that against the background it moves as the camera does."""
        rng = self.rng
        sprite = screen.text(rng) if rng.random() < 0.7 else screen.reticle(rng)
        centre, half = rng.uniform(0, len(self.levels), 2), np.array(sprite.shape[1::-1]) / 2
        box = np.concatenate([centre - half, centre + half])
        if not self.taken or not iou(np.array(self.taken), box).any():
            pan = any_direction(rng, log_uniform(rng, 0.2, 12) * (rng.random() < 0.8)) * self.step
            self.flights.append(Flight([sprite] * 3, centre + np.array([[-1], [0], [1]]) * pan))
            self.taken.append(box)

    def add_non_target(self) -> None:
        kind = self.rng.choice(list(NON_TARGET_SHARES), p=list(NON_TARGET_SHARES.values()))
        adders = {
            "bird": self.add_bird,
            "speck": self.add_speck,
            "glints": self.add_glints,
            "overlay": self.add_overlay,
        }
        adders[kind]() if kind in adders else self.add_on_ground(kind)


def slips(status: np.ndarray, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """For the neighbours that the cached map was made from. Some slip, as where one homography fits badly."""
    slip = any_direction(rng, log_uniform(rng, 0.5, 10) * (rng.random() < MISALIGNED_SHARE))
    sides = {BEFORE: -slip, AFTER: slip * rng.uniform(0.3, 1.5)}
    return {moment: shift for (moment, shift), code in zip(sides.items(), status, strict=True) if code < Status.FAILED}


class Planter:
    """Planted targets belong to the first class."""

    def __init__(self, cutouts: str | None) -> None:
        self.cutouts = [read_cutout(path) for path in cutout_files(Path(cutouts).expanduser())] if cutouts else []

    def plant(self, sample: Sample, recipe: MotionRecipe, status: np.ndarray, rng: np.random.Generator) -> Sample:
        """`status` is the alignment of the two neighbours of the frame that the sample was cut from."""
        frame, camera = sample.frame, rng.random()
        thermal = camera < THERMAL_SHARE
        if thermal:
            frame = screen.grey(frame, inverted=frame.mean() > 110)
        neighbours, crowd = slips(status, rng), max(len(frame) / 128, 0.75) ** 2
        planting = Planting(frame, sample.boxes, recipe.step, thermal, bool(neighbours), rng)
        # The largest first, or they would seldom find room.
        for side in sorted((target_side(rng) for _ in range(rng.poisson(TARGETS * crowd))), reverse=True):
            planting.add_target(side, self.cutouts)
        for _ in range(rng.poisson(NON_TARGETS * crowd)):
            planting.add_non_target()

        frame, motion = draw_flights(frame, sample.motion, planting.flights, recipe, neighbours)
        if camera < THERMAL_SHARE + GREY_SHARE:
            frame = screen.grey(frame, inverted=False)
        added = (0, len(planting.targets))
        boxes = np.vstack([sample.boxes, *planting.targets]).astype(np.float32)
        class_id, loose = np.pad(sample.class_id, added), np.pad(sample.loose, added)
        sample = labelled_sample(screen.recorded(frame, rng), motion, boxes, class_id, loose)
        return screen.with_edge(sample, rng) if rng.random() < EDGE_SHARE else sample
