"""What is planted into one crop: where each thing goes, what it looks like there, and how it moves."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Boxes, Rgb
from yolomg.core.boxes import sides
from yolomg.samples.planting import screen, shapes
from yolomg.samples.planting.cutouts import posed
from yolomg.samples.planting.flights import Flight
from yolomg.samples.planting.sprites import Sprite, blurred, faded, peak_contrast, render, view
from yolomg.samples.visibility import PLAIN_CLUTTER, detail_of, shows_still

FIXED_WING_SHARE = 0.18
CUTOUT_SHARE = 0.7
HOVER_SHARE = 0.2
SPECK_PX = 8
LEAST_REVEALING_SPEED = 0.8
ON_GROUND = {
    "vehicle": (shapes.vehicle, 70, 0.85),
    "person": (shapes.person, 70, 0.85),
    "lump": (shapes.lump, 70, 0.4),
    "building": (shapes.building, 110, 0.25),
}
"""The shape, its largest side, and the share that move, if only by parallax."""
MOMENTS = np.array([[-1], [0], [1]])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def any_direction(rng: np.random.Generator, length: float) -> np.ndarray:
    angle = rng.uniform(0, 2 * math.pi)
    return length * np.array([math.cos(angle), math.sin(angle)])


class Spot(NamedTuple):
    """Where something is to go, and the brightness and detail of what lies behind it."""

    centre: np.ndarray
    side: float
    level: float
    clutter: float

    @property
    def least_contrast(self) -> float:
        return 20 + 4 * self.clutter

    @property
    def shows_still(self) -> bool:
        return shows_still(self.side, self.clutter)


class Scene:
    """Targets and non-targets get their paint, blur and flight from the same methods, so those give nothing away."""

    def __init__(
        self, frame: Rgb, taken: Boxes, class_ids: Mapping[str, int], step: int, thermal: bool, rng: np.random.Generator
    ) -> None:
        """`class_ids` holds the kinds that are targets. `step` is the map's, or 0 if the map is blank."""
        self.class_ids, self.step, self.thermal, self.rng = class_ids, step, thermal, rng
        self.levels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        self.detail = detail_of(self.levels)
        self.taken, self.flights = taken, list[Flight]()
        self.boxes, self.box_classes = list[np.ndarray](), list[int]()
        self.softness = log_uniform(rng, 0.3, 1.5 if thermal else 0.9)
        self.shutter = rng.uniform(0, 0.6) if rng.random() < 0.3 else 0

    def claim(self, centre: np.ndarray, half: np.ndarray | float) -> bool:
        """Takes the place, unless that would hide much of something, or of itself."""
        box = np.concatenate([centre - half, centre + half])
        shared = (np.minimum(self.taken[:, 2:], box[2:]) - np.maximum(self.taken[:, :2], box[:2])).clip(0).prod(1)
        if (shared > 0.2 * np.minimum(sides(self.taken).prod(1), sides(box).prod())).any():
            return False
        self.taken = np.vstack([self.taken, box])
        return True

    def free_spot(self, side: float) -> Spot | None:
        size = len(self.levels)
        side = min(side, 0.95 * size)
        centre = self.rng.uniform(0.3 * side, size - 0.3 * side, 2)
        if not self.claim(centre, side / 2):
            return None
        around = tuple(slice(max(int(at - side / 2) - 10, 0), int(at + side / 2) + 10) for at in centre[::-1])
        return Spot(centre, side, cv2.mean(self.levels[around])[0], cv2.mean(self.detail[around])[0])

    def paints(self, spot: Spot, light_share: float = 0.47) -> tuple[np.ndarray, np.ndarray]:
        """A main colour that shows against the background, and a second one."""
        rng = self.rng
        if self.thermal and spot.level < 215:
            level = rng.uniform(spot.level + 35, 255)
            return np.full(3, level), np.full(3, rng.uniform(level, 255))
        for _ in range(4):
            level = rng.uniform(200, 255) if rng.random() < light_share else rng.uniform(5, 70)
            level = rng.uniform(70, 200) if rng.random() < 0.15 else level
            if abs(level - spot.level) > min(30, 4 * spot.side) + 2 * spot.clutter:
                break
        else:
            level = 15 if spot.level > 128 else 245
        tints = rng.normal(0, 1, (2, 3)) * [[40 if rng.random() < 0.12 else 5], [60 if rng.random() < 0.3 else 5]]
        paint, trim = (np.array([[level], [rng.uniform(10, 160)]]) + tints).clip(0, 255)
        return paint, trim

    def attitude(self) -> np.ndarray:
        """Seen from any side, but mostly from about its own height and near level."""
        rng = self.rng
        elevation = rng.normal(0, 0.3) if rng.random() < 0.6 else rng.uniform(-1.5, 1.5)
        return view(rng.uniform(0, 2 * math.pi), elevation, rng.normal(0, 0.2 if rng.random() < 0.8 else 0.9))

    def speed(self, spot: Spot) -> float:
        """In px a frame, against the background."""
        return log_uniform(self.rng, 0.4, 14) * max(spot.side / 25, 1) ** 0.7

    def label(self, kind: str, sprite: Sprite, spot: Spot) -> None:
        """As a person would draw it: around what shows, without the faintest rotors but with some of the blur."""
        x, y, width, height = cv2.boundingRect((sprite[..., 3] > 0.25 * sprite[..., 3].max()).astype(np.uint8))
        corner, blur = spot.centre - np.array(sprite.shape[1::-1]) / 2, self.softness / 2
        self.boxes.append(np.tile(corner, 2) + np.array([x - blur, y - blur, x + width + blur, y + height + blur]))
        self.box_classes.append(self.class_ids[kind])

    def fly(
        self, kind: str, sprites: Sequence[Sprite], spot: Spot, speed: float, contrast: float | None = None
    ) -> None:
        """With one sprite, or one for each of the three moments. `contrast` fades it to that many grey levels.

        A target that cannot be seen would teach false alarms. So it is made to move, or else left out.
        """
        if kind in self.class_ids:
            if not spot.shows_still:
                if not self.step or spot.side <= min(spot.clutter, SPECK_PX):
                    return
                speed += LEAST_REVEALING_SPEED
            self.label(kind, sprites[len(sprites) // 2], spot)
        rng, heading = self.rng, any_direction(self.rng, 1)
        streak = heading * min(speed * self.shutter, spot.side / 2.5, 28)
        softness = min(self.softness * max(spot.side / 30, 1) ** rng.random(), spot.side / 7)
        sprites = [blurred(sprite, softness, streak) for sprite in sprites]
        # Haze fades a thing, but never until it cannot be seen.
        least, strength = (contrast, 0.0) if contrast else (spot.least_contrast, rng.uniform(0.55, 1.7))
        sprites = faded(sprites, spot.level, strength, least)
        wobble = rng.normal(0, 0.03 + 0.1 * speed, (3, 2)) * MOMENTS
        centres = spot.centre + (MOMENTS * heading * speed + wobble) * self.step
        self.flights.append(Flight(sprites * (3 // len(sprites)), centres))

    def add_drone(self, side: float, cutouts: Sequence[np.ndarray]) -> None:
        rng, spot = self.rng, self.free_spot(side)
        if not spot:
            return
        speck = spot.side < SPECK_PX
        if cutouts and rng.random() < CUTOUT_SHARE:
            sprite = posed(cutouts[int(rng.integers(len(cutouts)))], spot.side, rng)
            if peak_contrast(sprite, spot.level) < spot.least_contrast:  # Its colours cannot be chosen to show.
                return
        else:
            airframe = shapes.fixed_wing if rng.random() < FIXED_WING_SHARE else shapes.multirotor
            # Only its shade tells a speck of a drone from one of a bird, and most birds are dark.
            sprite = render(airframe(rng, *self.paints(spot, 0.88 if speck else 0.45)), self.attitude(), spot.side)
        if speck and spot.shows_still and rng.random() < 0.7:  # Far away in the sky: faint, and slow.
            self.fly("drone", [sprite], spot, self.speed(spot) * 0.25 * (rng.random() < 0.6), log_uniform(rng, 10, 45))
        else:
            hovers = spot.shows_still and rng.random() < HOVER_SHARE
            self.fly("drone", [sprite], spot, 0 if hovers else self.speed(spot))

    def add_bird(self) -> None:
        rng = self.rng
        if spot := self.free_spot(log_uniform(rng, 4, 48)):
            build, paint, attitude = rng.random(3), self.paints(spot, 0.15)[0], self.attitude()
            beats = rng.uniform(0, 2 * math.pi) + MOMENTS[:, 0] * self.step * rng.uniform(0, 1.3)
            sprites = [render(shapes.bird(build, beat, paint), attitude, spot.side) for beat in beats]
            self.fly("bird", sprites, spot, self.speed(spot))

    def add_on_ground(self, kind: str) -> None:
        """Never small in a plain sky, where it could not be told from a drone."""
        rng, (shape, largest, moving_share) = self.rng, ON_GROUND[kind]
        spot = self.free_spot(log_uniform(rng, largest / 7, largest))
        if spot and (spot.clutter > 1.5 * PLAIN_CLUTTER or spot.side > 20):
            attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0.1, 1.3), rng.normal(0, 0.05))
            speed = log_uniform(rng, 0.2, 5) * (rng.random() < moving_share)
            self.fly(kind, [render(shape(rng, *self.paints(spot)), attitude, spot.side)], spot, speed)

    def add_speck(self) -> None:
        """A stone or a lamp that lies still on the ground, or against the sky a faint, dark grain of dust."""
        rng = self.rng
        if spot := self.free_spot(rng.uniform(4, 18)):
            attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0, 0.8), rng.normal(0, 0.2))
            paint, contrast = (np.zeros(3), rng.uniform(5, 18)) if spot.shows_still else (self.paints(spot)[0], None)
            self.fly("speck", [render(shapes.slab(rng, paint), attitude, spot.side)], spot, 0, contrast)

    def add_glints(self) -> None:
        """Sparks on water or glass, each of which lasts for one frame."""
        rng = self.rng
        if (spot := self.free_spot(rng.uniform(15, 50))) and spot.clutter > PLAIN_CLUTTER:
            spark = np.tile(np.array([255, 255, 255, 1], np.float32), (*rng.integers(1, [4, 7]), 1))
            spark = blurred(spark, self.softness, any_direction(rng, 3 * rng.random()))
            for moment in rng.integers(3, size=rng.integers(1, 10)):
                centres = np.tile(spot.centre + rng.uniform(-0.5, 0.5, 2) * spot.side, (3, 1))
                self.flights.append(Flight([spark if i == moment else None for i in range(3)], centres))

    def add_overlay(self) -> None:
        """Text or a reticle, fixed on the screen, so that against the background it moves as the camera does."""
        rng = self.rng
        sprite = screen.text(rng) if rng.random() < 0.7 else screen.reticle(rng)
        if self.claim(centre := rng.uniform(0, len(self.levels), 2), np.array(sprite.shape[1::-1]) / 2):
            pan = any_direction(rng, log_uniform(rng, 0.2, 12) * (rng.random() < 0.8))
            self.flights.append(Flight([sprite] * 3, centre + MOMENTS * pan * self.step))

    def add_other(self, kind: str) -> None:
        adders = {
            "bird": self.add_bird,
            "speck": self.add_speck,
            "glints": self.add_glints,
            "overlay": self.add_overlay,
        }
        if kind in adders:
            adders[kind]()
        else:
            self.add_on_ground(kind)
