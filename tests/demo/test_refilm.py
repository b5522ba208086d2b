from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from factories import run

import yolomg
from yolomg.demo.footage import write_video


@pytest.mark.parametrize(("folder", "out", "name"), [("here", ".", "here"), (".hidden", "../.hidden", "hidden")])
def test_the_dataset_is_named_after_its_folder(zarr_cache, tmp_path, monkeypatch, folder, out, name):
    (tmp_path / folder).mkdir()
    monkeypatch.chdir(folder)
    run("refilm", zarr_cache, "--out", out, "--videos", 1, "--zoom", 1)
    assert yaml.safe_load((tmp_path / folder / "dataset.yaml").read_text())["name"] == name


def test_planted_drones_are_where_their_labels_say_while_the_camera_pans():
    """The ground is red alone, so any green or blue in a frame was planted."""
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (288, 480), np.uint8), (0, 0), 2)
    ground = np.dstack([cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX), 0 * texture, 0 * texture])
    Path("empty").mkdir()
    write_video(Path("empty/pan.mp4"), [ground[:, 6 * n : 6 * n + 384].copy() for n in range(12)])
    Path("empty/dataset.yaml").write_text("{videos: pan.mp4, no_targets: true, splits: {val: []}}")
    run("refilm", yolomg.build("empty", jobs=1).path, "--out", "flown", "--videos", 3, "--plant")

    shown, shifted = [], []
    for clip in yolomg.build("flown", jobs=1).values():
        for number in 0, len(clip) - 1:
            is_planted = clip.frame(number)[..., 1:].max(2) > 25
            for x1, y1, x2, y2 in clip.boxes(number).round().astype(int):
                shown.append(is_planted[y1:y2, x1:x2].mean())
                shifted.append(np.roll(is_planted, 24, 1)[y1:y2, x1:x2].mean())
    assert len(shown) > 20
    assert np.median(shown) > 0.3 > 3 * np.median(shifted)
