import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from factories import ROOT, box_at, build, panning, run, write_descriptor, write_pictures

from yolomg import InputError
from yolomg.core.boxes import centres, iou
from yolomg.core.detections import Found
from yolomg.evaluation.api import evaluate
from yolomg.evaluation.metrics.matching import CENTRE, IOU_50, Criterion
from yolomg.evaluation.metrics.scored_frames import ScoredFrames
from yolomg.evaluation.metrics.tracks import ScoredVideo, score_tracks
from yolomg.evaluation.reports import plots, report
from yolomg.evaluation.reports.result import Result


@pytest.fixture(autouse=True)
def no_curves(monkeypatch):
    monkeypatch.setattr(plots, "plot_pr_curve", lambda *arguments: arguments[-1].write_text("a curve"))
    monkeypatch.setattr(report, "save_figure", lambda _, path: path.write_bytes(b"a curve"))


def boxes(rows):
    """From (image, track, x, y), and perhaps a confidence. Each is 12 px a side."""
    rows = np.array(sorted((*row, 1)[:5] for row in rows), float).reshape(-1, 5)
    xyxy = np.hstack([rows[:, 2:4] - 6, rows[:, 2:4] + 6]).astype(np.float32)
    return Found(xyxy, rows[:, 4], np.zeros(len(rows), int), *rows[:, :2].T.astype(int))


def scores(labels, found, scored=range(60), fps=30, excused=(), videos=1, criterion=IOU_50):
    results = ScoredFrames(np.repeat(range(videos), len(scored)), boxes(labels), boxes(found), boxes(excused))
    footage = [ScoredVideo(f"v{video}", np.array(scored), scored[-1] + 1, fps) for video in range(videos)]
    return score_tracks(results, footage, 0.5, criterion)


def flight(track, frames, y=50, confidence=1):
    return [(frame, track, 2 * frame, y, confidence) for frame in frames]


def crowded(rng, images):
    """Drones that jostle, and a tracker that misses, invents and swaps. Some frames lack labels or detections."""
    places, numbers, labels, found = rng.uniform(0, 40, (6, 2)), np.arange(6), [], []
    for image in range(images):
        places += rng.normal(0, 1.5, places.shape)
        if rng.random() < 0.15:
            numbers = rng.permutation(9)[:6]
        seen = [(image, n, *(place + rng.normal(0, 2, 2))) for n, place in zip(numbers, places, strict=True)]
        seen.append((image, 10 + rng.integers(3), *rng.uniform(0, 40, 2)))
        labels += [(image, n, *place) for n, place in enumerate(places) if rng.random() < 0.9 and image % 11 != 3]
        found += [row for row in seen if rng.random() < 0.8 and image % 7 != 5]
    return labels, found


def for_trackeval(labels, found, images, criterion):
    def similarity(ours, theirs):
        if criterion.iou:
            return iou(ours.astype(float)[:, None], theirs.astype(float))
        distance = np.linalg.norm(centres(ours.astype(float))[:, None] - centres(theirs.astype(float)), axis=2)
        return np.maximum(1 - distance / 12, 0)

    data = {"num_timesteps": len(images)}
    for name, table in (("gt", labels), ("tracker", found)):
        ids = [table.of(image).track_id for image in images]
        known = np.unique(np.concatenate(ids))
        data |= {f"{name}_ids": [known.searchsorted(some) for some in ids], f"num_{name}_ids": len(known)}
        data[f"num_{name}_dets"] = sum(map(len, ids))
    return data | {"similarity_scores": [similarity(labels.of(i).xyxy, found.of(i).xyxy) for i in images]}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", [IOU_50, Criterion(0.3), CENTRE])
def test_hota_idf1_and_mota_are_trackevals(seed, criterion):
    metrics = pytest.importorskip("trackeval.metrics", reason="pip install --no-deps trackeval")
    labels, found = crowded(np.random.default_rng(seed), 100)
    labels, found = [row for row in labels if row[0] < 75], [row for row in found if not 25 <= row[0] < 50]
    ours = scores(labels, found, range(25), videos=4, criterion=criterion)

    videos = [for_trackeval(boxes(labels), boxes(found), range(at, at + 25), criterion) for at in range(0, 100, 25)]
    theirs, config = {}, {"THRESHOLD": criterion.iou or 0.5, "PRINT_CONFIG": False}
    for metric in (metrics.HOTA(), metrics.Identity(config), metrics.CLEAR(config)):
        theirs |= metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, videos))))
    expected = theirs["HOTA"].mean(), theirs["IDF1"], theirs["MOTA"], theirs["IDSW"]
    assert (ours.hota, ours.idf1, ours.mota, ours.tracks.switches) == pytest.approx(expected, abs=1e-6)
    assert ours.tracks.switches > 5


def test_a_false_track_counts_once_however_long_it_lasts():
    strays = flight(2, range(40), y=200) + flight(3, [7], y=300) + flight(4, range(60), y=400, confidence=0.4)
    astray = flight(5, [58]) + flight(5, [56, 57], y=100)
    result = scores(flight(1, range(60)), flight(1, range(15, 55)) + strays + astray)
    assert (result.tracks.false, result.tracks.reported) == (3, 4)
    assert (result.false_alarms_per_minute, result.seconds_to_detect) == pytest.approx((90, 0.5))


def test_each_detection_without_a_number_is_a_track():
    assert scores([], flight(-1, range(3)) + flight(-1, [0], y=99)).tracks.false == 4


def test_a_track_in_an_excused_region_counts_for_nothing():
    drone, elsewhere = flight(1, range(60)), flight(2, range(60), y=200)
    result = scores(drone, drone + elsewhere, excused=elsewhere)
    assert (result.hota, result.idf1, result.mota, result.false_alarms_per_minute) == (1, 1, 1, 0)


def test_drones_that_are_never_found_count_as_the_latest():
    labels = [row for n in range(3) for row in flight(n, range(6, 60), y=50 * n)]
    first, second = flight(7, range(9, 60), y=0), flight(8, range(36, 60), y=50)
    assert scores(labels, first + second).seconds_to_detect == pytest.approx(1)
    result = scores(labels, first)
    assert result.seconds_to_detect is None and (result.tracks.drones_found, result.tracks.drones) == (1, 3)
    nothing = scores(labels, [])
    assert (nothing.hota, nothing.idf1, nothing.mota, nothing.false_alarms_per_minute) == (0, 0, 0, 0)


@pytest.mark.parametrize(
    ("scored", "seconds"), [(range(60), 2), (range(0, 61, 5), 61 / 30), ([*range(15), *range(900, 915)], 1)]
)
def test_minutes_are_those_that_the_scored_frames_stand_for(scored, seconds):
    result = scores([], flight(1, [0]), scored)
    assert result.false_alarms_per_minute == pytest.approx(60 / seconds) and result.idf1 is None
    assert bool(result.tracks.notes) == (scored[1] > 1)


def test_labels_without_identities_are_one_drone_only_if_there_is_one_at_a_time():
    found = flight(1, range(30)) + flight(2, range(30, 60))
    alone = scores(flight(-1, range(60)), found)
    assert (alone.idf1, alone.tracks.switches) == (0.5, 1) and "counts as one drone" in alone.tracks.notes[0]
    for other, another in ((-1, -1), (3, -1), (3, 3)):
        unclear = scores(flight(other, range(60)) + flight(another, [4], y=90), found)
        assert {unclear.hota, unclear.idf1, unclear.mota, unclear.seconds_to_detect} == {None}, (other, another)
        assert unclear.false_alarms_per_minute == 0, (other, another)
        assert "drones of v0 apart" in unclear.tracks.notes[0], (other, another)


def test_a_track_with_two_boxes_in_a_frame_has_no_identity_scores():
    result = scores(flight(1, range(60)), flight(1, range(60)) + flight(1, [3], y=99))
    assert result.idf1 is None and "two boxes in one frame" in result.tracks.notes[0]


def test_identities_go_from_the_label_file_to_the_report_and_a_folder_needs_a_frame_rate(own_run):
    write_pictures(Path("data/clip"), panning(12, seed=1))
    Path("data/clip.txt").write_text("".join(f"{i + 1},{7 + i // 8},{box_at(i)[0]},30,10,10\n" for i in range(12)))
    labels = {"format": "mot", "path": "{video}.txt", "first_pixel": 0}
    build(write_descriptor(Path("data"), videos="clip", labels=labels, splits={"test": ["clip"]}), "cache")
    output = run("eval", own_run, "--cache", "cache", "--link", "--match", "centre", "--json", "result.json")
    stored = json.loads(Path("result.json").read_text())
    assert stored["idf1"] == pytest.approx(8 / 12) and stored["tracks"]["drones"] == 2 and "IDF1 0.667" in output
    assert stored["false_alarms_per_minute"] is stored["seconds_to_detect"] is None and "--fps" in output

    timed = evaluate(own_run, cache="cache", link=True, match="centre", fps=24)
    assert timed.tracks.minutes == pytest.approx(0.5 / 60) and timed.seconds_to_detect == 0
    assert Result.read(timed.folder / "result.json") == timed
    with pytest.raises(InputError, match="needs --link"):
        evaluate(own_run, cache="cache", fps=24)


def test_a_cache_of_version_1_says_how_to_get_identities():
    cache = shutil.copytree(ROOT / "tests/fixtures/v1-zarr", "cache")
    Path("tracks.json").write_text(
        '[{"image_id": "ramp/0", "category_id": 1, "bbox": [1, 1, 9, 9], "score": 1, "track_id": 1}]'
    )
    printed = run("eval", "tracks.json", "--cache", cache, "--split", "train")
    assert "run `yolomg motionmaps` on the dataset again" in printed
