"""Native-resolution training tiles for the rival, as SAHI advises for small targets.

A plain grid would be nearly all empty sky. So the rival gets what our own sampler knows: most tiles show a target, and
the rest show birds, other motion or clutter.
"""

from pathlib import Path

import cv2
import numpy as np

from yolomg import Cache, Clip
from yolomg.core.boxes import centres, sides, window
from yolomg.formats.yolo import data_yaml
from yolomg.samples.crops import clutter, other_motion

ON_OBJECT = 0.75
LEAST_VISIBLE = 1 / 3
VALIDATION_TILES = 8
"""Ultralytics always validates once at the end, so it is given next to nothing to validate on."""


def aim(clip: Clip, frame: int, side: int, rng: np.random.Generator) -> np.ndarray:
    for boxes in (clip.labels.of(frame)[0], clip.labels.ignored(frame)):
        if len(boxes) and rng.random() < ON_OBJECT:
            box = rng.choice(boxes)
            return centres(box) + rng.uniform(-1, 1, 2) * np.maximum(side - sides(box), 0) / 2
    peak = other_motion(clip, frame, rng) if rng.random() < 0.5 else None
    return clutter(clip, frame, rng) if peak is None else peak + rng.uniform(-0.35, 0.35, 2) * side


def cut(clip: Clip, frame: int, side: int, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """Cuts a tile from a frame, and returns it in BGR with the text of its YOLO labels."""
    region = window(aim(clip, frame, side, rng), side, clip.width, clip.height)
    boxes, class_ids = clip.labels.of(frame)
    visible = (boxes - region[:2] * 2).clip(0, side)
    kept = sides(visible).prod(1) >= LEAST_VISIBLE * sides(boxes).prod(1)
    shares = np.hstack([centres(visible), sides(visible)])[kept] / side
    rows = (f"{class_id} {x} {y} {w} {h}\n" for class_id, (x, y, w, h) in zip(class_ids[kept], shares, strict=True))
    return cv2.cvtColor(clip.frame(frame, region), cv2.COLOR_RGB2BGR), "".join(rows)


def write_tiles(cache: Cache, out: Path, side: int, count: int) -> None:
    rng = np.random.default_rng(0)
    for split, wanted in (("train", count), ("val", VALIDATION_TILES)):
        frames = [(clip, frame) for clip in cache.split(split).clips for frame in clip.labelled().tolist()]
        for kind in ("images", "labels"):
            (out / kind / split).mkdir(parents=True, exist_ok=True)
        for number, position in enumerate(np.linspace(0, len(frames) - 1, wanted).astype(int)):
            tile, labels = cut(*frames[position], side, rng)
            cv2.imwrite(str(out / "images" / split / f"{number}.bmp"), tile)  # Lossless, and the quickest to read.
            (out / "labels" / split / f"{number}.txt").write_text(labels)
    (out / "data.yaml").write_bytes(data_yaml(["train", "val"], cache.classes))
