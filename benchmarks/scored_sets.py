"""The footage on which tracks are scored: real sets that the shipped weights never trained on, and some made ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml
from scipy.ndimage import gaussian_filter1d

import yolomg
from yolomg.cache.reader import Cache, Clip
from yolomg.core.boxes import centres, sides
from yolomg.demo import footage
from yolomg.demo.scene import film
from yolomg.motion.camera import one_frame_on
from yolomg.samples.planting.bank import Template, in_flight
from yolomg.samples.planting.shapes import fixed_wing, multirotor
from yolomg.samples.planting.sprites import blurred, faded, paste, render

DESCRIPTORS = Path(__file__).parents[1] / "train/pretrained"
REAL = {
    "nps-sample": ("nps-sample", "", 1),
    "henan": ("henan", "", 1),
    "chase": ("chase", "", 1),
    "anti-uav": ("anti-uav", "", 1),
    "halmstad": ("halmstad", "DRONE", 2),
    "halmstad-ir": ("halmstad-ir", "DRONE", 3),
    "ard100-sample": ("ard100-sample", "", 1),
    "multi-uav": ("multi-uav", "", 1),
    "fl-drones": ("fl-drones", "", 1),
    "from-the-air": ("backgrounds", "", 1),
    "from-the-ground": ("ground", "", 1),
    "birds": ("halmstad", "BIRD", 2),
    "thermal-birds": ("halmstad-ir", "BIRD", 2),
    "soaring-birds": ("birds", "soaring", 1),
}
"""Each real set names its dataset, a word that its videos' names must hold, and N to take every Nth such video."""
CONTRASTS = {"planted": 70, "planted-faint": 30}
"""The drones that are planted into each of these sets have this contrast, in grey levels."""
NEAR = {"near-chase": "chase", "near-fl-drones": "fl-drones"}
"""Each of these sets magnifies a real one."""
NEAR_PX, NEAR_FRAMES, NEAR_SIZE = 240, 100, (1280, 960)
MADE = (*CONTRASTS, *NEAR, "spread-swarm", "stopping")
FLIGHTS_IN_A_VIDEO = 4
STOP = range(20, 80)
"""Every drone of the set `stopping` stands still in these frames."""


@dataclass(frozen=True)
class Sets:
    data: Path
    work: Path

    def cache(self, name: str, source: Path | None = None) -> Cache:
        if not (path := self.work / name).exists():
            is_ours = (descriptor := DESCRIPTORS / f"{name}.yaml").exists()
            yolomg.build(
                descriptor if is_ours else source or self.data / name, data=self.data if is_ours else None, cache=path
            )
        return yolomg.open_cache(path)

    def __getitem__(self, name: str) -> tuple[Cache, list[Clip]]:
        if name in REAL:
            dataset, word, every = REAL[name]
            cache = self.cache(dataset)
            clips = cache.split("test" if cache.splits.get("test") else "val").clips
            return cache, [clip for clip in clips if word in clip.name][::every]
        if not (folder := self.work / "made" / name).exists():
            folder.mkdir(parents=True)
            for number, scene in enumerate(self.scenes(name)):
                footage.write_scene(folder, f"video{number}", scene)
            splits = {"test": sorted(path.stem for path in folder.glob("*.mp4"))}
            (folder / "dataset.yaml").write_text(yaml.safe_dump(footage.DESCRIPTOR | {"splits": splits}))
        return (cache := self.cache(name, folder)), cache.split("test").clips

    def scenes(self, name: str) -> list[Iterator]:
        if name == "stopping":
            return [film(seed, STOP.stop + STOP.start, 384, 288, STOP) for seed in range(2100, 2110)]
        if name == "spread-swarm":
            return [enlarged(clip) for clip in self["multi-uav"][1]]
        if name in NEAR:
            return [magnified(clip) for clip in self[NEAR[name]][1]]
        return [with_flights(clip, CONTRASTS[name], seed) for seed, clip in enumerate(self["from-the-air"][1])]


def enlarged(clip: Clip, frames: int = 250) -> Iterator:
    """Yields a clip's first frames with their drones' boxes, stretched to 1080p."""
    zoom, labels = np.array([1920 / clip.width, 1080 / clip.height] * 2), clip.labels
    for number in range(frames):
        rows = labels.frame == number
        seen = [("drone", box * zoom, track) for box, track in zip(labels.xyxy[rows], labels.track[rows], strict=True)]
        yield cv2.resize(clip.frame(number), (1920, 1080)), seen


def magnified(clip: Clip) -> Iterator:
    """Yields a clip's first frames as a camera would film them that zooms in on the drone, and follows it lazily.

    The clip must have one box in each of those frames.
    """
    numbers, boxes = clip.labels.frame[:NEAR_FRAMES], clip.labels.xyxy[:NEAR_FRAMES]
    zoom = NEAR_PX / np.median(sides(boxes).max(1))
    for number, box, aim in zip(numbers, boxes, gaussian_filter1d(centres(boxes), 8, axis=0), strict=True):
        corner = (zoom * aim - np.divide(NEAR_SIZE, 2)).clip(0, zoom * np.array([clip.width, clip.height]) - NEAR_SIZE)
        view = np.column_stack([zoom * np.eye(2), -corner])
        frame = cv2.warpAffine(clip.frame(int(number)), view, NEAR_SIZE, flags=cv2.INTER_CUBIC)
        yield frame, [("drone", zoom * box - np.tile(corner, 2), 1)]


def with_flights(clip: Clip, contrast: float, seed: int) -> Iterator:
    """Yields a clip's frames with drones planted, and their boxes.

    The drones measure 8 to 20 px, cross any kind of ground at 1.5 to 5 px a frame, and turn at the edges.
    """
    rng, size, flights = np.random.default_rng([9, seed]), np.array([clip.width, clip.height]), []
    for shape in (fixed_wing, *[multirotor] * (FLIGHTS_IN_A_VIDEO - 1)):
        side, angle = rng.uniform(8, 20), rng.uniform(0, 2 * np.pi)
        template, velocity = (
            Template(side, [render(shape(rng), in_flight(rng), side)]),
            np.array([np.cos(angle), np.sin(angle)]),
        )
        flights.append(
            (template, (rng.choice([15, 245]),) * 3, size * rng.uniform(0.2, 0.8, 2), velocity * rng.uniform(1.5, 5))
        )
    for number in range(len(clip)):
        frame, seen = clip.frame(number).copy(), []
        for track, (template, paint, place, velocity) in enumerate(flights, 1):
            velocity[:] = np.where(
                np.abs(place / size - 0.5) > 0.42, -np.sign(place - size / 2) * np.abs(velocity), velocity
            )
            place[:] = (one_frame_on(place, clip.alignment(number), 2) + velocity).clip(20, size - 20)
            sprite = template.painted(0, template.side, paint, paint, mirrored=False)
            half, level = np.array(sprite.shape[1::-1]) / 2, cv2.getRectSubPix(frame, (20, 20), place.tolist()).mean()
            (sprite,) = faded([blurred(sprite, 0.6, (0, 0))], float(level), 0, contrast)
            paste(frame, sprite, place - np.array(sprite.shape[1::-1]) / 2)
            seen.append(("drone", np.r_[place - half, place + half], track))
        yield frame, seen
