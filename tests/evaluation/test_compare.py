"""`yolomg compare`."""

import csv
import json
import re
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
import yaml
from factories import box_at, run, write_descriptor
from PIL import Image
from scipy import stats

import yolomg
from yolomg.core.version import digest_of_files
from yolomg.evaluation.metrics.bootstrap import packed
from yolomg.evaluation.metrics.tracks import TrackCounts
from yolomg.evaluation.reports.report import ReportWriter


@pytest.fixture(autouse=True)
def blank_plots_unless_slow(request):
    if not request.node.get_closest_marker("slow"):
        request.getfixturevalue("blank_plots")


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
    assert "network lite paper" in re.sub(" +", " ", printed) and "batch" not in printed
    assert "big: 1 of these videos were trained on" in printed
    assert r"| =a\|$b^$ | 0.500 |" in re.sub(" +", " ", Path("out/compare.md").read_text())


def test_no_file_is_lost(theirs):
    Path("compare.md").write_text("My notes")
    for count in (1, 2):
        assert f"runs/compare-{count}/compare.md" in run("compare", theirs[0]), f"{count=}"
    assert Path("compare.md").read_text() == "My notes"
    assert "replaced/1" in run("compare", theirs[0], "--out", ".")
    assert Path("replaced/1/compare.md").read_text() == "My notes" != Path("compare.md").read_text()


def test_pretrained_names_the_scores_of_the_shipped_weights(theirs):
    scored_run("runs/pretrained", theirs[1], changes={"ap": 0.125})
    assert [score.result.ap for score in yolomg.compare("pretrained").rankings[0]] == [0.125]


def test_every_way_to_name_a_score_finds_it(theirs):
    path, result = theirs
    for name in (path, path.parent, result.folder, result.folder / "result.json"):
        (ranking,) = yolomg.compare(name, name).rankings
        assert [score.result.ap for score in ranking] == [result.ap], name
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
    assert names == [["a", "b, whole", "b, guided"], ["a", "b, whole"]]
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
    monkeypatch.setattr(ReportWriter, "save_pictures", lambda *_: None)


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
    assert "ran out within the budget" in printed
    for budget in ("-1", "61", "nan"):
        assert "from 0 to 60" in run("compare", "bold", "--budget", budget, ok=False), f"{budget=}"


def test_a_result_of_the_last_release_has_empty_cells(zarr_cache, no_pictures):
    new = tracked("new", zarr_cache, [0.9] * 70, [(0, 2, 0.5)])
    added = {
        "false_alarm_seconds_per_minute",
        "recall_curve",
        "by_class",
        "confusion",
        "precision_curve",
        "found_targets",
        "cache",
    }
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


def test_a_sweep_in_a_folder_counts_with_its_variants_names_and_without_its_outdated_runs(theirs):
    for name in ("runs/alone", "runs/sweep/present", "runs/sweep/outdated"):
        scored_run(name, theirs[1])
    listed = [{"run": "present", "variant": "Wide", "reports": ["best"], "beside": {}}]
    Path("runs/sweep/variants.json").write_text(json.dumps(listed))
    assert [score.name for score in yolomg.compare("runs").models] == ["alone", "sweep/Wide"]


def test_a_score_from_before_a_run_finished_gives_way_to_its_final_weights(own_run, zarr_cache, no_pictures):
    early = yolomg.evaluate(own_run, stride=6)
    early.model_copy(update={"unfinished": True, "ap": 0.001}).write(early.folder / "result.json")
    ((score,),) = yolomg.compare(own_run, cache=yolomg.open_cache(zarr_cache), stride=6).rankings
    assert score.ap == early.ap and not score.result.unfinished


def test_what_has_no_score_is_named(theirs):
    Path("unscored").mkdir()
    assert "unscored holds no scores" in run("compare", theirs[0], "unscored", ok=False)
    assert "gone: no such file" in run("compare", "gone", ok=False)
    Path("unscored/result.json").write_text("{")
    assert "not a result of `yolomg eval`" in run("compare", "unscored", ok=False)
    Path("unscored/result.json").write_text(theirs[1].model_dump_json(exclude={"pins"}))
    assert "Run `yolomg eval` again" in run("compare", "unscored", ok=False)


def test_models_stand_against_datasets_and_two_videos_give_no_interval(dataset):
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
    assert float(pairs[0]["difference"]) == pytest.approx(6 / 82, abs=0.011)
    assert {pair["low"] for pair in pairs} == {""} and "needs 5 videos with targets, and this set has 2" in printed
    latex = re.sub(" +", " ", Path("out/compare_table.tex").read_text())
    assert r"AP50 & toy, test & toy, val \\" in latex and r"=50\%\_more & \textbf{0.2" in latex
    assert "Less few" in printed and "| absent " in Path("out/compare_table.md").read_text()


def test_seeds_are_pooled_and_their_spread_widens_the_interval(theirs):
    """The videos agree on the lead, so that its interval is Welch's over the seeds."""
    resamples = np.random.default_rng(0).normal(0, 0.1, 1000)
    by_video = dict.fromkeys("abcdef", theirs[1].by_video["c"])
    aps = {0.1: [0.50, 0.53, 0.58], 0.2: [0.60, 0.61, 0.65]}
    for rate in aps:
        for seed, ap in enumerate(aps[rate]):
            changes = {"ap": ap, "ap_resamples": packed(ap + resamples), "by_video": by_video}
            scored_run(f"runs/{rate}-{seed}", theirs[1], changes=changes, rate=rate, seed=seed, workers=seed)
    scored_run("runs/again", theirs[1], changes=changes, rate=0.2, seed=0)
    comparison = yolomg.compare("runs", out="out")
    again, high, low = comparison.rankings[0]
    assert [(score.name, len(score.results)) for score in (again, high, low)] == [
        ("again", 1),
        ("0.2-0", 3),
        ("0.1-0", 3),
    ]
    assert f"0.620 ± {statistics.stdev(aps[0.2]):.3f}" in str(comparison) and "again: One seed" in str(comparison)
    welch = stats.ttest_ind(aps[0.2], aps[0.1], equal_var=False).confidence_interval()
    assert high.interval(low) == pytest.approx(welch, abs=1e-4)
    assert f"+0.083 ({welch.low:+.3f} to {welch.high:+.3f})" in Path("out/compare_table.md").read_text()


def test_what_one_found_and_another_missed_is_counted_and_shown(zarr_cache, no_pictures):
    tracked("early", zarr_cache, [0.9] * 40 + [0.1] * 30, [])
    tracked("late", zarr_cache, [0.1] * 25 + [0.9] * 45, [])
    printed = re.sub(" +", " ", run("compare", "early", "late", "--out", "out"))
    assert "Found by \\ missed by early late\nearly - 25\nlate 30 -" in printed
    assert Image.open("out/compare_missed.jpg").height > 800
    curve = yolomg.compare("early").rankings[0][0].result.precision_curve
    assert curve == [1] * 101


def test_a_look_at_the_test_split_does_not_move_later_comparisons_onto_it(trained, no_pictures):
    for name in ("a", "b"):
        shutil.copytree(trained, f"runs/{name}", ignore=shutil.ignore_patterns("eval"))
    for split in ("val", "test"):
        yolomg.evaluate("runs/a", split=split, stride=6)
    assert [one.result.split for one in yolomg.compare("runs/a", "runs/b").rankings[0]] == ["val", "val"]


def test_runs_without_scores_are_scored_alike_and_their_networks_are_measured(trained, no_pictures):
    import torch

    from yolomg.model.checkpoint import read_checkpoint

    for name in ("a", "b", "stopped"):
        shutil.copytree(trained, f"runs/{name}", ignore=shutil.ignore_patterns("eval"))
    Path("runs/stopped/state.json").write_text('{"state": "stopped"}')
    shipped, first = yolomg.compare("pretrained", "runs/a").columns[0]
    assert {(one.result.split, one.result.frames) for one in (shipped, first)} == {("val", 12)}
    shutil.rmtree("runs/pretrained")
    yolomg.evaluate("runs/a", stride=4, match="centre")
    shutil.rmtree(first.result.folder)
    comparison = yolomg.compare("runs")
    assert {(one.result.split, one.result.frames, one.result.match) for one in comparison.rankings[0]} == {
        ("test", 3, "centre")
    }
    assert len(comparison.rankings[0]) == 2 and "not scored yet: stopped" in str(comparison)
    assert {one.result.frames for one in yolomg.compare("runs/a", "runs/b", stride=6).rankings[0]} == {2}

    network, operations = read_checkpoint(trained / "weights/best.pt").network().for_inference(), []
    for layer in (module for module in network.modules() if isinstance(module, torch.nn.Conv2d)):
        layer.register_forward_hook(lambda conv, _, out: operations.append(2 * out.numel() * conv.weight[0].numel()))
    network(torch.zeros(1, 64, 96, 3, dtype=torch.uint8), torch.zeros(1, 64, 96, dtype=torch.uint8))
    assert first.cost.flops == pytest.approx(sum(operations), rel=0.01)
    assert first.cost.parameters == pytest.approx(0.36e6, rel=0.02) and first.cost.frames_per_second > 1


@pytest.mark.slow
def test_figures_are_vectors_and_comparing_again_keeps_no_copy(own_run, theirs):
    for _ in range(2):
        run("compare", own_run, theirs[0], "--out", "out")
    assert not Path("out/replaced").exists()
    for end in ("", "_precision", "_recall", "_learning"):
        assert b"/Type3" not in Path(f"out/compare{end}.pdf").read_bytes(), end  # Publishers refuse such fonts.
        assert np.array(Image.open(f"out/compare{end}.png")).std() > 10, end
    shutil.copytree(own_run, "_a$^$")
    yolomg.compare("_a$^$", out="svg", format="svg")
    assert "_a$^$" in Path("svg/compare_learning.svg").read_text()


def test_a_sweeps_own_column_never_replaces_a_measured_score(theirs):
    scored_run("sweep/a", theirs[1], changes={"ap": 0.5})
    variant = {"variant": "a", "run": "a", "reports": ["best"], "beside": {"AP50": "0.78"}}
    Path("sweep/variants.json").write_text(json.dumps([variant]))
    table = yolomg.compare("sweep").page().parts[1]
    row = dict(zip(table.header, table.rows[0], strict=True))
    assert (row["AP50"], row["AP50 (given)"]) == ("0.500", "0.78")
