import csv
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from factories import real, run, train, write_descriptor

import yolomg
from yolomg.core.boxes import iou
from yolomg.core.locations import PRETRAINED, PRETRAINED_ONNX
from yolomg.demo.footage import DESCRIPTOR, write_scene, write_video
from yolomg.demo.scene import film
from yolomg.model.checkpoint import read_checkpoint
from yolomg.video.source import play


def test_the_weights_are_small_finished_and_name_no_path():
    content = torch.load(PRETRAINED, weights_only=True)
    assert PRETRAINED.stat().st_size + PRETRAINED_ONNX.stat().st_size < 8e6
    assert content["progress"] == 1 and "cache" not in content
    assert [record["path"] for record in content["caches"]] == [
        "halmstad",
        "halmstad-ir",
        "aircraft",
        "enlarged",
        "backgrounds",
        "refilmed",
        "shrunk",
        "ground",
        "flown",
    ]


def generated():
    Path("data").mkdir()
    for seed in range(4):
        write_scene(Path("data"), f"scene{seed}", film(seed, 9, 384, 288))
    splits = {"test": [f"scene{seed}" for seed in range(4)]}
    return yolomg.build(write_descriptor(Path("data"), **DESCRIPTOR, splits=splits), stride=2, jobs=1)


def spoilt():
    """A fifth of the size of each kernel is added to it as noise."""
    checkpoint, generator = read_checkpoint(PRETRAINED), torch.Generator().manual_seed(0)
    for kernel in (tensor for tensor in checkpoint.model.values() if tensor.ndim == 4):
        kernel += kernel.std() / 5 * torch.randn(kernel.shape, generator=generator)
    checkpoint.save(Path("spoilt.pt"))
    return "spoilt.pt"


@pytest.mark.parametrize(
    ("footage", "ap", "recall", "precision"),
    [
        (generated, 0.45, 0.3, 0.5),
        (lambda: yolomg.build(real("henan"), stride=16, jobs=1), 0.9, 0.55, 0.95),
        (lambda: yolomg.build(real("anti-uav"), stride=40, jobs=1), 0.85, 0.45, 0.9),
    ],
    ids=["generated", "henan", "anti-uav"],
)
def test_it_scores_as_the_manual_says_and_spoilt_weights_do_not(footage, ap, recall, precision):
    """The bars on real footage are the manual's figures, less what chance allows on these few frames."""

    def passes(weights):
        result = yolomg.evaluate(weights, cache=cache, match="centre")
        return result.ap_centre >= ap and result.recall >= recall and result.precision >= precision

    cache = footage()
    assert passes("pretrained") and not passes(spoilt())


def test_with_no_options_it_finds_a_real_drone_and_nothing_else():
    frames = list(islice(play(real("henan/videos/henan1.mp4")), 8))
    write_video(Path("flight.mp4"), frames)
    run("predict", "flight.mp4")
    rows = list(csv.DictReader(Path("runs/predict-1/detections.csv").read_text().splitlines()))
    labels = np.loadtxt(real("henan/labels/henan1.txt"), usecols=(2, 3, 4, 5), max_rows=8)
    found = np.array([[float(row[key]) for key in ("frame", "x1", "y1", "x2", "y2")] for row in rows])
    x, y, width, height = labels[found[:, 0].astype(int)].T
    assert len(found) >= 6 and (iou(found[:, 1:], np.column_stack([x, y, x + width, y + height])) > 0.5).all()


def test_a_run_can_start_from_it(zarr_cache):
    assert "Loaded 100% of the parameters" in train(zarr_cache, "--out", "run", init="pretrained", epochs=0.1)
    assert yolomg.Run("run").config.network == "lite"


def test_with_no_options_it_reports_a_drone_over_a_city():
    labels = np.loadtxt(real("ard100-sample/labels/phantom05.txt"), usecols=(2, 3, 4, 5))
    results = yolomg.Detector.load().predict(real("ard100-sample/frames/phantom05"))
    for found, (x, y, width, height) in zip(results, labels, strict=True):
        assert iou(found.xyxy, np.array([x, y, x + width, y + height])).max() > 0.2 and len(found.xyxy) <= 2
