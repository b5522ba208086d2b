"""Decides where each thing that is planted into a crop goes, what it looks like there, and how it moves."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from yolomg.core.arrays import Boxes, Rgb
from yolomg.samples.draws import Point, any_direction, index_below, log_uniform, normal, uniform
from yolomg.samples.planting import screen, weather
from yolomg.samples.planting.bank import HEADINGS, WINGBEAT_POSES, Colour, Template
from yolomg.samples.planting.cutouts import posed
from yolomg.samples.planting.flights import Flight
from yolomg.samples.planting.roads import Road
from yolomg.samples.planting.sprites import Sprite, blob_contrast, blurred, faded, peak_contrast
from yolomg.samples.visibility import PLAIN_CLUTTER, SURROUND_PX, detail_of, shows_still

CUTOUT_SHARE = 0.7
HOVER_SHARE, FAINT_SHARE = 0.2, 0.18
WIDE_PX = 30
LEAST_REVEALING_SPEED = 0.8
SPECK_PX, LEAST_MOVING_BLOB = 8, 5
"""A target under this side has a `blob_contrast` of at least this, or else even its motion would not show."""
MOVING_SHARES = {"vehicle": 0.85, "person": 0.85, "lump": 0.4, "building": 0.25}
"""These shares of the things on the ground move, if only by parallax."""


class Spot(NamedTuple):
    """A spot is the place where something is to go, with the brightness and the detail of what lies behind it."""

    centre: Point
    side: float
    level: float
    clutter: float
    wide_clutter: float = 0
    """The detail out to `WIDE_PX` around the spot tells an open sky from a roof or a road."""
    map_level: float = math.inf
    """The motion map has this mean level around the spot before anything is planted."""

    @property
    def least_contrast(self) -> float:
        """A thing needs this many grey levels of contrast to show by its looks."""
        return 28 + 3 * self.clutter

    @property
    def least_moving_contrast(self) -> float:
        """A moving thing needs only this many grey levels of contrast, since it also shows in a quiet map."""
        return min(self.least_contrast, 12 + self.clutter + 8 * self.map_level + 60 / self.side)

    @property
    def shows_still(self) -> bool:
        return shows_still(self.side, max(self.clutter, self.wide_clutter))


def tinted(rng: Generator, level: float, deviation: float) -> Colour:
    red, green, blue = (min(max(level + deviation * tint, 0), 255) for tint in rng.standard_normal(3).tolist())
    return red, green, blue


class Scene:
    """Plants things into one crop. Targets and non-targets share paint, blur and motion, so those are no clue."""

    def __init__(
        self,
        frame: Rgb,
        taken: Boxes,
        class_ids: Mapping[str, int],
        step: int,
        thermal: bool,
        rng: Generator,
        motion: np.ndarray | None = None,
    ) -> None:
        """Things avoid the boxes in `taken`, and `class_ids` holds the kinds that are targets.

        `step` is the map's, or 0 if the map is blank. `motion` is the map's departure from rest, if it is known what
        the things will have to show against.
        """
        self.motion = motion
        self.class_ids, self.step, self.thermal, self.rng = class_ids, step, thermal, rng
        self.levels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        self.detail, self.size = detail_of(self.levels), self.levels.shape[::-1]
        self.taken: list[Sequence[float]] = taken.tolist()
        self.flights, self.boxes, self.box_classes = list[Flight](), list[Sequence[float]](), list[int]()
        self.labelled_flights = list[int]()
        """For each of `boxes`, this is the position of its flight in `flights`."""
        self.softness = log_uniform(rng, 0.3, 1.5 if thermal else 1.15)
        self.shutter = uniform(rng, 0, 0.6) if rng.random() < 0.3 else 0

    def claim(self, centre: Point, width: float, height: float) -> bool:
        """Reserves a box and returns True, unless it would hide much of another thing or be much hidden by one."""
        left, top = centre[0] - width / 2, centre[1] - height / 2
        for x1, y1, x2, y2 in self.taken:
            shared = max(min(x2, left + width) - max(x1, left), 0) * max(min(y2, top + height) - max(y1, top), 0)
            if shared > 0.2 * min((x2 - x1) * (y2 - y1), width * height):
                return False
        self.taken.append((left, top, left + width, top + height))
        return True

    def free_spot(self, side: float) -> Spot | None:
        """Claims a random spot for a thing of that side, or returns None if it is taken."""
        side = min(side, 0.95 * min(self.size))
        x, y = (uniform(self.rng, 0.3 * side, length - 0.3 * side) for length in self.size)
        return self.spot_at(x, y, side)

    def spot_at(self, x: float, y: float, side: float) -> Spot | None:
        width, height = self.size
        if not (0 <= x < width and 0 <= y < height and self.claim((x, y), side, side)):
            return None
        around, wide = (
            np.s_[max(int(y - reach), 0) : int(y + reach), max(int(x - reach), 0) : int(x + reach)]
            for reach in (side / 2 + SURROUND_PX, side / 2 + WIDE_PX)
        )
        clutters = cv2.mean(self.detail[around])[0], cv2.mean(self.detail[wide])[0]
        map_level = math.inf
        if self.motion is not None:
            map_level = cv2.norm(self.motion[around], cv2.NORM_L1) / self.motion[around].size
        return Spot((x, y), side, cv2.mean(self.levels[around])[0], *clutters, map_level)

    def paints(self, spot: Spot, light_share: float = 0.47) -> tuple[Colour, Colour]:
        """Chooses a main colour that shows against the spot's background, and a second colour for the trim."""
        rng = self.rng
        if self.thermal and spot.level < 215:
            level = uniform(rng, spot.level + 35, 255)
            return tinted(rng, level, 0), tinted(rng, uniform(rng, level, 255), 0)
        for _ in range(4):
            level = uniform(rng, 200, 255) if rng.random() < light_share else uniform(rng, 5, 70)
            level = uniform(rng, 70, 200) if rng.random() < 0.15 else level
            if abs(level - spot.level) > min(30, 4 * spot.side) + 2 * spot.clutter:
                break
        else:
            level = 15 if spot.level > 128 else 245
        paint = tinted(rng, level, 40 if rng.random() < 0.12 else 5)
        return paint, tinted(rng, uniform(rng, 10, 160), 60 if rng.random() < 0.3 else 5)

    def painted(
        self, template: Template, spot: Spot, paints: tuple[Colour, Colour], poses: Sequence[int] = (0,)
    ) -> list[Sprite]:
        mirrored = self.rng.random() < 0.5
        return [template.painted(pose, spot.side, *paints, mirrored) for pose in poses]

    def speed(self, spot: Spot) -> float:
        """Draws a speed against the background, in pixels per frame."""
        return log_uniform(self.rng, 0.4, 14) * max(spot.side / 25, 1) ** 0.7

    def path(self, centre: Point, velocity: Point, wobble: float) -> list[Point]:
        """Returns a thing's centres in the earlier neighbour, in the frame and in the later neighbour."""
        (x, y), rng = centre, self.rng
        before, after = (
            (x + (velocity[0] + normal(rng, wobble)) * frames, y + (velocity[1] + normal(rng, wobble)) * frames)
            for frames in (-self.step, self.step)
        )
        return [before, centre, after]

    def label(self, kind: str, sprite: Sprite, spot: Spot) -> None:
        """Adds a box as a person would draw it: around what shows, without the faintest rotors but with some blur."""
        opacity, blur = cv2.extractChannel(sprite, 3), self.softness / 2
        x, y, width, height = cv2.boundingRect((opacity > 0.25 * cv2.norm(opacity, cv2.NORM_INF)).view(np.uint8))
        left, top = spot.centre[0] - sprite.shape[1] / 2 + x, spot.centre[1] - sprite.shape[0] / 2 + y
        self.boxes.append((left - blur, top - blur, left + width + blur, top + height + blur))
        self.box_classes.append(self.class_ids[kind])
        self.labelled_flights.append(len(self.flights))

    def fly(
        self,
        kind: str,
        sprites: list[Sprite],
        spot: Spot,
        speed: float,
        contrast: float | None = None,
        course: Point | None = None,
    ) -> None:
        """Plants one sprite, or one for each of the three moments. `contrast` fades it to that many grey levels.

        A target that cannot be seen would teach false alarms. So it is made to move, or else left out.
        """
        rng, is_target, sharp = self.rng, kind in self.class_ids, sprites[len(sprites) // 2]
        if is_target and (spot.side < SPECK_PX or not spot.shows_still):
            if not self.step:
                return
            speed += LEAST_REVEALING_SPEED
        across, down = course or any_direction(rng, 1)
        streak = min(speed * self.shutter, spot.side / 2.5, 28)
        softness = min(self.softness * max(spot.side / 30, 1) ** rng.random(), max(spot.side / 7, 0.8))
        sprites = [blurred(sprite, softness, (across * streak, down * streak)) for sprite in sprites]
        if not contrast and self.step and speed > LEAST_REVEALING_SPEED and rng.random() < FAINT_SHARE:
            contrast = spot.least_moving_contrast * log_uniform(rng, 1, 2)
        least, strength = (contrast, 0.0) if contrast else (spot.least_contrast, uniform(rng, 0.55, 1.7))
        sprites = faded(sprites, spot.level, strength, least)
        if is_target:
            seen = sprites[len(sprites) // 2]
            if peak_contrast(seen, spot.level) < 0.8 * min(least, spot.least_contrast):
                return
            if spot.side < SPECK_PX and blob_contrast(seen, spot.level) < LEAST_MOVING_BLOB:
                return
            self.label(kind, sharp, spot)
        centres = self.path(spot.centre, (across * speed, down * speed), 0.03 + 0.1 * speed)
        self.flights.append(Flight(sprites * (3 // len(sprites)), centres))

    def add_drone(self, template: Template, cutouts: Sequence[np.ndarray]) -> None:
        """Plants a drone from a template or from one of the user's cut-outs, if there is room and it would show."""
        rng, spot = self.rng, self.free_spot(template.side)
        if not spot:
            return
        if cutouts and rng.random() < CUTOUT_SHARE:
            sprites = [posed(cutouts[index_below(rng, len(cutouts))], spot.side, rng)]
            if peak_contrast(sprites[0], spot.level) < spot.least_contrast:  # Its colours cannot be chosen to show.
                return
        else:
            sprites = self.painted(template, spot, self.paints(spot))
        hover_share = HOVER_SHARE if spot.wide_clutter < PLAIN_CLUTTER else HOVER_SHARE / 3
        self.fly("drone", sprites, spot, 0 if spot.shows_still and rng.random() < hover_share else self.speed(spot))

    def add_lamps(self, on_a_drone: bool) -> None:
        """Plants a drone that shows only its lamps, or else lamps that stand still, as those of a street do."""
        if self.step and (spot := self.free_spot(log_uniform(self.rng, 5, 50))):
            kind, speed = ("drone", self.speed(spot)) if on_a_drone else ("lamps", 0)
            self.fly(kind, [weather.lamps(spot.side, self.rng)], spot, speed, log_uniform(self.rng, 60, 220))

    def car_on(self, road: Road, template: Template) -> tuple[Sprite, Spot, Point] | None:
        """Returns a car in a free place of any lane, and its course. The halves of a road run in opposite ways."""
        rng, lane = self.rng, index_below(self.rng, road.lanes) + 0.5
        x, y = road.point(uniform(rng, -0.6, 0.6) * len(self.levels), lane + normal(rng, 0.1)).tolist()
        if not (spot := self.spot_at(x, y, road.car_px * uniform(rng, 0.85, 1.4))):
            return None
        is_oncoming = lane < road.lanes / 2
        heading = road.heading + HEADINGS // 2 if is_oncoming else road.heading
        sprite = template.painted(heading, spot.side, *self.paints(spot), mirrored=False)
        across, down = (road.axes[0] * (-1 if is_oncoming else 1)).tolist()
        return sprite, spot, (across, down)

    def add_car(self, template: Template, road: Road) -> None:
        if car := self.car_on(road, template):
            sprite, spot, course = car
            self.fly("vehicle", [sprite], spot, road.car_px * log_uniform(self.rng, 0.05, 0.4), course=course)

    def add_bird(self, template: Template) -> None:
        rng = self.rng
        if spot := self.free_spot(template.side):
            pose, turn = index_below(rng, WINGBEAT_POSES), self.step * uniform(rng, 0, 1.3) / (2 * math.pi)
            poses = [pose + moment * round(turn * WINGBEAT_POSES) for moment in (-1, 0, 1)]
            self.fly("bird", self.painted(template, spot, self.paints(spot, 0.15), poses), spot, self.speed(spot))

    def add_on_ground(self, kind: str, template: Template) -> None:
        """Plants a thing on the ground, but never in an open sky, where whatever moves can be taken to fly."""
        spot = self.free_spot(template.side)
        if spot and spot.wide_clutter > PLAIN_CLUTTER:
            speed, moves = log_uniform(self.rng, 0.2, 8), self.rng.random() < MOVING_SHARES[kind]
            self.fly(kind, self.painted(template, spot, self.paints(spot)), spot, speed if moves else 0)

    def add_speck(self, template: Template) -> None:
        """Plants a stone or a lamp among the clutter of the ground."""
        if (spot := self.free_spot(template.side)) and not spot.shows_still:
            self.fly("speck", self.painted(template, spot, self.paints(spot)), spot, 0)

    def add_glints(self) -> None:
        """Plants sparks on water or glass, each of which lasts for one frame."""
        rng = self.rng
        if (spot := self.free_spot(uniform(rng, 15, 50))) and spot.clutter > PLAIN_CLUTTER:
            spark = np.full((1 + index_below(rng, 3), 1 + index_below(rng, 6), 4), (255, 255, 255, 1), np.float32)
            spark = blurred(spark, self.softness, any_direction(rng, 3 * rng.random()))
            for _ in range(1 + index_below(rng, 9)):
                moment, (x, y) = index_below(rng, 3), (at + uniform(rng, -0.5, 0.5) * spot.side for at in spot.centre)
                self.flights.append(Flight([spark if i == moment else None for i in range(3)], [(x, y)] * 3))

    def add_drop(self) -> None:
        if spot := self.free_spot(log_uniform(self.rng, 10, 45)):
            sprite = blurred(weather.drop(spot.side, spot.level, self.rng), log_uniform(self.rng, 0.6, 3), (0, 0))
            self.flights.append(Flight([sprite] * 3, self.path(spot.centre, self.pan(), 0)))

    def add_wisp(self) -> None:
        """Plants a small cloud that drifts. To a thermal camera it is warm."""
        rng = self.rng
        if spot := self.free_spot(log_uniform(rng, 20, 70)):
            is_pale = self.thermal or rng.random() < 0.6
            level = min(max(spot.level + log_uniform(rng, 25, 130) * (1 if is_pale else -1), 0), 255)
            wind = any_direction(rng, log_uniform(rng, 0.1, 3))
            self.flights.append(Flight(weather.wisps(spot.side, level, 1, rng) * 3, self.path(spot.centre, wind, 0)))

    def pan(self) -> Point:
        """Returns the velocity against the background of something that is fixed in the picture."""
        speed, pans = log_uniform(self.rng, 0.2, 12), self.rng.random() < 0.8
        return any_direction(self.rng, speed if pans else 0)

    def add_overlay(self) -> None:
        """Plants text or a reticle that is fixed on the screen, and so moves against the background with the camera."""
        rng, (width, height) = self.rng, self.size
        draw = (screen.text, screen.text, screen.text, screen.reticle, screen.sign)[index_below(rng, 5)]
        sprite = draw(rng)
        if self.claim(centre := (uniform(rng, 0, width), uniform(rng, 0, height)), sprite.shape[1], sprite.shape[0]):
            self.flights.append(Flight([sprite] * 3, self.path(centre, self.pan(), 0)))
