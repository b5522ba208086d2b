"""How well a click on the review page is followed: python benchmarks/clicking.py DATA [--clicks N] [--seed N]

Each click is at the centre of a random labelled drone of a development set, in a video that has no other track to stop
at. A box is off the drone if its centre is further from the label's than half the label's longer side, and than 6 px.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from measuring import markdown

from yolomg.core.boxes import centres, sides
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.labels import Labels
from yolomg.datasets.labels.frame_numbers import VideoShape
from yolomg.datasets.labels.reader import read_dataset_labels
from yolomg.datasets.loading import load_dataset
from yolomg.results.verdicts import Footage
from yolomg.review.following import followed
from yolomg.video.source import Recording, probe

SETS = (
    *("ard100-sample", "nps-sample", "henan", "chase", "anti-uav"),
    *("multi-uav", "fl-drones", "points", "halmstad", "halmstad-ir"),
)
NEAR_PX = 6
COLUMNS = ("Clicks", "Refused", "Saved boxes", "Of those, off the drone", "Doubtful boxes", "Of those, off it")


def videos_of(folder: Path, count: int) -> Iterator[tuple[Recording, Footage, Labels]]:
    """Yields so many of a set's test videos with drones, spread evenly over them, with repeats if there are fewer."""
    dataset = load_dataset(str(folder))
    paths, names = dataset.find_videos(), [name for name in dataset.descriptor.splits["test"] if "BIRD" not in name]
    for name in (names[turn * len(names) // count] for turn in range(count)):
        timeline = probe(paths[name])
        size = timeline.width, timeline.height
        ((_, labels),) = read_dataset_labels(dataset, [VideoShape(name, paths[name], timeline.frames, *size)], paths)
        unused = {"key": "", "paths": [], "track": None, "stamp": "", "fingerprint": "", "classes": []}
        shape = {"size": size, "aspect": 1, "fps": timeline.fps, "frames": timeline.frames}
        yield Recording(paths[name]), Footage(name=name, weights="pretrained", **shape, **unused), labels


def click(recording: Recording, footage: Footage, labels: Labels, rng: np.random.Generator) -> list[int]:
    """Returns the counts of `COLUMNS` for one click. Where labels have identities, another drone counts as off."""
    row = rng.choice(np.flatnonzero(labels.class_id >= 0))
    is_own = (labels.class_id >= 0) & (labels.track is None or labels.track == labels.track[row])
    point = np.tile(centres(labels.xyxy[row]).astype(float), 2)
    try:
        path = followed(recording, footage, int(labels.frame[row]), point, lambda frame, box: False)
    except InputError:
        return [1, 1, 0, 0, 0, 0]
    path, is_off = path.take(labels.labelled[path.frames]), []
    for frame, box in zip(path.frames, path.boxes, strict=True):
        own = labels.xyxy[is_own & (labels.frame == frame)]
        gaps = np.linalg.norm(centres(own) - centres(box), axis=1)
        is_off.append(not (gaps <= np.maximum(sides(own).max(1) / 2, NEAR_PX)).any())
    return [1, 0, *(int(rows.sum()) for some in (path.sure, ~path.sure) for rows in (some, some & is_off))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clicks", type=int, default=5, help="The number of clicks in each set.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    counts = {}
    for name in SETS:
        rng = np.random.default_rng(options.seed)
        counts[name] = np.sum([click(*video, rng) for video in videos_of(options.data / name, options.clicks)], 0)
    counts["All"] = total = sum(counts.values())
    say(markdown(["Set", *COLUMNS], ([name, *(f"{count:,}" for count in row)] for name, row in counts.items())))
    say(f"\n{total[3] / total[2]:.2%} of the saved boxes are off the drone (target: 2%).")


if __name__ == "__main__":
    main()
