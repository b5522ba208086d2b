import csv
from pathlib import Path

import numpy as np
import torch
from factories import real, run, train

import yolomg
from yolomg.core.locations import PRETRAINED


def test_the_weights_are_small_finished_and_name_no_path():
    content = torch.load(PRETRAINED, weights_only=True)
    assert PRETRAINED.stat().st_size < 5e6 and content["progress"] == 1 and "cache" not in content
    assert [record["path"] for record in content["caches"]] == ["halmstad", "backgrounds", "refilmed"]


def test_with_no_options_it_finds_the_real_drone_over_a_city():
    run("predict", real("ard100-sample/frames/phantom05"))
    rows = list(csv.DictReader(Path("runs/predict-1/detections.csv").read_text().splitlines()))
    labels = np.loadtxt(real("ard100-sample/labels/phantom05.txt"), usecols=(2, 3, 4, 5))
    found = np.array([[float(row[key]) for key in ("frame", "x1", "y1", "x2", "y2")] for row in rows])
    truth = labels[found[:, 0].astype(int)]
    hits = np.hypot(*((found[:, 1:3] + found[:, 3:]) / 2 - truth[:, :2] - truth[:, 2:] / 2).T) < 8
    assert hits.sum() >= 6 and (~hits).sum() <= 2


def test_a_run_can_start_from_it(zarr_cache):
    assert "Loaded 100% of the parameters" in train(zarr_cache, "--out", "run", init="pretrained", epochs=0.1)
    assert yolomg.Run("run").config.network == "lite"
