import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factories import BRIEFLY, add_video, build, contents, run, shards, write_times

import yolomg
from yolomg.motion.recipe import load_motion_recipe
from yolomg.preprocess.build.add_maps import add_maps


def test_two_workers_give_the_same_files_as_one(dataset, clean, store):
    output = run("motionmaps", dataset, "--cache", "two", "--jobs", 2, "--format", store)
    assert contents(Path("two")) == contents(clean)
    assert "Built 94 frames" in output and "could not be aligned: 0" in output


def test_running_again_writes_nothing(dataset, cache):
    before = write_times(cache)
    assert "Nothing to build" in build(dataset, cache)
    assert write_times(cache) == before


def test_a_second_recipe_adds_only_its_maps(dataset, cache):
    before = write_times(cache)
    build(dataset, cache, "--recipe", "paper")
    after = write_times(cache)
    assert before.items() <= after.items()
    assert {path.parent.name[:7] for path in after.keys() - before.keys()} == {"recipes", "motion-"}
    default, paper = (yolomg.open_cache(cache, motion)["a"].motion(5) for motion in (None, "paper"))
    assert not np.array_equal(default, paper) and np.corrcoef(default.ravel(), paper.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("stride", [3, 10, 100])
def test_a_stride_keeps_frame_numbers_and_true_neighbours(dataset, zarr_cache, stride):
    build(dataset, "sparse", "--stride", stride)
    sparse, full = yolomg.open_cache("sparse")["a"], yolomg.open_cache(zarr_cache)["a"]
    assert len(sparse) == 70 and list(sparse.stored) == list(range(0, 70, stride))
    for i in sparse.stored:
        assert np.array_equal(sparse.motion(i), full.motion(i)), f"{i=}"
        assert np.array_equal(sparse.frame(i), full.frame(i)), f"{i=}"
    with pytest.raises(IndexError, match="does not store frame 1"):
        sparse.frame(1)


def test_a_finer_stride_fills_in_and_a_coarser_one_reuses(dataset):
    build(dataset, "cache", "--stride", 4)
    build(dataset, "cache")
    assert yolomg.open_cache("cache")["a"].stride == 1
    assert "Nothing to build" in build(dataset, "cache", "--stride", 6)
    frames = shards(Path("cache"), "frames*")
    build(dataset, "cache", "--stride", 5, "--set", "step=1")
    assert shards(Path("cache"), "frames*") == frames
    assert yolomg.open_cache("cache", "default-step1")["a"].stored == range(0, 70, 5)


def damage(path):
    content = bytearray(path.read_bytes())
    middle = len(content) * 3 // 4
    content[middle - 1500 : middle] = np.random.default_rng(0).bytes(1500)
    path.write_bytes(content)


@pytest.mark.parametrize("fault", ["text", "cut", "labels"])
def test_a_bad_video_leaves_no_trace_and_the_others_are_built(own_dataset, fault):
    data = own_dataset.parent
    build(own_dataset, "cache")
    before = contents(Path("cache"))
    add_video(data, "bad", 140, seed=5)
    if fault == "cut":
        (data / "bad.mp4").write_bytes((data / "bad.mp4").read_bytes()[:-1500])
    else:
        (data / ("bad.mp4" if fault == "text" else "bad.txt")).write_text("hello")
    assert "bad." in build(own_dataset, "cache", ok=False)
    assert contents(Path("cache")) == before
    build(own_dataset, "fresh", ok=False)
    assert contents(Path("fresh")) == before


def test_a_video_replaced_by_a_damaged_one_keeps_its_old_place(own_dataset):
    build(own_dataset, "cache")
    before = contents(Path("cache"))
    damage(own_dataset.parent / "a.mp4")
    assert "a.mp4: damaged" in build(own_dataset, "cache", ok=False)
    assert contents(Path("cache")) == before


def test_bare_videos_cannot_wipe_a_caches_labels(dataset, cache):
    before = contents(cache)
    assert "holds the labelled dataset 'toy'" in build(dataset.parent / "a.mp4", cache, ok=False)
    assert contents(cache) == before


def large_libraries_of(*arguments):
    """Runs the command in a new process, and returns the large libraries that it imported."""
    code = "import sys; from yolomg.cli import main; main(standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(printed.stdout.splitlines()[-1].split()) & {"torch", "av", "cv2"}


def test_the_help_imports_no_large_library():
    assert large_libraries_of("--help") == set()


def test_building_imports_no_torch(dataset):
    assert large_libraries_of("motionmaps", dataset, "--jobs", 1, "--stride", 30) == {"av", "cv2"}


def test_training_imports_no_decoder(zarr_cache):
    assert large_libraries_of("train", "--cache", zarr_cache, *BRIEFLY) == {"torch", "cv2"}


def test_strides_that_do_not_hold_each_other_both_serve(dataset, zarr_cache):
    for stride in (3, 4):
        build(dataset, "cache", "--stride", stride)
    run("cache", "stage", "cache", "staged", "--split", "val")
    add_maps(yolomg.open_cache("cache").layout, [load_motion_recipe("paper")], ["b"], None, (0, 1))
    full = yolomg.open_cache(zarr_cache)["b"]
    for path, motion in (("cache", "paper"), ("cache", "default"), ("staged", "default")):
        split = yolomg.open_cache(path, motion).split("val")
        assert [split.common_stride(stride) for stride in (1, 2, 3, 4, 8)] == [3, 4, 3, 4, 8], path
    (clip,) = split.clips
    assert clip.labelled(4).tolist() == [0, 4, 8]
    for i in (3, 4):
        assert np.array_equal(clip.frame(i), full.frame(i)) and np.array_equal(clip.motion(i), full.motion(i)), f"{i=}"
        assert np.array_equal(clip.alignment(i).peaks, full.alignment(i).peaks), f"{i=}"
