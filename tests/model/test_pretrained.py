import csv
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from factories import real, run, train

import yolomg
from yolomg.core.boxes import iou
from yolomg.core.locations import PRETRAINED
from yolomg.demo.footage import write_video
from yolomg.video.source import play


def test_the_weights_are_small_finished_and_name_no_path():
    content = torch.load(PRETRAINED, weights_only=True)
    assert PRETRAINED.stat().st_size < 5e6 and content["progress"] == 1 and "cache" not in content
    assert [record["path"] for record in content["caches"]] == ["halmstad", "backgrounds", "refilmed"]


def test_with_no_options_it_finds_a_real_drone_and_nothing_else():
    frames = list(islice(play(real("henan/videos/henan1.mp4")), 8))
    write_video(Path("flight.mp4"), frames)
    run("predict", "flight.mp4")
    rows = list(csv.DictReader(Path("runs/predict-1/detections.csv").read_text().splitlines()))
    labels = np.loadtxt(real("henan/labels/henan1.txt"), usecols=(2, 3, 4, 5), max_rows=8)
    found = np.array([[float(row[key]) for key in ("frame", "x1", "y1", "x2", "y2")] for row in rows])
    x, y, width, height = labels[found[:, 0].astype(int)].T
    assert len(found) >= 3 and (iou(found[:, 1:], np.column_stack([x, y, x + width, y + height])) > 0.5).all()


def test_a_run_can_start_from_it(zarr_cache):
    assert "Loaded 100% of the parameters" in train(zarr_cache, "--out", "run", init="pretrained", epochs=0.1)
    assert yolomg.Run("run").config.network == "lite"
