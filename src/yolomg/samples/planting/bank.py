"""Keeps unpainted pictures of things to plant. Each is rendered once, since that takes longer than a whole crop."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from yolomg.samples.draws import index_below, log_uniform
from yolomg.samples.planting import shapes
from yolomg.samples.planting.sprites import Part, Sprite, fitted, render, view

SMALLEST_PX, LARGEST_PX = 2, 120
FIXED_WING_SHARE = 0.22
WINGBEAT_POSES, HEADINGS = 12, 24

Colour = tuple[float, float, float]


class Template(NamedTuple):
    """A template shows one unpainted thing from one side, and its longer side measures `side` pixels."""

    side: float
    poses: list[np.ndarray]
    """The poses form a cycle of (H, W, 4) uint8 pictures, whose channels are paint, trim, white and opacity."""

    def painted(self, pose: int, side: float, paint: Colour, trim: Colour, mirrored: bool) -> Sprite:
        picture = self.poses[pose % len(self.poses)]
        if side < self.side:
            picture = fitted(picture, side)
        palette = np.array([*([main, second, 255, 0] for main, second in zip(paint, trim, strict=True)), [0, 0, 0, 1]])
        return cv2.transform((cv2.flip(picture, 1) if mirrored else picture).astype(np.float32), palette / 255)


def in_flight(rng: Generator) -> np.ndarray:
    """Returns the rotation of something in flight, seen from any side but mostly near level and from its own height."""
    elevation = rng.normal(0, 0.3) if rng.random() < 0.6 else rng.uniform(-1.5, 1.5)
    return view(rng.uniform(0, 2 * math.pi), elevation, rng.normal(0, 0.2 if rng.random() < 0.8 else 0.9))


def drone_side(rng: Generator) -> float:
    """Draws a drone's longer side in px. Most are small, as in flight, but some are specks and some fill the crop."""
    if (kind := rng.random()) < 0.3:
        return log_uniform(rng, 42, LARGEST_PX) if kind < 0.18 else log_uniform(rng, SMALLEST_PX, 6)
    return min(max(rng.lognormal(math.log(15), 0.55), SMALLEST_PX), LARGEST_PX)


def drone(rng: Generator) -> Template:
    side, airframe = drone_side(rng), shapes.fixed_wing if rng.random() < FIXED_WING_SHARE else shapes.multirotor
    return Template(side, [render(airframe(rng), in_flight(rng), side)])


def bird(rng: Generator) -> Template:
    side, build, attitude = log_uniform(rng, 4, 48), rng.random(3), in_flight(rng)
    beats = (np.arange(WINGBEAT_POSES) + rng.random()) * 2 * math.pi / WINGBEAT_POSES
    return Template(side, [render(shapes.bird(build, beat), attitude, side) for beat in beats])


def on_ground(shape: Callable[[Generator], list[Part]], largest: float, rng: Generator) -> Template:
    side = log_uniform(rng, largest / 7, largest)
    attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0.1, 1.3), rng.normal(0, 0.05))
    return Template(side, [render(shape(rng), attitude, side)])


def car(rng: Generator) -> Template:
    """Renders a vehicle as it is seen from high above, with a pose for each of `HEADINGS` directions."""
    parts, elevation = shapes.vehicle(rng), rng.uniform(1, math.pi / 2)
    headings = np.arange(HEADINGS) * 2 * math.pi / HEADINGS
    return Template(28, [render(parts, view(heading, elevation, 0), 28) for heading in headings])


def speck(rng: Generator) -> Template:
    side = log_uniform(rng, SMALLEST_PX, 18)
    attitude = view(rng.uniform(0, 2 * math.pi), rng.uniform(0, 0.8), rng.normal(0, 0.2))
    return Template(side, [render(shapes.slab(rng), attitude, side)])


STOCK: dict[str, tuple[Callable[[Generator], Template], int]] = {
    "drone": (drone, 6000),
    "bird": (bird, 500),
    "vehicle": (partial(on_ground, shapes.vehicle, 70), 500),
    "person": (partial(on_ground, shapes.person, 70), 500),
    "walker": (partial(on_ground, shapes.any_walker, 100), 700),
    "car": (car, 60),
    "lump": (partial(on_ground, shapes.lump, 70), 500),
    "building": (partial(on_ground, shapes.building, 110), 300),
    "speck": (speck, 700),
}
"""Each kind of thing has a function that renders a template, and the number of templates that a bank holds."""


class Bank:
    """Renders each template when it is first needed. A template depends only on the seed, its kind and its number."""

    def __init__(self, seed: int) -> None:
        self.seed, self.drawn = seed, dict[tuple[str, int], Template]()

    def template(self, kind: str, number: int) -> Template:
        if (kind, number) not in self.drawn:
            make_template, _ = STOCK[kind]
            self.drawn[kind, number] = make_template(np.random.default_rng([self.seed, 5, number, *kind.encode()]))
        return self.drawn[kind, number]

    def pick(self, kind: str, rng: Generator) -> Template:
        return self.template(kind, index_below(rng, STOCK[kind][1]))

    def fill(self) -> None:
        """Renders every template, so that a loader's workers need not each do so. Forked workers share the memory."""
        for kind, (_, count) in STOCK.items():
            for number in range(count):
                self.template(kind, number)


bank_of = lru_cache(1)(Bank)
"""Returns the bank of a seed, which a process keeps from one run to the next."""
