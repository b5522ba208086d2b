import json
import os
import re

import numpy as np
import psutil
import pytest
import zarr
from factories import ROOT, box_at, build, panning, run, write_pictures
from PIL import Image

import yolomg
from yolomg.motion.scale import enlarge


@pytest.mark.parametrize("reduce", [1, 2, 4])
def test_any_region_equals_that_part_of_the_whole(tmp_path, store, reduce):
    frames, rng = panning(3, 301, 263), np.random.default_rng(reduce)
    settings = ["--set", f"reduce={reduce}", "--set", "step=1"]
    build(write_pictures(tmp_path / "clip", frames), "cache", "--format", store, "--lossless", *settings)
    clip = yolomg.open_cache("cache")["clip"]
    motion = clip.motion(1)
    assert motion.shape == (263, 301) and motion.any()
    for _ in range(60):
        (x1, x2), (y1, y2) = (sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in (301, 263))
        assert np.array_equal(clip.frame(1, (x1, y1, x2, y2)), frames[1][y1:y2, x1:x2]), (x1, y1, x2, y2)
        assert np.array_equal(clip.motion(1, (x1, y1, x2, y2)), motion[y1:y2, x1:x2]), (x1, y1, x2, y2)


def test_a_clip_gives_the_frames_maps_and_boxes_of_its_video(clean):
    cache = yolomg.open_cache(clean)
    clip = cache["a"]
    assert list(cache) == ["a", "b", "c"] and len(clip) == 70 and "z" not in cache
    assert clip.frame(69).dtype == clip.motion(69).dtype == np.uint8 and clip.boxes(69).dtype == np.float32
    assert np.abs(clip.frame(69).astype(int) - panning(70)[69]).mean() < 6
    assert clip.boxes(69).tolist() == [box_at(69)]


def test_a_frame_outside_the_video_is_an_index_error(clean):
    clip = yolomg.open_cache(clean)["a"]
    for outside in (-1, 70):
        with pytest.raises(IndexError):
            clip.frame(outside)


@pytest.mark.parametrize("options", [[], ["--lossless"], ["--stride", 3]])
def test_stock_zarr_reads_the_same_pixels(dataset, options, tmp_path):
    build(dataset, "cache", *options)
    clip = yolomg.open_cache("cache")["a"]
    frames, maps = (
        zarr.open(next(tmp_path.glob(f"cache/videos/a/*/{name}*")), mode="r") for name in ("frames", "motion")
    )
    assert frames.shape == (len(clip.stored), 96, 160, 3)
    for row in (0, len(clip.stored) - 1):
        assert np.array_equal(frames[row], clip.frame(clip.stored[row])), f"{row=}"
        assert np.array_equal(
            enlarge(maps[row], maps.attrs["scale"], (0, 0, 160, 96)), clip.motion(clip.stored[row])
        ), f"{row=}"


def test_the_documented_example_reads_a_frame(clean, store, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/cache-format.md").read_text(), re.DOTALL)
    (example,) = [code for code in examples if f"import {'zarr' if store == 'zarr' else 'h5py'}" in code]
    names = {}
    exec(example.replace("cache/ard100/videos/phantom05", f"{clean}/videos/a"), names)
    assert np.array_equal(names["frame"], yolomg.open_cache(clean)["a"].frame(65))


def test_reading_leaves_no_file_open(clean):
    before = psutil.Process().num_fds()
    clips = list(yolomg.open_cache(clean).values())
    assert all(clip.frame(i).any() for clip in clips for i in clip.stored)
    assert psutil.Process().num_fds() <= before


def test_records_are_plain_json(clean):
    assert json.loads((clean / "yolomg-cache.json").read_text())["record"]["format_version"] == 3


def test_info_describes_the_maps(clean):
    info = run("cache", "info", clean)
    assert "Motion 'default': 94 frames at stride 1" in info and "complete" in info and "opencv" in info


def test_preview_draws_the_middle_frame(clean):
    assert "a, frame 35" in run("cache", "preview", clean)
    assert Image.open("preview.png").width > 800 and os.listdir() == ["preview.png"]


def test_preview_refuses_a_frame_that_is_not_stored(clean):
    assert "no stored frame 99" in run("cache", "preview", clean, "--frame", 99, ok=False)
