import json
import subprocess
import sys
from pathlib import Path

import pytest
from factories import box_at, build, run, texture, write_descriptor, write_pictures
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SCORES = ("ap50", "ap50_95", "precision", "recall", "frames", "stride", "split", "protocol", "motion")


def result_of(*arguments):
    run("eval", *arguments, "--json", "result.json")
    return json.loads(Path("result.json").read_text())


def test_saved_predictions_score_the_same_again_under_either_protocol_and_in_pycocotools(own_run):
    direct = {p: result_of(own_run, "--split", "val", "--stride", 2, "--protocol", p) for p in ("strict", "paper")}
    folder = own_run / "eval/best-toy-val-stride2"
    assert {path.name for path in folder.iterdir()} == {
        *("result.json", "predictions.json", "labels.json", "pr_curve.png", "predictions.jpg", "worst.jpg")
    }
    for protocol, result in direct.items():
        again = result_of(folder / "predictions.json", "--protocol", protocol)
        assert [again[key] for key in SCORES] == [result[key] for key in SCORES] and result["ap50"] > 0.5
    assert (direct["paper"]["label_source"], direct["paper"]["motion"]["settings"]["step"]) == ("drone-vs-bird", 2)
    truth = COCO(folder / "labels.json")
    stock = COCOeval(truth, truth.loadRes(json.loads((folder / "predictions.json").read_text())["annotations"]), "bbox")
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
        (7, "not COCO predictions"),
    ],
)
def test_bad_predictions_name_the_file_and_the_cause(zarr_cache, content, cause):
    Path("bad.json").write_text(json.dumps(content))
    output = run("eval", "bad.json", "--cache", zarr_cache, ok=False)
    assert "bad.json" in output and cause in output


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
    assert "need every frame" in run(
        "eval", own_run, "--cache", "other", "--motion", "default-step1", "--link", ok=False
    )


def test_a_report_never_replaces_someone_elses_file(trained):
    Path("labels.json").write_text("{}")
    assert "not from an earlier report" in run("eval", trained, "--out", ".", ok=False)
    assert Path("labels.json").read_text() == "{}"
