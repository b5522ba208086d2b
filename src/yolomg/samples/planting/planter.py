"""The setting `plant`: how much of what goes into a crop, and the camera that seems to have filmed it."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolomg.core.class_names import KINDS, kinds_of
from yolomg.core.errors import InputError
from yolomg.motion.alignment import Status
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.planting import screen
from yolomg.samples.planting.cutouts import cutout_files, read_cutout
from yolomg.samples.planting.flights import AFTER, BEFORE, draw_flights
from yolomg.samples.planting.scene import Scene, any_direction, log_uniform
from yolomg.samples.sample import Sample, labelled_sample

SMALLEST_PX, LARGEST_PX = 4, 120
TARGETS, NON_TARGETS = 1.6, 1.4
"""The mean numbers that are tried in a crop of 128 px."""
NON_TARGET_SHARES = {
    "bird": 0.32,
    "vehicle": 0.1,
    "person": 0.1,
    "lump": 0.05,
    "building": 0.06,
    "speck": 0.17,
    "glints": 0.09,
    "overlay": 0.11,
}
THERMAL_SHARE, GREY_SHARE = 0.15, 0.08
MISALIGNED_SHARE = 0.2
EDGE_SHARE = 0.06
NO_NEIGHBOURS = np.full(2, Status.FAILED)
"""The alignment of a frame whose map is blank."""


def target_side(rng: np.random.Generator) -> float:
    """Most are small, as in flight. Some are mere specks, and some fill the crop."""
    if (kind := rng.random()) < 0.28:
        return log_uniform(rng, 42, LARGEST_PX) if kind < 0.19 else SMALLEST_PX
    return min(max(rng.lognormal(math.log(16), 0.55), SMALLEST_PX), LARGEST_PX)


def slips(status: np.ndarray, rng: np.random.Generator) -> dict[int, np.ndarray]:
    """For the neighbours that the cached map was made from. Some slip, as where one homography fits badly."""
    slip = any_direction(rng, log_uniform(rng, 0.5, 10) * (rng.random() < MISALIGNED_SHARE))
    sides = {BEFORE: -slip, AFTER: slip * rng.uniform(0.3, 1.5)}
    return {moment: shift for (moment, shift), code in zip(sides.items(), status, strict=True) if code < Status.FAILED}


def planted_class_ids(classes: Sequence[str]) -> dict[str, int]:
    """By the kind of thing. A kind that has no class is planted as a non-target."""
    kinds = kinds_of(classes)
    for kind in KINDS:
        if len(names := [name for name, its in zip(classes, kinds, strict=True) if its == kind]) > 1:
            raise InputError(
                f"plant: a planted {kind} could belong to any of the classes {', '.join(names)}. "
                "Make them one class in the descriptor, or train without planting."
            )
    if "drone" not in kinds:
        raise InputError(
            f"plant: none of the classes ({', '.join(classes)}) is named for drones, so planted ones would have no "
            "class. Call one `drone` in the descriptor, or train without planting."
        )
    return {kind: class_id for class_id, kind in enumerate(kinds) if kind}


class Planter:
    def __init__(self, classes: Sequence[str], cutouts: str | None = None) -> None:
        self.class_ids = planted_class_ids(classes)
        self.cutouts = [read_cutout(path) for path in cutout_files(Path(cutouts).expanduser())] if cutouts else []

    def plant(self, sample: Sample, recipe: MotionRecipe, status: np.ndarray, rng: np.random.Generator) -> Sample:
        """`status` is the alignment of the two neighbours of the frame that the sample was cut from."""
        frame, camera = sample.frame, rng.random()
        if thermal := camera < THERMAL_SHARE:
            frame = screen.grey(frame, inverted=frame.mean() > 110)
        neighbours, crowd = slips(status, rng), max(len(frame) / 128, 0.75) ** 2
        scene = Scene(frame, sample.boxes, self.class_ids, recipe.step * bool(neighbours), thermal, rng)
        # The largest first, or they would seldom find room.
        for side in sorted((target_side(rng) for _ in range(rng.poisson(TARGETS * crowd))), reverse=True):
            scene.add_drone(side, self.cutouts)
        for kind, share in NON_TARGET_SHARES.items():
            for _ in range(rng.poisson(NON_TARGETS * crowd * share)):
                scene.add_other(kind)

        frame, motion = draw_flights(frame, sample.motion, scene.flights, recipe, neighbours)
        if camera < THERMAL_SHARE + GREY_SHARE:
            frame = screen.grey(frame, inverted=False)
        boxes = np.vstack([sample.boxes, *scene.boxes]).astype(np.float32)
        class_id = np.concatenate([sample.class_id, np.array(scene.box_classes, sample.class_id.dtype)])
        loose = np.concatenate([sample.loose, np.zeros(len(scene.boxes), bool)])
        sample = labelled_sample(screen.recorded(frame, rng), motion, boxes, class_id, loose)
        return screen.with_edge(sample, rng) if rng.random() < EDGE_SHARE else sample
