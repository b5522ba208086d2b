"""Everything that runs in Ultralytics' own environment: python rival.py FUNCTION ARGUMENTS_AS_JSON

race.py calls it, with the variables that keep Ultralytics offline.
"""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import torch

if os.environ.get("YOLO_OFFLINE") != "true":
    sys.exit("Run this through race.py, which keeps Ultralytics offline.")

from ultralytics import YOLO, settings

LEAST_CONFIDENCE = 0.001
MOST_DETECTIONS = 100
OVERLAP = 0.25
SAME_OBJECT = 0.5
"""As in SAHI, two boxes of a class show one object if they share more than this fraction of the smaller one."""


def channels_last(_, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    """Lays a module's input out channels-last, which is faster on a CPU and is what our own networks use."""
    return (inputs[0].contiguous(memory_format=torch.channels_last),)


def train(model: str, out: str, minutes: float, shares: list[float], options: dict) -> None:
    """Trains the rival for `minutes`, and keeps its averaged weights after each of these `shares` of that time.

    The clock starts with the first step, so setting up is not counted.
    """
    network, folder, snapshots = YOLO(model), Path(out), []
    started, samples = {}, [0]

    def start(trainer) -> None:
        torch.set_num_threads(1)
        trainer.model.model[0].register_forward_pre_hook(channels_last)
        started.update(wall=time.monotonic(), cpu=time.process_time())

    def keep(trainer) -> None:
        wall, cpu = time.monotonic() - started["wall"], time.process_time() - started["cpu"]
        torch.save(trainer.ema.ema.state_dict(), folder / (name := f"snapshot-{len(snapshots)}.pt"))
        snapshots.append({"file": name, "minutes": wall / 60, "cpu_minutes": cpu / 60, "samples": samples[0]})

    def after_step(trainer) -> None:
        samples[0] += options["batch"]
        due = shares[len(snapshots)]
        if due < 1 and time.monotonic() - started["wall"] >= due * minutes * 60:
            keep(trainer)

    def after_epoch(trainer) -> None:
        """Saves the final weights after every epoch, since it is not known beforehand which is the last."""
        keep(trainer)
        (folder / "snapshots.json").write_text(json.dumps(snapshots))
        Path(folder, snapshots.pop()["file"]).replace(folder / "final.pt")

    network.add_callback("on_train_start", start)
    network.add_callback("on_train_batch_end", after_step)
    network.add_callback("on_train_epoch_end", after_epoch)
    fixed = {"amp": False, "val": False, "plots": False, "save": False, "deterministic": False, "exist_ok": True}
    place = {"project": str(folder.parent), "name": folder.name, "device": "cpu", "workers": 0, "cache": "ram"}
    network.train(time=minutes / 60, **fixed, **place, **options)
    (folder / "final.pt").replace(folder / json.loads((folder / "snapshots.json").read_text())[-1]["file"])
    (folder / "versions.json").write_text(json.dumps({name: version(name) for name in ("ultralytics", "torch")}))


def load(snapshot: str) -> YOLO:
    network = YOLO(Path(snapshot).parent / "weights" / "last.pt")
    network.model.load_state_dict(torch.load(snapshot, weights_only=True))
    return network


def whole(snapshot: str, data: str, split: str, side: int, end2end: bool, out: str) -> None:
    """Runs Ultralytics' own `val` on whole frames, whose longer side is `side`, to write predictions.json."""
    place = {"project": str(Path(out).parent), "name": Path(out).name, "exist_ok": True, "device": "cpu", "workers": 0}
    limits = {"conf": LEAST_CONFIDENCE, "max_det": MOST_DETECTIONS, "end2end": end2end}
    load(snapshot).val(data=data, split=split, imgsz=side, batch=1, save_json=True, plots=False, **limits, **place)


def starts(length: int, side: int) -> list[int]:
    count = int(np.ceil((length - side) / (side * (1 - OVERLAP)))) + 1
    return np.linspace(0, length - side, count).round().astype(int).tolist()


def merged(rows: np.ndarray) -> list[np.ndarray]:
    """Returns the most confident row of each object, from rows of x1, y1, x2, y2, score and class."""
    rows, kept = rows[np.argsort(-rows[:, 4])], []
    while len(rows) and len(kept) < MOST_DETECTIONS:
        kept.append(best := rows[0])
        rows = rows[1:]
        shared = (np.minimum(rows[:, 2:4], best[2:4]) - np.maximum(rows[:, :2], best[:2])).clip(0).prod(1)
        smaller = np.minimum((rows[:, 2:4] - rows[:, :2]).prod(1), (best[2:4] - best[:2]).prod())
        rows = rows[(shared <= SAME_OBJECT * smaller) | (rows[:, 5] != best[5])]
    return kept


def sliced(snapshot: str, data: str, split: str, side: int, end2end: bool, out: str) -> None:
    """Writes predictions.json from overlapping slices, as SAHI does, with one batch for each frame.

    A box that a slice cuts off has its score halved, so that it yields to a whole one.
    """
    network, results = load(snapshot), []
    for file in sorted((Path(data).parent / "images" / split).glob("*.jpg")):
        frame = cv2.imread(str(file))
        height, width = frame.shape[:2]
        corners = [(x, y) for y in starts(height, side) for x in starts(width, side)]
        slices = [frame[y : y + side, x : x + side] for x, y in corners]
        found = network.predict(slices, imgsz=side, conf=LEAST_CONFIDENCE, max_det=20, end2end=end2end, verbose=False)
        rows = [result.boxes.data.numpy().copy() for result in found]
        for (x, y), boxes in zip(corners, rows, strict=True):
            is_inner = np.array([x > 0, y > 0, x + side < width, y + side < height])
            touches = np.hstack([boxes[:, :2] < 2, boxes[:, 2:4] > side - 2])
            boxes[(touches & is_inner).any(1), 4] /= 2
            boxes[:, :4] += (x, y, x, y)
        for x1, y1, x2, y2, score, class_id in map(np.ndarray.tolist, merged(np.concatenate(rows))):
            entry = {"category_id": int(class_id) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
            results.append({"image_id": file.stem} | entry)
    Path(out).mkdir(parents=True, exist_ok=True)
    Path(out, "predictions.json").write_text(json.dumps(results))


def export(snapshot: str, height: int, width: int, end2end: bool, out: str) -> None:
    Path(load(snapshot).export(format="onnx", imgsz=(height, width), end2end=end2end)).replace(out)


if __name__ == "__main__":
    settings.update({"sync": False})
    torch.set_num_threads(1)
    {"train": train, "whole": whole, "sliced": sliced, "export": export}[sys.argv[1]](**json.loads(sys.argv[2]))
