"""AP for each class, and the confusion table."""

from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolomg.core.detections import Found
from yolomg.core.labels import IGNORED
from yolomg.evaluation.metrics import mistakes
from yolomg.evaluation.metrics.breakdown import by_class
from yolomg.evaluation.metrics.confusion import confusion
from yolomg.evaluation.metrics.matching import CENTRE
from yolomg.evaluation.metrics.scored_frames import ScoredFrames
from yolomg.evaluation.metrics.scoring import Scoring

CLASSES = ["drone", "bird", "plane"]
DRONE, BIRD, PLANE = range(3)


def boxes(rows):
    """From (image, class, x, confidence). Each is 12 px a side."""
    image, class_id, x, confidence = np.array(sorted(rows), float).reshape(-1, 4).T
    xyxy = np.column_stack([x, 0 * x, x + 12, 0 * x + 12]).astype(np.float32)
    return Found(xyxy, confidence, class_id.astype(int), image.astype(int))


def scoring_of(objects, found, protocol="strict", **matching):
    labels, ignored = ([row for row in objects if (row[1] == IGNORED) == wanted] for wanted in (False, True))
    scored = ScoredFrames(np.zeros(30, int), boxes(labels), boxes(found), ignored=boxes(ignored))
    return Scoring(scored, protocol, 0.5, **matching)


def cells(table):
    return {(labelled, called): count for labelled, row in table.items() for called, count in row.items() if count}


def scene(seed):
    """Crowded, so that boxes compete for objects. No plane is labelled."""
    rng = np.random.default_rng(seed)
    objects = [(rng.integers(30), rng.choice([DRONE, BIRD, IGNORED]), rng.uniform(0, 60), 1) for _ in range(120)]
    return objects, [(rng.integers(30), rng.integers(3), rng.uniform(0, 60), rng.uniform(0.1, 1)) for _ in range(400)]


def test_confusions_and_misses_are_those_worked_out_by_hand():
    objects = [(image, DRONE, 0, 1) for image in range(4)] + [(0, BIRD, 50, 1), (4, IGNORED, 0, 1), (5, IGNORED, 0, 1)]
    hit, duplicate, loose = (0, DRONE, 0, 0.9), (0, DRONE, 1, 0.8), (2, DRONE, 5, 0.9)
    called_a_bird, too_faint = (1, BIRD, 0, 0.9), (1, DRONE, 0, 0.1)
    found = [hit, duplicate, loose, called_a_bird, too_faint, (0, BIRD, 50, 0.7), (4, DRONE, 0, 0.6)]
    scoring = scoring_of(objects, found)
    assert confusion(scoring, CLASSES[:2]) == {
        "drone": {"drone": 1, "bird": 1, "missed": 2},
        "bird": {"drone": 0, "bird": 1, "missed": 0},
        "ignored": {"drone": 1, "bird": 0, "missed": 1},
        "background": {"drone": 2, "bird": 0, "missed": 0},
    }
    assert mistakes.misses(scoring).counts() == {"wrong class": 1, "loose box": 1, "missed": 1}
    rows = by_class(scoring, CLASSES).values()
    assert [(row.precision, row.recall) for row in rows] == [(0.25, 0.25), (0.5, 1), (None, None)]
    assert not any(confusion(scoring_of(objects, found, "paper"), CLASSES)["ignored"].values())


def test_a_class_may_have_the_name_of_another_row():
    table = confusion(scoring_of([(0, 0, 0, 1)], [(1, 0, 0, 1)]), ["background"])
    assert cells(table) == {("background (class)", "missed"): 1, ("background", "background (class)"): 1}


@pytest.mark.parametrize("seed", range(4))
def test_the_table_is_that_of_matching_box_by_box(seed):
    objects, found = scene(seed)
    names, expected = dict(enumerate(CLASSES)) | {IGNORED: "ignored"}, Counter()
    free, left = list(objects), sorted((box for box in found if box[3] >= 0.5), key=lambda box: -box[3])
    for is_alike in (True, False):
        for box in list(left):
            near = [one for one in free if one[0] == box[0] and abs(one[2] - box[2]) <= 6]
            if near := [one for one in near if (one[1] == box[1]) == is_alike]:
                _, taken = min((abs(one[2] - box[2]), one) for one in near)
                expected[names[taken[1]], names[box[1]]] += 1
                free.remove(taken), left.remove(box)
    expected.update([(names[one[1]], "missed") for one in free] + [("background", names[box[1]]) for box in left])
    assert cells(confusion(scoring_of(objects, found, criterion=CENTRE), CLASSES)) == expected


@pytest.mark.parametrize("seed", range(2))
def test_the_ap_of_each_class_is_that_of_pycocotools(seed):
    objects, found = scene(seed)
    labels, answers = (
        [
            {"id": n, "image_id": int(image), "category_id": int(kind), "bbox": [x, 0, 12, 12], "score": score}
            | {"area": 144, "iscrowd": 0}
            for n, (image, kind, x, score) in enumerate(rows, 1)
        ]
        for rows in (objects, found)
    )
    truth = COCO()
    truth.dataset = {"images": [{"id": n} for n in range(30)], "categories": [{"id": n} for n in range(3)]}
    truth.dataset |= {"annotations": labels, "info": {}}
    truth.createIndex()
    stock = COCOeval(truth, truth.loadRes(answers), "bbox")
    stock.evaluate(), stock.accumulate()
    drone, bird, plane = by_class(scoring_of(objects, found, criterion=CENTRE), CLASSES).values()
    assert [drone.ap50, bird.ap50] == pytest.approx(stock.eval["precision"][0, :, :2, 0, -1].mean(0), abs=1e-4)
    assert drone.ap > drone.ap50 and plane.ap is None
