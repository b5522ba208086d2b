"""`yolomg compare`."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml
from factories import box_at, run, write_descriptor
from PIL import Image

import yolomg
from yolomg.core.version import digest_of_files
from yolomg.evaluation.metrics.tracks import TrackCounts
from yolomg.evaluation.reports.report import Report


@pytest.fixture(scope="module")
def theirs(zarr_cache, tmp_path_factory):
    """Another detector's results, scored. It finds the square in 9 of the 12 frames."""
    path = tmp_path_factory.mktemp("theirs") / "predictions.json"
    hits = [{"image_id": f"c/{i}", "category_id": 1, "bbox": [box_at(i)[0], 30, 10, 10], "score": 1} for i in range(9)]
    path.write_text(json.dumps(hits))
    return path, yolomg.evaluate(path, cache=zarr_cache, split="test", stride=1)


def scored_run(name, result, report="best", pins=(), changes=(), **config):
    """A run's folder with one more report in it."""
    (weights := Path(name, "weights/best.pt")).parent.mkdir(parents=True, exist_ok=True)
    weights.write_text(name)
    Path(name, "config.yaml").write_text(yaml.safe_dump({"dataset": "toy", "config": {"batch": 8} | config}))
    Path(name, "results.csv").write_text("step,seconds\n1,30\n2,90\n")
    pins = result.pins.model_copy(update={"file": digest_of_files([weights])} | dict(pins))
    update = {"weights": f"/since/moved/{weights}", "mode": "whole", "link": False, "pins": pins} | dict(changes)
    result.model_copy(update=update).write(Path(name, "eval", report, "result.json"))
    return name


def test_runs_and_another_detector_are_ranked_with_the_settings_that_differ(theirs):
    path, result = theirs
    shutil.copytree(path.parent, "rival")
    scored_run("=a|$b^$", result, changes={"ap": 0.5}, network="lite")
    scored_run("big", result, changes={"ap": 0.9, "trained_videos": ["c"]}, network="paper")
    printed = run("compare", "=a|$b^$", "rival", "big", "--out", "out")
    rows = list(csv.DictReader(Path("out/compare.csv").read_text().splitlines()))
    assert [(row["run"], row["network"], row["training_minutes"]) for row in rows] == [
        ("big", "paper", "1.5"),
        ("rival", "", ""),
        ("'=a|$b^$", "lite", "1.5"),
    ]
    assert float(rows[1]["ap"]) == pytest.approx(0.75, abs=0.01)
    assert "network  paper  lite" in printed and "batch" not in printed
    assert "big: 1 of these videos were trained on" in printed
    assert r"| =a\|$b^$ | 0.500 |" in Path("out/compare.md").read_text()
    assert Image.open("out/compare.png").width > 600


def test_by_default_no_file_is_replaced(theirs):
    Path("compare.md").write_text("My notes")
    for count in (1, 2):
        assert f"runs/compare-{count}/compare.png" in run("compare", theirs[0])
    assert Path("compare.md").read_text() == "My notes" and len(list(Path("runs").glob("*/compare.md"))) == 2


def test_pretrained_names_the_scores_of_the_shipped_weights(theirs):
    scored_run("runs/pretrained", theirs[1], changes={"ap": 0.125})
    assert [score.result.ap for score in yolomg.compare("pretrained").rankings[0]] == [0.125]


def test_every_way_to_name_a_score_finds_it(theirs):
    path, result = theirs
    for name in (path, path.parent, result.folder, result.folder / "result.json"):
        (ranking,) = yolomg.compare(name, name).rankings
        assert [score.result.ap for score in ranking] == [result.ap]
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("pins", "changes", "cause"),
    [
        ({"labels": "other"}, {}, "different labels of the same videos"),
        ({"labels": "other", "videos": "other"}, {"split": "val"}, "different videos (toy, test and toy, val)"),
        ({}, {"stride": 2}, "stride 1 and stride 2"),
        ({}, {"protocol": "paper"}, "strict and paper"),
        ({}, {"iou": None, "match": "centre"}, "by an IoU of 0.5 and by centre"),
        ({}, {"iou": 0.25}, "by an IoU of 0.5 and by an IoU of 0.25"),
    ],
)
def test_unlike_scores_are_never_ranked(theirs, pins, changes, cause):
    runs = scored_run("a", theirs[1]), scored_run("b", theirs[1], pins=pins, changes=changes)
    assert cause in run("compare", *runs, ok=False)
    assert not Path("runs").exists()


def test_runs_are_ranked_in_each_way_that_all_were_scored(theirs):
    result = theirs[1]
    for name, strides in (("a", (1, 2, 3)), ("b", (2, 3))):
        for stride in strides:
            scored_run(name, result, f"stride{stride}", changes={"stride": stride})
    scored_run("b", result, "guided", changes={"stride": 2, "mode": "guided", "ap": 0.1})
    comparison = yolomg.compare("a", "b")
    names = [[score.name for score in ranking] for ranking in comparison.rankings]
    assert names == [["a", "b: stride2", "b: guided"], ["a", "b"]]
    assert comparison.left_out == [str(Path("a/eval/stride1"))] and "eval.mode" in str(comparison)


def test_scores_of_tracks_are_shown_only_against_the_same_identities(theirs):
    for name, identities in (("a", "x"), ("b", "x"), ("c", "y")):
        tracks = TrackCounts(reported=1, false=0, minutes=1, identities=identities)
        scored_run(name, theirs[1], changes={"hota": 0.123, "tracks": tracks})
    assert "0.123" in str(yolomg.compare("a", "b"))
    printed = run("compare", "a", "c")
    assert "different identities" in printed and "0.123" not in printed + Path("runs/compare-1/compare.csv").read_text()


def tracked(name, cache, hits, false_boxes):
    """Scores a track on the square in video a, of 70 frames, with these confidences, and (frame, track, confidence)."""
    rows = [(frame, 1, confidence, box_at(frame)[0], 30) for frame, confidence in enumerate(hits)]
    found = [
        {"image_id": f"a/{frame}", "category_id": 1, "bbox": [x, y, 10, 10], "score": score, "track_id": track}
        for frame, track, score, x, y in rows + [(*box, 0, 0) for box in false_boxes]
    ]
    Path(f"{name}.json").write_text(json.dumps(found))
    return yolomg.evaluate(f"{name}.json", cache=cache, split="train", fps=7, out=name)


def rows_of(printed):
    """Of the table at equal false alarms."""
    return [" ".join(line.split()) for line in printed.split("False tracks a minute\n")[1].split("\n\n")[0].split("\n")]


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(Report, "save_pictures", lambda *_: None)


def test_an_endless_false_track_ranks_below_a_few_blips(zarr_cache, no_pictures):
    """Both are fainter than the drone, so AP and recall cannot tell them apart."""
    endless = tracked("endless", zarr_cache, [0.9] * 70, [(frame, 2, 0.5) for frame in range(70)])
    tracked("blips", zarr_cache, [0.9] * 70, [(frame, 2 + frame, 0.5) for frame in range(7)])
    comparison = yolomg.compare("endless", "blips", budgets=[1])
    assert [score.name for score in comparison.rankings[0]] == ["blips", "endless"]
    assert rows_of(str(comparison)) == ["blips 1.000 6.00 42.00", "endless 1.000 60.00 6.00"]
    assert "Under a false alarm for 60.00 seconds a minute" in str(endless)


def test_recall_is_compared_at_equal_false_alarms_whatever_the_thresholds(zarr_cache, no_pictures):
    """Seven false boxes are 6 box-seconds a minute. All of the shy one's boxes are below its threshold."""
    tracked("bold", zarr_cache, [0.9] * 7 + [0.5] * 63, [(frame, 2, 0.7) for frame in range(14)])
    tracked("_shy$^$", zarr_cache, [0.2] * 35 + [0.1] * 21, [(frame, 2, 0.15) for frame in range(7)])
    printed = run("compare", "bold", "_shy$^$", "--budget", 12, "--budget", 0, "--budget", 6, "--out", "out")
    assert rows_of(printed) == ["_shy$^$ 0.500 0.800 ≥0.800 0.00 0.00", "bold 0.100 0.100 1.000 12.00 6.00"]
    rows = csv.DictReader(Path("out/compare.csv").read_text().splitlines())
    assert [(row["recall_at_12"], row["recall_at_12_is_lower_bound"]) for row in rows] == [("1.0", "0"), ("0.8", "1")]
    assert "ran out within the budget" in printed and Image.open("out/compare_recall.png").width > 600
    for budget in ("-1", "61", "nan"):
        assert "from 0 to 60" in run("compare", "bold", "--budget", budget, ok=False)


def test_a_result_of_the_last_release_has_empty_cells(zarr_cache, no_pictures):
    new = tracked("new", zarr_cache, [0.9] * 70, [(0, 2, 0.5)])
    added = {"false_alarm_seconds_per_minute", "recall_curve", "by_class", "confusion"}
    Path("old.json").write_text(new.model_dump_json(exclude=added))
    assert rows_of(run("compare", "old.json", "new"))[1] == "old.json - - - - 6.00"
    assert "Run `yolomg eval` again" in run("compare", "old.json")


def test_several_classes_each_have_their_ap(theirs):
    drone = theirs[1].by_class["drone"]
    scored_run("a", theirs[1], changes={"by_class": {"drone": drone, "bird": drone.model_copy(update={"ap": 0.321})}})
    comparison = yolomg.compare("a", theirs[0])
    assert "AP50 of bird" in str(comparison) and "0.321" in str(comparison)
    assert "AP50 of" not in str(yolomg.compare(theirs[0]))


def test_a_report_of_other_weights_does_not_take_on_the_runs_settings(theirs):
    scored_run("a", theirs[1], pins={"file": "other"}, network="lite")
    assert "network" not in yolomg.compare("a").rankings[0][0].settings


def test_what_has_no_score_is_named(theirs):
    Path("unscored").mkdir()
    assert "unscored holds no scores" in run("compare", theirs[0], "unscored", ok=False)
    assert "gone: no such file" in run("compare", "gone", ok=False)
    Path("unscored/result.json").write_text("{")
    assert "not a result of `yolomg eval`" in run("compare", "unscored", ok=False)
    Path("unscored/result.json").write_text(theirs[1].model_dump_json(exclude={"pins"}))
    assert "Run `yolomg eval` again" in run("compare", "unscored", ok=False)


def test_models_stand_against_datasets_with_paired_intervals(dataset):
    """One detector finds the first 6 frames of each video, and another the first 9."""
    cache = yolomg.build(
        write_descriptor(Path(), videos="*.mp4", splits={"val": ["c"], "test": ["a", "b"]}), data=dataset.parent, jobs=1
    )
    for name, count, splits in (
        ("few", 6, ("test", "val")),
        ("=50%_more", 9, ("test", "val")),
        ("absent", 9, ("test",)),
    ):
        for split in splits:
            boxes = [(video, i) for video in cache.splits[split] for i in range(count)]
            hits = [
                {"image_id": f"{v}/{i}", "category_id": 1, "bbox": [box_at(i)[0], 30, 10, 10], "score": 1}
                for v, i in boxes
            ]
            Path("hits.json").write_text(json.dumps(hits))
            yolomg.evaluate("hits.json", cache=cache, split=split, stride=1, out=Path(name, "eval", split))
    printed = run("compare", "few", "=50%_more", "absent", "--out", "out")
    header, *rows = csv.reader(Path("out/compare_table.csv").read_text().splitlines())
    assert header == ["model", "toy, AP50, test", "toy, AP50, val"] and [row[0] for row in rows] == [
        "few",
        "'=50%_more",
        "absent",
    ]
    assert [float(value) for value in rows[1][1:]] == pytest.approx([18 / 82, 9 / 12], abs=0.01) and not rows[2][2]
    pairs = list(csv.DictReader(Path("out/compare_differences.csv").read_text().splitlines()))
    # A resample is video a twice, of 70 frames, or b twice, of 12, or both.
    assert [float(pairs[0][key]) for key in ("low", "difference", "high")] == pytest.approx(
        [3 / 70, 6 / 82, 3 / 12], abs=0.011
    )
    assert (pairs[2]["low"], pairs[2]["high"], pairs[3]["low"]) == ("0.0", "0.0", "")
    assert r"AP50 & toy, test & toy, val \\" in Path("out/compare_table.tex").read_text()
    assert "Less few" in printed and "| absent |" in Path("out/compare_table.md").read_text()
    assert r"=50\%\_more & \textbf{0.2" in Path("out/compare_table.tex").read_text()
