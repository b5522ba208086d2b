import json
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from factories import box_at, build, contents, panning, run, texture, write_descriptor, write_pictures
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from yolomg import InputError
from yolomg.evaluation.api import evaluate
from yolomg.evaluation.reports import plots, report
from yolomg.evaluation.reports.result import Result
from yolomg.formats.image_names import image_id

SCORES = ("ap50", "ap50_95", "precision", "recall", "frames", "stride", "split", "protocol", "motion")


@pytest.fixture(autouse=True)
def quick_curves(monkeypatch, request):
    """Matplotlib takes longer than the rest of a report, so it draws only where a test looks at the curve."""
    if "real_curve" not in request.fixturenames:
        monkeypatch.setattr(plots, "plot_pr_curve", lambda *arguments: arguments[-1].write_text("a curve"))
        monkeypatch.setattr(report, "save_figure", lambda _, path: path.write_bytes(b"a curve"))


@pytest.fixture
def real_curve():
    pass


def result_of(*arguments):
    run("eval", *arguments, "--json", "result.json")
    return json.loads(Path("result.json").read_text())


def test_saved_predictions_score_the_same_again_under_either_protocol_and_in_pycocotools(own_run, real_curve):
    direct = {p: result_of(own_run, "--split", "val", "--stride", 2, "--protocol", p) for p in ("strict", "paper")}
    folder = own_run / "eval/best-toy-val-stride2"
    assert {path.name for path in folder.iterdir()} == {
        *("result.json", "predictions.json", "predictions.info.json", "labels.json"),
        *("pr_curve.png", "recall_curve.png", "predictions.jpg", "worst.jpg"),
    }
    for protocol, result in direct.items():
        again = result_of(folder / "predictions.json", "--protocol", protocol)
        assert [again[key] for key in SCORES] == [result[key] for key in SCORES] and result["ap50"] > 0.5, protocol
    assert (direct["paper"]["label_source"], direct["paper"]["motion"]["settings"]["step"]) == ("drone-vs-bird", 2)
    assert direct["strict"]["validated_videos"] == again["validated_videos"] == ["b"]
    truth = COCO(folder / "labels.json")
    stock = COCOeval(truth, truth.loadRes(str(folder / "predictions.json")), "bbox")
    stock.evaluate(), stock.accumulate(), stock.summarize()
    assert direct["strict"]["ap50_95"] == pytest.approx(stock.stats[0], abs=1e-4)
    assert "does not cover 6 of the frames" in run("eval", folder / "predictions.json", "--stride", 1, ok=False)


def answer(frame=0, **changes):
    return {"image_id": f"c/{frame}", "category_id": 1, "bbox": [*box_at(frame)[:2], 10, 10], "score": 0.9} | changes


def test_another_detectors_results_are_scored_without_torch(zarr_cache):
    Path("theirs.json").write_text("\ufeff" + json.dumps([answer(frame) for frame in range(6)], indent=1))
    code = "import sys; from yolomg.cli import main; main(standalone_mode=False); assert 'torch' not in sys.modules"
    output = subprocess.check_output(
        [sys.executable, "-c", code, "eval", "theirs.json", "--cache", zarr_cache], text=True
    )
    assert f"AP50 {51 / 101:.3f}" in output and "precision 1.000, recall 0.500" in output


def test_an_empty_list_of_results_scores_zero(zarr_cache):
    Path("none.json").write_text("[]")
    assert result_of("none.json", "--cache", zarr_cache)["ap50"] == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([answer(image_id=3)], "video/frame"),
        ([answer(image_id="d/0")], "no video 'd'"),
        ([answer(12)], "has no frame 12"),
        ([answer(image_id="a/0")], "none of its detections"),
        ([answer(category_id=0)], "category_id 0"),
        ([answer(bbox=[1, 2, 3])], "not COCO predictions"),
        ([answer(score=float("nan"))], "not finite"),
        ([{"bbox": [1, 2, 3, 4]}], "no 'image_id'"),
        ({"ap50": 1}, "no 'annotations'"),
        ([answer(image_id="c/" + "9" * 5000)], "video/frame"),
        (json.dumps([answer(category_id=7)]).replace("7", "7" * 5000), "5000 digits"),
        ({"images": [], "annotations": [], "info": {"yolomg": {"stride": "all"}}}, "stride"),
        ({"images": [{"id": 1, "file_name": "c/0", "width": 640, "height": 640}], "annotations": []}, "640×640"),
        (7, "not COCO predictions"),
    ],
    ids=range(14),
)
def test_bad_predictions_name_the_file_and_the_cause(zarr_cache, content, cause):
    Path("bad.json").write_text(content if isinstance(content, str) else json.dumps(content))
    output = run("eval", "bad.json", "--cache", zarr_cache, ok=False)
    assert "bad.json" in output and cause in output and len(output) < 300


def test_speed_is_against_the_background():
    """The camera pans 3 px a frame. One label rides on the ground, and one keeps its place in the frame."""
    world = texture(240, 128)
    write_pictures(Path("v"), [world[:, 3 * i : 3 * i + 192] for i in range(8)])
    Path("v.txt").write_text("".join(f"{i} 2 {60 - 3 * i} 20 9 9 drone 120 90 9 9 drone\n" for i in range(8)))
    build(write_descriptor(Path(), videos="v", splits={"test": ["v"]}), "cache")
    Path("p.json").write_text(json.dumps([answer(image_id=f"v/{i}", bbox=[120, 90, 9, 9]) for i in range(8)]))
    speeds = result_of("p.json", "--cache", "cache")["by_speed"]
    assert speeds["hovering (under 0.5)"] == {"targets": 8, "recall": 0}
    assert speeds["medium (2 to 8)"] == {"targets": 8, "recall": 1}


def test_other_maps_need_asking_for_and_are_stamped(dataset, own_run):
    build(dataset, "other", "--set", "step=1", "--stride", 4)
    assert "--motion NAME" in run("eval", own_run, "--cache", "other", ok=False)
    assert "were not trained on" in run("eval", own_run, "--cache", "other", "--motion", "default-step1", "--json", "r")
    result = json.loads(Path("r").read_text())
    assert (result["motion"]["name"], result["trained_motion"]["name"]) == ("default-step1", "default")
    refusal = run("eval", own_run, "--cache", "other", "--motion", "default-step1", "--link", ok=False)
    assert "need every frame" in refusal


def test_whatever_is_in_a_reports_way_is_moved_aside_once(trained, zarr_cache):
    for name in ["labels.json", "predictions.json", "result.json", "pr_curve.png", "worst.jpg", "scores.json"]:
        Path(name).write_text("{}")
    mine, command = contents(Path()), ("eval", trained, "--stride", 12, "--out", ".", "--json", "scores.json")
    assert "to replaced/1" in run(*command) and Result.read(Path("scores.json")) == Result.read(Path("result.json"))
    assert contents(Path("replaced/1")) | contents(Path("replaced/2")) == mine
    before = contents(Path())
    assert "Moved" not in run(*command) and contents(Path()) == before

    evaluate("predictions.json", cache=zarr_cache, out=".")
    assert Path("predictions.json").exists() and contents(Path())["replaced/3/result.json"] == before["result.json"]
    evaluate(shutil.copy("predictions.json", "p.json"), cache=zarr_cache, stride=12, out=".")
    assert not Path("predictions.json").exists() and contents(Path())["replaced/4/labels.json"] == before["labels.json"]


def labelled_clips(rows, name="cache", classes=("drone",), seed=0, **lengths):
    """A cache of tiny videos, all for testing. `rows` gives the lines of each one's label file."""
    shutil.rmtree("data", ignore_errors=True)
    for count, (video, frames) in enumerate(lengths.items()):
        write_pictures(Path("data", video), [texture(160, 64, seed + count)] * frames)
        Path("data", f"{video}.txt").write_text("".join(f"{row}\n" for row in rows(video)))
    descriptor = write_descriptor(Path("data"), videos="*", classes=list(classes), splits={"test": list(lengths)})
    shutil.rmtree(name, ignore_errors=True)
    build(descriptor, name)


def squares(frames, shift=0, name="drone"):
    return [f"{frame} 1 {box_at(frame)[0] + shift} 30 10 10 {name}" for frame in frames]


def test_drones_called_birds_are_remarked_on():
    labelled_clips(lambda _: squares(range(4)), classes=("drone", "bird"), c=4)
    Path("p.json").write_text(json.dumps([answer(0), answer(1), answer(2, category_id=2)]))
    printed, stored = run("eval", "p.json", "--cache", "cache"), result_of("p.json", "--cache", "cache")
    assert stored["confusion"]["drone"] == {"drone": 2, "bird": 1, "missed": 1}
    assert [row["ap"] for row in stored["by_class"].values()] == [pytest.approx(51 / 101), None]
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"drone 4 1.000 0.500 0.505", "drone 2 1 1", "Most confused: 1 of 4 drone boxes called bird"} <= set(lines)


def test_one_class_needs_no_table_of_classes(zarr_cache):
    Path("p.json").write_text(json.dumps([answer()]))
    alone = evaluate("p.json", cache=zarr_cache)
    assert alone.by_class["drone"].ap == alone.ap and "Class" not in str(alone) and "Labelled" not in str(alone)


def test_a_report_of_other_labels_gets_a_folder_of_its_own():
    Path("p.json").write_text(json.dumps([answer(0), answer(1)]))
    labelled_clips(lambda _: squares(range(2)), c=2)
    first = evaluate("p.json", cache="cache")
    assert evaluate("p.json", cache="cache").folder == first.folder == Path("eval/p-toy-test-stride1")
    labelled_clips(lambda _: squares(range(2), shift=5), c=2)
    before, second = contents(first.folder), evaluate("p.json", cache="cache")
    assert (first.ap50, second.ap50, second.folder) == (1, 0, Path("eval/p-toy-test-stride1-2"))
    assert first.pins.labels != second.pins.labels and first.pins.videos == second.pins.videos
    assert contents(first.folder) == before and Result.read(first.folder / "result.json") == first


def test_loose_boxes_miss_at_an_iou_of_a_half_and_hit_by_centre_or_at_a_lower_iou():
    Path("p.json").write_text(json.dumps([answer(0), answer(1)]))
    labelled_clips(lambda _: squares(range(2), shift=5), c=2)
    by_iou = evaluate("p.json", cache="cache")
    by_centre = evaluate("p.json", cache="cache", match="Centre")
    assert (by_centre.ap50, by_centre.ap, by_centre.recall, by_iou.ap_centre) == (0, 1, 1, 1)
    assert by_iou.misses == by_iou.false_alarms == {"loose box": 2} and not by_centre.misses
    assert "AP30 1.000" in run("eval", "p.json", "--cache", "cache", "--iou", 0.3)


def test_predictions_are_not_scored_against_a_video_that_was_replaced(trained):
    labelled_clips(lambda _: squares(range(2)), c=2)
    run("predict", trained, "data/c", "--out", "found", "--save", "coco")
    files = ["found/detections.json", evaluate(trained, cache="cache", out="report").folder / "predictions.json"]
    assert "which lowers AP" in run("eval", files[0], "--cache", "cache")
    labelled_clips(lambda _: squares(range(2)), seed=1, c=2)
    assert all("from another video" in run("eval", file, "--cache", "cache", ok=False) for file in files)
    Path("cache").rename("moved")
    assert "--cache" in run("eval", files[1], ok=False)


def test_a_result_says_which_frames_and_videos_it_skipped():
    frames = {"c": range(6), "thin": [0, 1], "odd": [1]}
    labelled_clips(lambda video: squares(frames[video]), c=6, thin=6, odd=4)
    Path("p.json").write_text(json.dumps([answer()]))
    result = evaluate("p.json", cache="cache", stride=2)
    assert (result.frames, result.split_frames, result.videos, result.partial) == (4, 16, 2, True)
    assert (result.mostly_skipped, result.missing_videos) == (["thin"], ["odd"])
    assert all(part in str(result) for part in ("partial: 2 of 3", "4 frames at stride 2 (of 16)", ": thin", ": odd"))


def test_a_video_that_stands_twice_in_a_split_is_not_counted_twice():
    labelled_clips(lambda _: squares(range(2)), c=2)
    shutil.copytree("data/c", "data/again"), shutil.copy("data/c.txt", "data/again.txt")
    build(write_descriptor(Path("data"), videos="*", rest="test"), "cache")
    Path("p.json").write_text(json.dumps([answer(0), answer(1)]))
    assert "again and c in test are the same video" in run("eval", "p.json", "--cache", "cache", ok=False)
    shutil.rmtree("data/again")
    build("data", "cache")
    assert evaluate("p.json", cache="cache").targets == 2


def test_results_for_every_tenth_frame_are_refused_at_a_finer_stride(zarr_cache):
    Path("p.json").write_text(json.dumps([answer(frame, image_id=f"a/{frame}") for frame in range(0, 70, 10)]))
    for stride in (None, 1, 2):
        with pytest.raises(InputError, match="--stride 10"):
            evaluate("p.json", cache=zarr_cache, split="train", stride=stride)
    assert evaluate("p.json", cache=zarr_cache, split="train", stride=10).ap50 == 1


def test_results_may_be_as_sparse_as_the_labels():
    labelled_clips(lambda _: squares(range(0, 9, 4)) + squares([12, 16]), a=17)
    Path("p.json").write_text(json.dumps([answer(frame, image_id=f"a/{frame}") for frame in range(0, 17, 4)]))
    assert evaluate("p.json", cache="cache").ap50 == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--protocol paper --confidence 0.5", "takes no --confidence"),
        ("--match centre --iou 0.3", "--iou has no effect"),
        ("--split val --split test", "--split takes one value"),
        ("--cache a --cache=b", "--cache takes one value"),
        ("--cache a --dataset b", "Give one of them"),
        ("--iou 0", "iou"),
        *((f"--{option}", "is for weights") for option in ("link", "mode whole", "scale 2", "device cpu", "code a:b")),
    ],
)
def test_an_option_that_could_take_no_effect_is_refused(arguments, cause):
    assert cause in run("eval", "p.json", *arguments.split(), ok=False)


@pytest.mark.parametrize("version", [1, 2])
def test_an_unfinished_run_is_scored_only_by_naming_its_file(own_run, version):
    best, last = (own_run / "weights" / name for name in ("best.pt", "last.pt"))
    stopped = torch.load(best, weights_only=True) | {"format_version": version, "progress": 0.17}
    if version == 1:
        del stopped["progress"], stopped["validated_on"]
    torch.save(stopped, best), torch.save(stopped | {"resume": {}}, last)
    assert f"train --resume --out {own_run}" in run("eval", own_run, ok=False)
    result = evaluate(best, split="val", stride=12)
    assert result.unfinished and "had not finished" in str(result) and result.validated_videos == ["b"]
    best.unlink()
    assert str(last) in run("eval", own_run, ok=False)


def test_pretrained_is_scored_on_any_single_class_and_never_written_beside(trained, monkeypatch):
    Path("package").mkdir()
    pretrained = Path(shutil.copy(trained / "weights/best.pt", "package/pretrained.pt"))
    monkeypatch.setattr("yolomg.core.locations.PRETRAINED", pretrained)
    labelled_clips(lambda _: squares(range(2), name="uav"), "cache/only", ["uav"], c=2)
    before = contents(pretrained.parent)
    result = evaluate("pretrained")
    assert (result.weights, result.targets, result.folder.parents[1]) == ("pretrained", 2, Path("runs/pretrained"))
    assert contents(pretrained.parent) == before
    assert "has the classes ['uav']" in run("eval", trained, "--cache", "cache/only", ok=False)


def test_the_api_works_on_a_thread_and_leaves_the_process_as_it_was(own_run):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return generators, cv2.getNumThreads(), torch.get_num_threads(), signal.getsignal(signal.SIGTERM), sys.stdout

    class Run:
        def __fspath__(self):
            return str(own_run)

    before = state()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(evaluate, Run(), stride=6).result()
    assert state() == before and result.by_video["c"].frames == 2 and result.motion.name == "default"
    stored = json.loads((result.folder / "result.json").read_text())
    assert stored.keys() == Result.model_fields.keys() - {"folder"} and stored["ap_centre"] == result.ap_centre


def test_excused_regions_of_a_cache_are_scored_as_pycocotools_scores_the_saved_labels(trained):
    """The white square is a target in the first frames, and is then marked as one to ignore."""
    write_pictures(Path("v"), panning(5))
    rows = [f"{i + 1},1,{box_at(i)[0]},30,10,10,1,1,1" for i in range(2)]
    Path("v.txt").write_text("\n".join(rows + [f"{i + 1},2,90,10,50,50,0,1,1" for i in range(2, 5)]))
    labels = {"format": "mot", "path": "{video}.txt", "first_pixel": 0}
    build(write_descriptor(Path(), videos="v", labels=labels, splits={"test": ["v"]}), "cache")
    result = evaluate(trained, cache="cache", out="report", confidence=0.3)
    found = json.loads(Path("report/predictions.json").read_text())
    assert {entry["image_id"] for entry in found if entry["score"] > 0.3} >= {image_id("v", 2), image_id("v", 3)}
    assert result.targets == 2 and result.empty_frames.false_alarms == 0
    truth = COCO("report/labels.json")
    stock = COCOeval(truth, truth.loadRes(found), "bbox")
    stock.evaluate(), stock.accumulate(), stock.summarize()
    assert (result.ap50_95, result.ap50) == pytest.approx(tuple(stock.stats[:2]), abs=1e-4)


def test_a_swarm_is_scored_whole_in_little_memory_and_shown():
    places = [(12 * x + 2, 12 * y + 2) for x in range(25) for y in range(20)]
    write_pictures(Path("v"), [texture(320, 256)] * 8)
    boxes = [" ".join(f"{x + frame} {y} 6 6 drone" for x, y in places) for frame in range(8)]
    Path("v.txt").write_text("".join(f"{frame} 500 {row}\n" for frame, row in enumerate(boxes)))
    build(write_descriptor(Path(), videos="v", splits={"test": ["v"]}), "cache")
    found = [answer(image_id=f"v/{i}", bbox=[x + i, y, 6, 6]) for i in range(8) for x, y in places[:400]]
    Path("p.json").write_text(json.dumps(found))
    tracemalloc.start()
    result = evaluate("p.json", cache="cache")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.ap50 == pytest.approx(81 / 101) and result.by_speed["slow (0.5 to 2)"].targets == 4000
    assert peak < 50e6, "the two million pairs of all labels would take several times this"
    sheet = cv2.imread(str(result.folder / "predictions.jpg"))[..., ::-1].astype(int)
    yellow = np.abs(sheet - plots.MISS).max(2) < 70
    assert yellow[:, 460:590].mean() > 0.05 and yellow[:, 20:400].mean() < 0.01
