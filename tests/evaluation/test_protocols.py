from dataclasses import replace

import faster_coco_eval
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats

from yolomg.core.detections import Found
from yolomg.evaluation.metrics import breakdown, mistakes, neighbours
from yolomg.evaluation.metrics.bootstrap import ap_interval, interval_of, resampled_aps, weighted_ap
from yolomg.evaluation.metrics.matching import CENTRE, Criterion
from yolomg.evaluation.metrics.scored_frames import ScoredFrames
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.validation import ValidationCounts, clearly_better, stable_threshold


def frame(boxes=(), found=(), classes=None, found_classes=None, video=0):
    boxes, found = np.array(boxes, np.float32).reshape(-1, 4), np.array(found, np.float32).reshape(-1, 5)
    classes = np.zeros(len(boxes), int) if classes is None else classes
    found_classes = np.zeros(len(found), int) if found_classes is None else found_classes
    return video, (boxes, np.ones(len(boxes)), classes), (found[:, :4], found[:, 4], found_classes)


def results_of(frames):
    def table(rows):
        image = np.repeat(np.arange(len(rows)), [len(row[0]) for row in rows])
        return Found(*map(np.concatenate, zip(*rows, strict=True)), image)

    videos, labels, found = zip(*frames, strict=True)
    return ScoredFrames(np.array(videos), table(labels), table(found))


def regions(boxes, images):
    return Found(np.float32(boxes), np.ones(len(boxes)), np.full(len(boxes), -2), np.array(images, int))


def score(frames, confidence, protocol="strict"):
    return Scoring(results_of(frames), protocol, confidence).scores()


A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def test_the_strict_scores_are_those_worked_out_by_hand():
    """Ranked: a hit, a false alarm on an empty frame, a hit, a duplicate. One of three targets is missed."""
    scores = score(
        [frame([A], [[*A, 0.9], [*A, 0.3]]), frame([], [[*A, 0.8]]), frame([A, B], [[*B, 0.7]]), frame()], 0.5
    )
    assert scores.ap50 == pytest.approx((34 * 1 + 33 * 2 / 3) / 101)
    assert scores[3:] == pytest.approx((2 / 3, 2 / 3, 1 / 4, 0.5, 4, 3))


def test_the_best_threshold_lies_between_hits_and_false_alarms():
    assert score([frame([A], [[*A, 0.9], [*B, 0.3]])], None).confidence == pytest.approx(0.6)


def test_no_detections_or_no_labels_score_zero():
    assert score([frame([A])], 0.5, "paper")[:6] == score([frame([], [[*A, 0.9]])], 0.5, "paper")[:6] == (0,) * 6
    assert score([frame([A])], None)[:6] == (0,) * 6
    assert score([frame([], [[*A, 0.9]])], 0.5)[:6] == (0, 0, 0, 0, 0, 1)


@pytest.mark.parametrize("seed", range(6))
def test_the_strict_scores_are_those_of_pycocotools(seed):
    """Odd seeds have excused regions, which are crowds of every class to COCO."""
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
    targets, crowds = len(labels), rng.uniform(10, 40, (30 * (seed % 2), 4)).round()
    for image, box in enumerate(crowds.tolist()):
        for class_id in (0, 1):
            crowd = {"image_id": image, "category_id": class_id, "bbox": box, "area": 1, "iscrowd": 1}
            labels.append({"id": len(labels) + 1} | crowd)
    excused = regions(np.hstack([crowds[:, :2], crowds[:, :2] + crowds[:, 2:]]), range(len(crowds)))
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
    scoring = Scoring(replace(results_of(results), excused=excused), "strict", 0)
    scores = scoring.scores()
    assert (scores.ap50_95, scores.ap50) == pytest.approx(tuple(stock.stats[:2]), abs=1e-4)
    other = faster_coco_eval.COCO(truth.dataset)
    faster = faster_coco_eval.COCOeval_faster(other, other.loadRes(answers), "bbox")
    faster.run()
    assert (scores.ap50_95, scores.ap50) == pytest.approx(tuple(faster.stats[:2]), abs=1e-4)
    images = [e for e in stock.evalImgs if e and e["aRng"] == [0, 1e10]]
    matched, excused = (np.concatenate([e[key][0] > 0 for e in images]) for key in ("dtMatches", "dtIgnore"))
    assert scores.recall == pytest.approx((matched & ~excused).sum() / targets)
    assert len(scoring.false_alarms) == (~matched).sum() and excused.any() == seed % 2


def test_the_papers_scores_are_those_worked_out_by_hand():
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
    scoring = Scoring(results_of(frames), protocol, 0.5)
    assert weighted_ap(scoring, scoring.outcomes, weights) == pytest.approx(expected)


def test_an_interval_takes_five_videos_that_differ_and_is_then_students():
    def interval(*found):
        frames = [frame([A], [[*A, 0.9]] if hit else [], video=video) for video, hit in enumerate(found)]
        scoring = Scoring(results_of(frames), "strict", 0.5)
        return ap_interval(scoring, scoring.outcomes, resampled_aps(scoring, scoring.outcomes))

    assert interval(1, 0, 1, 0) is None and interval(*[1] * 6) is None
    found = [1, 0] * 8  # With no false alarm, the AP is the mean of these.
    assert interval(*found) == pytest.approx(stats.ttest_1samp(found, 0).confidence_interval(), abs=0.02)


@pytest.mark.parametrize(("videos", "seed_spread"), [(5, 0), (12, 0), (5, 0.05), (30, 0.05)])
def test_intervals_of_a_difference_cover_the_truth_whatever_the_videos_and_the_seeds(videos, seed_spread):
    """Two settings are equally good. Each video favours one of them, and each of their three seeds has its luck."""
    rng, covered = np.random.default_rng(videos), []
    weights = rng.multinomial(videos, [1 / videos] * videos, 200)
    for _ in range(400):
        targets, leads = rng.integers(20, 300, videos), rng.normal(0, 0.05, videos)
        ours, theirs = rng.normal(0, seed_spread, (2, 3))
        lead = np.average(leads, weights=targets) + ours.mean() - theirs.mean()
        resampled = weights @ (targets * leads) / (weights @ targets)
        low, high = interval_of(lead, resampled, targets, [ours, theirs], -1)
        covered.append(low < 0 < high)
    assert 0.92 < np.mean(covered) < 0.99


@pytest.fixture
def two_videos():
    """The first has a large target that is found and a small one that is not. The second has only a false alarm."""
    large = [100, 100, 125, 125]
    results = results_of([frame([A, large], [[*large, 0.9], [*B, 0.8], [*A, 0.3]]), frame([], [[*A, 0.6]], video=1)])
    return Scoring(results, "strict", 0.5)


def test_each_size_has_its_own_recall_and_ap(two_videos):
    sizes = [(row.targets, row.recall, row.ap50) for row in breakdown.by_size(two_videos).values()]
    assert sizes[:3] == [(1, 0, pytest.approx(1 / 3)), (0, None, None), (1, 1, 1)]


def test_each_video_has_its_own_ap_unless_it_has_no_target(two_videos):
    videos = breakdown.by_video(two_videos, "xy")
    assert dict(videos["y"]) == {"frames": 1, "targets": 0, "recall": None, "ap50": None, "ap": None, "false_alarms": 1}
    assert videos["x"].ap50 == pytest.approx((51 + 50 * 2 / 3) / 101)


def test_false_alarms_in_empty_frames_are_counted_apart(two_videos):
    assert dict(breakdown.empty_frames(two_videos)) == {"frames": 1, "false_alarms": 1, "frames_with_false_alarm": 1}


@pytest.mark.parametrize("criterion", [Criterion(0.5), CENTRE])
def test_a_detection_in_an_excused_region_is_neither_hit_nor_false_alarm(criterion):
    results = results_of([frame([A], [[*B, 0.9], [*A, 0.8]]), frame([], [[*B, 0.9], [*A, 0.7]])])
    scoring = Scoring(replace(results, excused=regions([[40, 40, 200, 70]] * 2, [0, 1])), "strict", 0.5, criterion)
    assert scoring.scores()[:6] == (1, 1, 1, 0.5, 1, 0.5) and breakdown.empty_frames(scoring).false_alarms == 1


@pytest.mark.parametrize(
    ("label", "offset", "hit"),
    [
        ([0, 0, 40, 10], (12, 16), 1),
        ([0, 0, 40, 10], (13, 16), 0),
        ([0, 0, 4, 4], (0, 6), 1),
        ([0, 0, 4, 4], (5, 4), 0),
    ],
)
def test_a_centre_hits_within_half_the_longer_side_or_6_px(label, offset, hit):
    x, y = np.reshape(label, (2, 2)).mean(0) + offset
    results = results_of([frame([label], [[x - 1, y - 1, x + 1, y + 1, confidence] for confidence in (0.9, 0.8)])])
    scores = Scoring(results, "strict", 0.5, CENTRE).scores()
    assert (scores.ap50, scores.ap_centre, scores.recall, scores.precision) == (0, hit, hit, hit / 2)


def test_another_iou_changes_recall_but_not_ap50():
    results = results_of([frame([A], [[0, 0, 33, 10, 0.9]])])
    scores = [Scoring(results, "strict", 0.5, Criterion(iou)).scores() for iou in (0.3, 0.31)]
    assert [(each.ap50, each.recall) for each in scores] == [(0, 1), (0, 0)]


def test_the_cap_cuts_no_target_of_a_swarm():
    corners = 20 * np.stack(np.meshgrid(range(25), range(20)), -1).reshape(-1, 2)
    swarm = np.hstack([corners, corners + 10])
    found = np.column_stack([swarm, np.full(500, 0.8)])
    assert score([frame(swarm, found)], 0.5).ap50 == 1
    assert score([frame(swarm, np.vstack([found[:50] + np.array([10, 10, 10, 10, 0.1]), found]))], 0.5).recall == 1


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_neighbours_finds_the_pairs_that_trying_all_finds(seed, monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_PAIRS", 20)
    rng = np.random.default_rng(seed)
    (group, other_group), (x, other_x, reach) = rng.integers(4, size=(2, 60)), rng.integers(0, 50, (3, 60))
    batches = list(neighbours.pairs_within(group, x, reach, other_group, other_x))
    expected = np.argwhere((group[:, None] == other_group) & (abs(x[:, None] - other_x) <= reach[:, None]))
    assert sorted(np.hstack(batches).T.tolist()) == expected.tolist() and max(len(rows) for rows, _ in batches) < 50


def test_each_mistake_has_its_kind():
    def at(place, grown=0):
        return [50 * place - grown, -grown, 50 * place + 10 + grown, 10 + grown]

    found = [[*at(0), 0.9], [*at(0, 1), 0.8], [*at(1, 5), 0.75], [*at(5), 0.7], [*at(6), 0.65], [*at(4), 0.6]]
    results = results_of([frame(list(map(at, range(5))), [*found, [*at(2), 0.1]], None, [0, 0, 0, 0, 0, 1, 0])])
    scoring = Scoring(replace(results, ignored=regions([at(5)], [0])), "strict", 0.5)
    assert dict(zip(*mistakes.misses(scoring), strict=True)) == {
        1: "loose box",
        2: "below the threshold",
        3: "missed",
        4: "wrong class",
    }
    assert list(mistakes.false_alarms(scoring).kinds) == ["duplicate", "loose box", "bird", "background", "wrong class"]


def validation(seed, videos, drones=0.75, clutter=0.2, loose=0):
    """Each video has its own level of confidence, around `drones`."""
    rng, frames = np.random.default_rng(seed), []
    for video, level in enumerate(drones * rng.uniform(0.8, 1.2, videos)):
        for drone, other in rng.uniform(0.7, 1.1, (20, 2)) * [level, clutter]:
            frames.append(frame([np.add(A, [-loose, -loose, loose, loose])], [[*A, drone], [*B, other]], video=video))
    return ValidationCounts.of(Scoring(results_of(frames), "strict", None))


def test_the_threshold_is_low_and_steady_with_few_videos():
    few = [stable_threshold(validation(seed, 3)) for seed in range(8)]
    assert min(few) > 0.22 and max(few) < 0.35 and np.ptp(few) < 0.03
    assert stable_threshold(validation(0, 3, loose=10)) == few[0]


def test_the_threshold_follows_many_videos_or_a_faint_detector():
    assert 0.45 < stable_threshold(validation(0, 40, 0.9, 0.45)) < 0.55
    assert 0.02 < stable_threshold(validation(0, 1, 0.1, 0.02)) < 0.07


def test_a_detector_without_clear_hits_gets_no_threshold():
    for nothing in (frame([A]), frame([], [[*A, 0.9]])):
        assert stable_threshold(ValidationCounts.of(Scoring(results_of([nothing]), "strict", None))) is None, nothing
    assert stable_threshold(validation(0, 5, 0.002, 0.0005)) is None  # Its hits are mere noise.
    swamped = frame([A], [[*A, 0.1], *([50 + 20 * i, 50, 60 + 20 * i, 60, 0.5] for i in range(9))])
    assert stable_threshold(ValidationCounts.of(Scoring(results_of([swamped]), "strict", None))) is None


def test_weights_are_clearly_better_only_by_more_than_the_videos_can_blur():
    def finding(*counts):
        frames = [frame([A], [[*A, 0.9]] * (i < n), video=v) for v, n in enumerate(counts) for i in range(10)]
        return ValidationCounts.from_json(ValidationCounts.of(Scoring(results_of(frames), "strict", None)).to_json())

    assert clearly_better(finding(9, 8, 9), finding(5, 5, 6)) and clearly_better(finding(*[9] * 9), finding(*[8] * 9))
    assert not clearly_better(finding(9, 9, 9), finding(8, 8, 8))
    assert not clearly_better(finding(10, 10, 4), finding(2, 6, 9))
    assert not clearly_better(finding(5, 5, 6), finding(9, 8, 9))
