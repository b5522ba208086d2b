import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from yolomg.evaluate.strict import FrameResult, score
from yolomg.model.inference import Detections


def frame(boxes=(), found=(), classes=None, found_classes=None):
    boxes, found = np.array(boxes, np.float32).reshape(-1, 4), np.array(found, np.float32).reshape(-1, 5)
    classes = np.zeros(len(boxes), int) if classes is None else classes
    found_classes = np.zeros(len(found), int) if found_classes is None else found_classes
    return FrameResult("v", 0, boxes, classes, Detections(found[:, :4], found[:, 4], found_classes))


A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def test_a_case_worked_out_by_hand():
    """Ranked: a hit, a false alarm on an empty frame, a hit, a duplicate. One of three targets is missed."""
    scores = score(
        [frame([A], [[*A, 0.9], [*A, 0.3]]), frame([], [[*A, 0.8]]), frame([A, B], [[*B, 0.7]]), frame()], 0.5
    )
    assert scores.ap50 == pytest.approx((34 * 1 + 33 * 2 / 3) / 101)
    assert scores[2:] == pytest.approx((2 / 3, 2 / 3, 1 / 4, 0.5, 4, 3))


def test_the_best_threshold_lies_between_hits_and_false_alarms():
    assert score([frame([A], [[*A, 0.9], [*B, 0.3]])], None).confidence == pytest.approx(0.6)


def test_no_detections_and_no_labels():
    assert score([frame([A])], None)[:5] == (0, 0, 0, 0, 0)
    assert score([frame([], [[*A, 0.9]])], 0.5)[:5] == (0, 0, 0, 0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_it_matches_pycocotools(seed):
    rng, results, labels, answers = np.random.default_rng(seed), [], [], []
    for image in range(40):
        true = np.hstack([rng.uniform(0, 60, (n := rng.integers(4), 2)), rng.uniform(6, 30, (n, 2))]).round(1)
        guessed = np.vstack([true, true, rng.uniform(6, 40, (2, 4))])
        guessed = np.abs(guessed + rng.normal(0, 1.5, guessed.shape))
        classes, confidence = rng.integers(2, size=n), np.sort(rng.random(len(guessed)))[::-1]
        named = np.concatenate([classes, rng.integers(2, size=n + 2)])
        xyxy = [np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]) for xywh in (true, guessed)]
        results.append(frame(xyxy[0], np.column_stack([xyxy[1], confidence]), classes, named))
        for box, class_id in zip(true.tolist(), classes.tolist(), strict=True):
            labels.append(
                {
                    "id": len(labels) + 1,
                    "image_id": image,
                    "category_id": class_id,
                    "bbox": box,
                    "area": 1,
                    "iscrowd": 0,
                }
            )
        for box, class_id, value in zip(guessed.tolist(), named.tolist(), confidence, strict=True):
            answers.append({"image_id": image, "category_id": class_id, "bbox": box, "score": value})
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(40)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": labels,
    }
    truth.createIndex()
    stock = COCOeval(truth, truth.loadRes(answers), "bbox")
    stock.evaluate()
    stock.accumulate()
    stock.summarize()
    scores = score(results, 0)
    assert (scores.ap50_95, scores.ap50) == pytest.approx(tuple(stock.stats[:2]), abs=1e-4)
    matched = sum((e["dtMatches"][0] > 0).sum() for e in stock.evalImgs if e and e["aRng"] == [0, 1e10])
    assert scores.recall == pytest.approx(matched / len(labels))
