"""The maps of every kind of recipe, held to those that their algorithm always gave.

If this fails, raise ALGORITHM in motion/recipe.py, and run this file with Python to pin the new maps.
"""

import platform
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest

from yolomg.motion.recipe import ALGORITHM, RESERVED, MotionRecipe
from yolomg.motion.window import MotionWindow

PINNED = Path(__file__).parents[1] / "fixtures" / f"hard-maps-algorithm-{ALGORITHM}.npz"
PLATFORM = f"OpenCV {cv2.__version__} on {platform.machine()}"
WIDTH, HEIGHT, MARGIN = 1280, 720, 100
"""Large enough for the grid to be tracked in patches, as on real footage."""
SEED = 3
"""Chosen so that errors of rounding in the tracks, as on another CPU, do not change which homography wins."""
RECIPES = RESERVED | {
    "two-frames": MotionRecipe(frames=2, step=1, reduce=4),
    "local-min": MotionRecipe(local=True, combine="min"),
}


def sampled(image, x, y):
    """Bilinear. Plain arithmetic gives the same footage everywhere, which OpenCV's would not."""
    left, top = x.astype(np.int32), y.astype(np.int32)
    across, down = x - left, y - top
    upper, lower = (image[row, left] * (1 - across) + image[row, left + 1] * across for row in (top, top + 1))
    return upper * (1 - down) + lower * down


def relief(rng, contrast_by_cell):
    y, x = np.ogrid[: HEIGHT + 2 * MARGIN, : WIDTH + 2 * MARGIN]
    return sum(
        sampled(rng.randint(-contrast, contrast + 1, (y.size // cell + 2, x.size // cell + 2)), x / cell, y / cell)
        for cell, contrast in contrast_by_cell.items()
    )


@cache
def flight():
    """A noisy camera rolls and flies past ground at several depths, under a faint sky with a drone in it.

    Several homographies fit about equally well, so a slight change in the tracks shows. The last frame is brighter.
    """
    rng = np.random.RandomState(SEED)  # Unlike a Generator's, its numbers never change.
    sky, ground = 190 + relief(rng, {160: 12}), 110 + relief(rng, {64: 30, 16: 35, 4: 40})
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    speed, film = 9.63 + 5.8 * (y > 520) + 2.9 * (x % 400 < 130), []
    for time in range(-2, 3):
        place = x + MARGIN + time * (speed + y / 900), y + MARGIN + time * (1.3 - x / 900)
        gray = np.where(y < 230, sampled(sky, *place), sampled(ground, *place))
        gray[100:108, 600 + 7 * time : 612 + 7 * time] = 30
        gray += rng.randint(-2, 3, gray.shape) + 9 * (time == 2)
        film.append((gray[..., None] + [-8, 0, 10]).clip(0, 255).astype(np.uint8))
    return film


def maps_of(recipe, frames):
    """At every eighth source pixel, which keeps the fixture small."""
    window, spacing = MotionWindow(recipe), 8 // recipe.reduce
    found = [motion for number, frame in enumerate(frames) for motion in window.push(number, frame)]
    return np.stack([motion.map[::spacing, ::spacing] for motion in (*found, *window.finish())])


@pytest.mark.parametrize("name", RECIPES)
def test_hard_footage_gives_the_pinned_maps(name):
    """The wider margin is for OpenCV 4, whose warp rounds one pixel in 20 another way than that of OpenCV 5."""
    recipe = RECIPES[name]
    with np.load(PINNED) as pinned:
        expected, key, is_same_platform = pinned[name], pinned[f"{name}_key"], pinned["platform"] == PLATFORM
    difference = np.abs(maps_of(recipe, flight()).astype(int) - expected)
    assert (difference > 2).mean() <= (0.001 if recipe.local else 0)  # Dense flow magnifies rounding in a few cells.
    assert difference.mean() < (0.005 if is_same_platform else 0.07)
    assert expected.max() > 30 and recipe.key == key


if __name__ == "__main__":
    maps = {name: maps_of(recipe, flight()) for name, recipe in RECIPES.items()}
    keys = {f"{name}_key": recipe.key for name, recipe in RECIPES.items()}
    with PINNED.open("xb") as file:
        np.savez_compressed(file, platform=PLATFORM, **maps, **keys)
