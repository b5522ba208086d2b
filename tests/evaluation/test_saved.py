"""Other detectors' results on an export, and our own earlier files, are scored unedited."""

import json
import shutil
from pathlib import Path

import pytest
from factories import ROOT, box_at, build, run, texture, write_descriptor, write_pictures
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolomg import InputError
from yolomg.evaluation.api import evaluate
from yolomg.evaluation.reports.report import ReportWriter
from yolomg.formats.coco import read_coco
from yolomg.formats.image_names import image_id, image_stem

VIDEOS = {"12": 12, "b_000001": 12, "c": 2, "empty": 2}
TEST = [(video, frame) for video in ("12", "b_000001") for frame in range(12)]


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(ReportWriter, "save_pictures", lambda *_: None)


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    """Every target is a drone, which is the only class in one cache and the second of three in the other."""
    folder = tmp_path_factory.mktemp("saved")
    for seed, (video, frames) in enumerate(VIDEOS.items()):
        write_pictures(folder / "data" / video, [texture(160, 64, seed)] * frames)
        rows = (f"{frame} 1 {box_at(frame)[0]} 30 10 10 drone\n" for frame in range(frames))
        (folder / "data" / f"{video}.txt").write_text("0 0\n1 0\n" if video == "empty" else "".join(rows))
    groups = {"splits": {"test": ["12", "b_000001"], "val": ["c", "empty"]}, "subsets": {"night": ["12"]}}
    for name, classes in {"one": ["drone"], "three": ["bird", "drone", "kite"]}.items():
        build(write_descriptor(folder / "data", videos="*", classes=classes, **groups), folder / name)
    return folder


def results(frames=TEST, name=image_id, category=1, more=(), **keys):
    entries = [
        {"image_id": name(video, frame), "category_id": category, "bbox": [box_at(frame)[0], 30, 10, 10], "score": 0.9}
        for video, frame in frames
    ]
    entries += [entries[0] | {"category_id": other, "score": 0.01} for other in more]
    Path("p.json").write_text(json.dumps([entry | keys for entry in entries]))
    return "p.json"


def text_files(frames=TEST, class_id=0, end=" 0.9"):
    shutil.rmtree("val", ignore_errors=True)
    Path("val/labels").mkdir(parents=True)
    for video, frame in frames:
        row = f"{class_id} {(box_at(frame)[0] + 5) / 160:g} {35 / 64:g} {10 / 160:g} {10 / 64:g}{end}\n"
        Path("val/labels", f"{image_stem(video, frame)}.txt").write_text(row)
    return "val"


@pytest.mark.parametrize(
    ("cache", "write"),
    [
        ("one", lambda: results(category=1.0)),
        ("one", lambda: results(name=lambda *frame: str(image_id(*frame)))),
        ("one", lambda: results(name=image_stem)),
        ("one", lambda: results(name=image_stem, category=0)),
        ("one", lambda: text_files() + "/labels"),
        ("three", lambda: results(category=2)),
        ("three", lambda: results(name=image_stem, category=2, file_name="any.jpg")),
        ("three", lambda: results(name=image_stem, category=2, more=[3])),
        ("three", lambda: results(name=image_stem, category=1, more=[0])),
        ("three", lambda: text_files(class_id=1)),
    ],
    ids=range(10),
)
def test_results_on_an_export_score_unedited(caches, cache, write):
    result = evaluate(write(), cache=caches / cache)
    assert (result.ap50_95, result.recall, result.frames, result.doubts) == (1, 1, 24, [])


@pytest.mark.parametrize(
    ("cache", "write", "cause"),
    [
        ("three", lambda: results(name=image_stem, category=2), "from 0 or from 1"),
        ("three", lambda: results(category=0), "category_id 0"),
        ("one", lambda: results(more=[0]), "category_id 0"),
        ("one", lambda: text_files(class_id=1), "category_id 1"),
        ("one", lambda: results(name=lambda _, frame: frame), "cache export"),
        ("one", lambda: results([("elsewhere", 0)]), "cache export"),
        ("one", lambda: results([("elsewhere", 0)], image_stem), "no video 'elsewhere'"),
        ("one", lambda: results([("c", 0)]), "are in val"),
        ("one", lambda: results(TEST[:12]), "no detection in b_000001"),
        ("one", lambda: results(TEST[::3]), "--stride 3"),
        ("one", lambda: text_files(TEST[::3]), "--stride 3"),
        ("one", lambda: results([("12", 4), ("b_000001", 8)]), "multiples of 4"),
        ("one", lambda: results(TEST[::12]), "only in frame 0"),
        ("one", lambda: results(category=1.5), "not a whole number"),
        ("one", lambda: results(score="0.9"), "is not a number"),
        ("one", lambda: text_files(end=""), "save_conf=True"),
        ("one", lambda: text_files(end=" 7"), "save_conf=True"),
    ],
    ids=range(17),
)
def test_results_that_could_give_a_wrong_score_are_refused(caches, cache, write, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(write(), cache=caches / cache)


def test_boxes_with_negative_sides_count_as_in_pycocotools(caches):
    entries = json.loads(Path(results()).read_text())
    for entry, sides in zip(entries, [(-10, 10), (10, -10), (-10, -10), (0, -10)], strict=False):
        entry["bbox"][2:], entry["score"] = sides, 0.95
    Path("p.json").write_text(json.dumps(entries))
    result = evaluate("p.json", cache=caches / "one")
    run("cache", "export", caches / "one", "export", "--format", "coco", "--split", "test")
    truth = COCO("export/annotations/instances_test.json")
    stock = COCOeval(truth, truth.loadRes("p.json"), "bbox")
    stock.evaluate(), stock.accumulate(), stock.summarize()
    assert result.ap50 == pytest.approx(stock.stats[1], abs=1e-4) and result.precision == pytest.approx(20 / 22)


def test_yolo_rows_with_negative_sides_count_as_those_boxes_do(caches):
    with next(Path(text_files(), "labels").iterdir()).open("a") as file:
        file.write("0 0.5 0.5 0.1 -0.2 0.9\n0 0.5 0.5 -0.1 -0.2 0.9\n")
    assert evaluate("val", cache=caches / "one").precision == pytest.approx(24 / 25)


def test_naming_the_stride_or_the_split_settles_it(caches):
    cache = caches / "one"
    for stride in (3, 6):
        assert evaluate(results(TEST[::3]), cache=cache, stride=stride).ap50 == 1, f"{stride=}"
    with pytest.raises(InputError, match="--stride 3"):
        evaluate("p.json", cache=cache, stride=1)
    assert evaluate(results(TEST[:12]), cache=cache, split="night").ap50 == 1


def test_what_stays_unsure_is_recorded_as_a_doubt(caches):
    cache = caches / "one"
    few = evaluate(results([("12", 4)]), cache=cache, split="test", stride=1)
    assert few.recall == pytest.approx(1 / 24) and "b_000001" in few.doubts[0] and "multiples of 4" in str(few)


def test_silence_in_a_video_without_targets_is_no_reason_to_refuse(caches):
    data = shutil.copytree(caches / "data", Path("data"))
    build(write_descriptor(data, videos=["c", "empty"], rest="test"), "cache")
    result = evaluate(results([("c", 0), ("c", 1)]), cache="cache")
    assert result.ap50 == 1 and "empty" in result.doubts[0]


def test_a_folder_of_results_is_pinned_by_its_names_and_contents(caches):
    pins = [evaluate(text_files(frames), cache=caches / "one").pins.file for frames in (TEST, TEST[1:], TEST)]
    assert pins[0] == pins[2] != pins[1]


def test_track_numbers_and_names_are_read():
    entry = {"image_id": "v/0", "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}
    tracks = [0, 7.0, "7", None, -1, "a", "b", "a"]
    Path("p.json").write_text(json.dumps([entry | {"track_id": track} for track in tracks] + [entry]))
    *numbered, a, b, again, absent = read_coco(Path("p.json")).found.track_id.tolist()
    assert (numbered, absent) == ([0, 7, 7, -1, -1], -1) and 7 < a == again != b


def test_our_predictions_are_a_list_for_pycocotools_and_remember_the_rest_beside_it(zarr_cache, trained):
    direct = evaluate(trained, cache=zarr_cache, split="val", stride=3, link=True, iou=0.1, out="report")
    truth = COCO("report/labels.json")
    stock = COCOeval(truth, truth.loadRes("report/predictions.json"), "bbox")
    stock.params.iouThrs = [0.1]
    stock.evaluate(), stock.accumulate()
    assert 0 < direct.ap == pytest.approx(stock.eval["precision"][0, :, 0, 0, -1].mean(), abs=1e-4)
    again = evaluate("report/predictions.json", iou=0.1)
    kept = ("ap", "split", "confidence", "weights", "link", "false_alarms_per_minute", "seconds_to_detect")
    assert [getattr(again, key) for key in kept] == [getattr(direct, key) for key in kept]
    assert "Name those" in run("eval", "report/predictions.info.json", ok=False)

    Path("report/predictions.json").write_text(Path("report/predictions.json").read_text() + "\n")
    edited = evaluate("report/predictions.json", cache=zarr_cache, split="val", stride=3, iou=0.1)
    assert (edited.ap, edited.weights) == (direct.ap, None) and "was not used" in edited.doubts[0]


@pytest.mark.parametrize("version", [1, 2])
def test_predictions_that_earlier_releases_saved_still_score(version):
    fixtures = ROOT / "tests/fixtures"
    path = shutil.copy(fixtures / f"v{version}-predictions.json", ".")
    result = evaluate(path, cache=fixtures / "v1-zarr")
    assert result.ap50 == pytest.approx(51 / 101), "the first of two targets is found, before two false alarms"
    assert (result.frames, result.split, result.stride, result.confidence) == (3, "train", 2, 0.4)
