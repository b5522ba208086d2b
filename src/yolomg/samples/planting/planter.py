"""Carries out the setting `plant`: it chooses what goes into a crop, and the camera that seems to have filmed it."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from yolomg.core.class_names import AIRFRAME, KINDS, kinds_of
from yolomg.core.errors import InputError
from yolomg.core.labels import IGNORED
from yolomg.motion.alignment import Status
from yolomg.motion.levels import scaled
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.draws import Point, any_direction, index_below, log_uniform, uniform
from yolomg.samples.planting import screen
from yolomg.samples.planting.bank import bank_of
from yolomg.samples.planting.cutouts import cutout_files, read_cutout
from yolomg.samples.planting.flights import AFTER, BEFORE, draw_flights, draw_moment, moment_of, slipped
from yolomg.samples.planting.roads import Road, any_road, paved
from yolomg.samples.planting.scene import Scene
from yolomg.samples.sample import Sample, alike, labelled_sample

TARGETS, NON_TARGETS = 1.8, 1.6
"""On average, this many targets and non-targets are tried in a crop of 128 px."""
NON_TARGET_SHARES = {
    "bird": 0.24,
    "vehicle": 0.08,
    "person": 0.2,
    "walker": 0.13,
    "lump": 0.05,
    "building": 0.05,
    "speck": 0.27,
    "glints": 0.06,
    "overlay": 0.1,
    "drop": 0.03,
    "wisp": 0.03,
}
THERMAL_SHARE, GREY_SHARE, NIGHT_SHARE, COMBED_SHARE = 0.15, 0.08, 0.05, 0.03
"""These shares of the crops are made to look thermal, grey, filmed by night, and interlaced."""
ROAD_SHARE, CARS = 0.33, 11
"""This share of the crops without real boxes gets a road, on which about this many cars are tried."""
ROAD_USERS = ("car", "car", "car", "person", "lump")
"""From above, a scooter or a cart is no more than a person or a lump that keeps to a lane."""
BLEMISHED_SHARE = 0.5
"""This share of the crops without real boxes gets faint, still points. A real, distant drone can look just so."""
MISALIGNED_SHARE = 0.2
EDGE_SHARE = 0.06
NO_NEIGHBOURS = np.full(2, Status.FAILED)
"""This alignment status stands for a frame whose map is blank."""


def slips(status: np.ndarray, rng: np.random.Generator) -> dict[int, Point]:
    """Draws an alignment error for each neighbour that the map used. Most are 0, and a few mimic a bad homography."""
    error_px = log_uniform(rng, 0.5, 10)
    x, y = any_direction(rng, error_px if rng.random() < MISALIGNED_SHARE else 0)
    sides = zip((BEFORE, AFTER), (-1, uniform(rng, 0.3, 1.5)), status.tolist(), strict=True)
    return {moment: (x * factor, y * factor) for moment, factor, code in sides if code < Status.FAILED}


def planted_class_ids(classes: Sequence[str]) -> dict[str, int]:
    """Maps each kind of thing to its class id. A kind that has no class is planted as a non-target."""
    kinds = kinds_of(classes)
    for kind in KINDS:
        if len(names := [name for name, its in zip(classes, kinds, strict=True) if its == kind]) > 1:
            raise InputError(
                f"plant: a planted {kind} could belong to any of the classes {', '.join(names)}. "
                "Make them one class in the descriptor, or train without planting."
            )
    if "drone" not in kinds or (len(classes) > 1 and AIRFRAME.search(classes[kinds.index("drone")])):
        raise InputError(
            f"plant: none of the classes ({', '.join(classes)}) is named for drones of every kind, which is what is "
            "planted. Call one `drone` in the descriptor, or train without planting."
        )
    return {kind: class_id for class_id, kind in enumerate(kinds) if kind}


class Planter:
    """Plants drones and non-targets into samples, and gives each sample the look of some camera."""

    def __init__(self, classes: Sequence[str], cutouts: str | None = None, seed: int = 0, flying: bool = False) -> None:
        """With `flying`, birds get boxes, as ignored objects."""
        self.class_ids, self.bank = ({"bird": IGNORED} if flying else {}) | planted_class_ids(classes), bank_of(seed)
        self.cutouts = [read_cutout(path) for path in cutout_files(Path(cutouts).expanduser())] if cutouts else []

    def add_other(self, kind: str, scene: Scene) -> None:
        match kind:
            case "glints":
                scene.add_glints()
            case "overlay":
                scene.add_overlay()
            case "drop":
                scene.add_drop()
            case "wisp":
                scene.add_wisp()
            case "bird":
                scene.add_bird(self.bank.pick(kind, scene.rng))
            case "speck":
                scene.add_speck(self.bank.pick(kind, scene.rng))
            case "walker":
                scene.add_on_ground("person", self.bank.pick(kind, scene.rng))
            case _:
                scene.add_on_ground(kind, self.bank.pick(kind, scene.rng))

    def populate(self, scene: Scene, road: Road | None = None, by_night: bool = False) -> None:
        rng, crowd = scene.rng, max(scene.levels.size / 128**2, 0.75**2)
        if by_night:
            for _ in range(rng.poisson(2 * TARGETS * crowd)):
                scene.add_lamps(on_a_drone=rng.random() < 0.5)
        drones = [self.bank.pick("drone", rng) for _ in range(rng.poisson(TARGETS * crowd * (0.3 if by_night else 1)))]
        for drone in sorted(drones, key=lambda drone: -drone.side):  # Or else the largest would seldom find room.
            scene.add_drone(drone, self.cutouts)
        if road:
            for _ in range(1 + index_below(rng, round(CARS * math.sqrt(crowd)))):
                scene.add_car(self.bank.pick(ROAD_USERS[index_below(rng, len(ROAD_USERS))], rng), road)
        for kind, share in NON_TARGET_SHARES.items():
            for _ in range(rng.poisson(0 if by_night else NON_TARGETS * crowd * share)):
                self.add_other(kind, scene)

    def plant(self, sample: Sample, recipe: MotionRecipe, status: np.ndarray, rng: np.random.Generator) -> Sample:
        """Plants things into a sample. `status` says how well the two neighbours of its frame were aligned."""
        grounds, motion, road, size = sample.pictures, sample.motion, None, len(sample.frame)
        camera = rng.random()  # Low values are thermal and then grey, and high ones are by night.
        if not len(sample.boxes) and rng.random() < ROAD_SHARE:
            road = any_road(size, rng)
            grounds = alike(lambda ground, rng: paved(ground, road, 1.5 * size, rng), grounds, rng)
        if thermal := camera < THERMAL_SHARE:
            grounds = [screen.grey(ground, inverted=sum(cv2.mean(grounds[0])) / 3 > 110) for ground in grounds]
        if by_night := camera > 1 - NIGHT_SHARE and not len(sample.boxes):
            light = log_uniform(rng, 0.05, 0.35)
            grounds = [cv2.convertScaleAbs(ground, alpha=light) for ground in grounds]
            motion = scaled(motion, math.sqrt(light))
        if not len(sample.boxes) and rng.random() < BLEMISHED_SHARE:
            grounds = alike(screen.blemished, grounds, rng)
        sides_used = {moment_of(offset) for offset in recipe.neighbours}
        neighbours = {side: slip for side, slip in slips(status, rng).items() if side in sides_used}
        is_misaligned = any(x or y for x, y in neighbours.values())
        step = recipe.step if neighbours else 0
        scene = Scene(grounds[0], sample.boxes, self.class_ids, step, thermal, rng, None if is_misaligned else motion)
        self.populate(scene, road, by_night)

        times = [offset / recipe.step for offset in (0, *sample.neighbours)]  # In steps after the frame.
        moments = [(slipped(ground, neighbours, time), time) for ground, time in zip(grounds, times, strict=True)]
        frame, motion = draw_flights(grounds[0], motion, scene.flights, recipe, neighbours)
        pictures = [frame, *(draw_moment(ground, scene.flights, time) for ground, time in moments[1:])]
        if rng.random() < COMBED_SHARE:  # Every other row is filmed half a frame later.
            pan = index_below(rng, 4)
            for picture, (ground, time) in zip(pictures, moments, strict=True):
                picture[1::2] = draw_moment(np.roll(ground, pan, 1), scene.flights, time + 0.5 / recipe.step)[1::2]
        if thermal:
            pictures = alike(screen.in_a_palette, pictures, rng)
        elif camera < THERMAL_SHARE + GREY_SHARE:
            pictures = [screen.grey(picture, inverted=False) for picture in pictures]
        boxes, class_ids = sample.boxes.tolist() + scene.boxes, sample.class_id.tolist() + scene.box_classes
        loose = sample.loose.tolist() + [False] * len(scene.boxes)
        sample = labelled_sample(frame, motion, boxes, class_ids, loose)._replace(neighbours=sample.neighbours)
        sample = sample.with_pictures(alike(screen.recorded, pictures, rng))
        return screen.with_edge(sample, rng) if rng.random() < EDGE_SHARE else sample
