import faster_coco_eval
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolomg.core.detections import Detections
from yolomg.evaluation import breakdown
from yolomg.evaluation.results import Results
from yolomg.evaluation.scoring import Scoring


def frame(boxes=(), found=(), classes=None, found_classes=None, video=0):
    boxes, found = np.array(boxes, np.float32).reshape(-1, 4), np.array(found, np.float32).reshape(-1, 5)
    classes = np.zeros(len(boxes), int) if classes is None else classes
    found_classes = np.zeros(len(found), int) if found_classes is None else found_classes
    return video, (boxes, np.ones(len(boxes)), classes), (found[:, :4], found[:, 4], found_classes)


def results_of(frames):
    def table(rows):
        image = np.repeat(np.arange(len(rows)), [len(row[0]) for row in rows])
        return Detections(*map(np.concatenate, zip(*rows, strict=True)), image)

    videos, labels, found = zip(*frames, strict=True)
    return Results(np.array(videos), table(labels), table(found))


def score(frames, confidence, protocol="strict"):
    return Scoring(results_of(frames), protocol, confidence).scores()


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
    assert score([frame([A])], 0.5, "paper")[:5] == score([frame([], [[*A, 0.9]])], 0.5, "paper")[:5] == (0, 0, 0, 0, 0)
    assert score([frame([A])], None)[:5] == (0, 0, 0, 0, 0)
    assert score([frame([], [[*A, 0.9]])], 0.5)[:5] == (0, 0, 0, 0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_it_matches_pycocotools(seed):
    rng, results, labels, answers = np.random.default_rng(seed), [], [], []
    for image in range(40):
        true = np.hstack([rng.uniform(0, 60, (n := rng.integers(4), 2)), rng.uniform(6, 30, (n, 2))]).round(1)
        extra = 230 if image == 7 else 2  # Past the limit of 100 for a class in a frame.
        guessed = np.vstack([rng.uniform(6, 40, (extra, 4)), true, true])
        guessed = np.abs(guessed + rng.normal(0, 1.5, guessed.shape))
        classes, confidence = rng.integers(2, size=n), np.sort(rng.uniform(0.01, 1, len(guessed)).round(2))[::-1]
        named = np.concatenate([rng.integers(2, size=extra + n), classes])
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
    other = faster_coco_eval.COCO(truth.dataset)
    faster = faster_coco_eval.COCOeval_faster(other, other.loadRes(answers), "bbox")
    faster.run()
    assert (scores.ap50_95, scores.ap50) == pytest.approx(tuple(faster.stats[:2]), abs=1e-4)
    matched = sum((e["dtMatches"][0] > 0).sum() for e in stock.evalImgs if e and e["aRng"] == [0, 1e10])
    assert scores.recall == pytest.approx(matched / len(labels))


def test_the_paper_protocol_on_a_case_worked_out_by_hand():
    """Left out: the empty frame, and the one with a 4×6 box. Ranked in the rest: a hit, a false alarm, a hit.

    Precision is 1 up to a recall of 1/3 and 2/3 up to 2/3, and then falls in a straight line to 0 at 1.
    """
    frames = [
        frame([A], [[*A, 0.9], [*B, 0.8]]),
        frame([A, B], [[*B, 0.7]]),
        frame([], [[*A, 0.95]]),
        frame([A, [20, 20, 24, 26]], [[*B, 0.99]]),
    ]
    scores = score(frames, 0.85, "paper")
    heights = 34 * 1 + 33 * 2 / 3 + sum(2 * (1 - recall / 100) for recall in range(67, 101))
    assert scores.ap50 == pytest.approx((heights - 1 / 2) / 100)
    assert (scores.precision, scores.recall, scores.frames, scores.targets) == pytest.approx((2 / 3, 2 / 3, 2, 3))
    assert score([frame([A], [[*A, 0.9]])], 0.5, "paper").ap50 == pytest.approx(0.995)


def random_videos(seed):
    rng = np.random.default_rng(seed)
    return [
        frame(
            [A, B][: rng.integers(3)], [[*box, rng.uniform(0.01, 1)] for box in (A, B) if rng.random() < 0.7], video=v
        )
        for v in range(4)
        for _ in range(12)
    ]


@pytest.mark.parametrize("protocol", ["strict", "paper"])
@pytest.mark.parametrize("seed", range(4))
def test_weighting_videos_is_the_same_as_scoring_a_resample_of_them(protocol, seed):
    frames = random_videos(seed)
    weights = np.array([[1, 1, 1, 1], [0, 1, 0, 0], [1, 0, 0, 1], [2, 0, 2, 0]])
    expected = [score([f for f in frames if row[f[0]]], 0.5, protocol).ap50 for row in weights]
    assert Scoring(results_of(frames), protocol, 0.5).weighted_ap50(weights) == pytest.approx(expected)


def test_the_interval_is_as_wide_as_the_videos_differ():
    def interval(second):
        frames = [frame([A], [[*A, 0.9]], video=0), frame([A], second, video=1)]
        return breakdown.ap50_interval(Scoring(results_of(frames), "strict", 0.5))

    assert interval([[*A, 0.8]]) == [1, 1] and interval([]) == [0, 1]


def test_breakdowns_by_size_and_video_and_on_empty_frames():
    large = [100, 100, 125, 125]
    results = results_of([frame([A, large], [[*large, 0.9], [*B, 0.8], [*A, 0.3]]), frame([], [[*A, 0.6]], video=1)])
    scoring = Scoring(results, "strict", 0.5)
    sizes = list(breakdown.by_size(scoring).values())
    assert sizes[0] == {"targets": 1, "recall": 0, "ap50": pytest.approx(1 / 3)}
    assert sizes[1:3] == [{"targets": 0, "recall": None, "ap50": None}, {"targets": 1, "recall": 1, "ap50": 1}]
    assert breakdown.by_video(scoring, "xy")["y"] == {
        "frames": 1,
        "targets": 0,
        "recall": None,
        "ap50": None,
        "false_alarms": 1,
    }
    assert breakdown.empty_frames(results, 0.5) == {"frames": 1, "false_alarms": 1, "frames_with_false_alarm": 1}
