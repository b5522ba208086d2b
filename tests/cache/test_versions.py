import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from factories import ROOT, add_video, build, contents, edit_record, run, write_descriptor

import yolomg
from yolomg.cache.catalogue.history import EarlierState
from yolomg.cache.format import schema
from yolomg.motion.alignment import Status

FIXTURES = ROOT / "tests" / "fixtures"


def commands(dataset, folder):
    return [
        ("motionmaps", dataset, "--cache", folder),
        ("train", "--cache", folder),
        ("cache", "verify", folder),
        ("cache", "remove", folder, "--leftovers"),
    ]


def test_a_folder_that_is_no_cache_is_refused_and_left_untouched(dataset, clean):
    Path("thesis").mkdir()
    Path("thesis/draft.tex").write_text("precious")
    for command in [*commands(dataset, "thesis"), ("cache", "stage", clean, "thesis")]:
        assert "not a yolomg cache" in run(*command, ok=False), command
    assert [path.name for path in Path("thesis").iterdir()] == ["draft.tex"]


def test_a_newer_format_is_refused_and_left_untouched(dataset, cache):
    (cache / "yolomg-cache.json").write_text(json.dumps({"record": {"format_version": 4}}))
    before = contents(cache)
    for command in commands(dataset, cache):
        assert "format version 4 is newer" in run(*command, ok=False), command
    assert contents(cache) == before


def test_one_cache_has_one_store(dataset, cache, store):
    assert "one format" in build(dataset, cache, "--format", "zarr" if store == "hdf5" else "hdf5", ok=False)


@pytest.mark.parametrize("name", ["v1-zarr", "v1-hdf5"])
def test_a_cache_of_each_released_format_opens_whole(name):
    """The fixtures hold six frames of a ramp with a white square. Never rebuild them: add one for a new format."""
    folder = shutil.copytree(FIXTURES / name, "cache")
    assert "is sound" in run("cache", "verify", folder)
    cache = yolomg.open_cache(folder)
    clip = cache.split("train").clips[0]
    assert (cache.classes, len(clip), clip.boxes(4).shape, clip.boxes(5)) == (["drone"], 6, (0, 4), None)
    for i in range(6):
        drawn = np.tile(np.arange(200, dtype=np.uint8)[None, :, None], (150, 1, 1)) + np.uint8([0, 20, 40])
        drawn[16:24, 8 + 16 * i : 16 + 16 * i] = 255
        assert np.abs(clip.frame(i).astype(int) - drawn).mean() < 1, f"{i=}"
        assert clip.motion(i)[20, 12 + 16 * i] > 80 and not clip.motion(i)[36:].any(), f"{i=}"
    assert clip.boxes(3).tolist() == [[56, 16, 64, 24]]
    assert clip.alignment(0).status.tolist() == [Status.ABSENT, Status.PLAIN]


@pytest.mark.parametrize("name", ["v1-zarr", "v1-hdf5"])
def test_a_version_1_cache_can_be_added_to_and_its_checkpoints_digest_still_holds(name):
    folder = shutil.copytree(FIXTURES / name, "cache")
    add_video(Path("data"), "new", 5)
    build(write_descriptor(Path("data"), splits={"train": ["ramp"], "test": ["new"]}), folder, "--take-over")
    assert contents(Path(folder, "recipes")) == contents(FIXTURES / name / "recipes")
    cache = yolomg.open_cache(folder)
    assert [len(cache.split(split).clips[0]) for split in ("train", "test")] == [6, 5]
    assert "is sound" in run("cache", "verify", folder) and cache.layout.version == 3
    assert cache.version_1_digest(["ramp"]) == "7d21d50c5ddd32352614812e2ae926ef6c6369e3c3c41456360876f844247cc1"


KINDS = {
    "yolomg-cache.json": schema.Header,
    "dataset.json": schema.DatasetRecord,
    "recipes/*.json": schema.RecipeRecord,
    "history/*.json": EarlierState,
    "videos/*/video.json": schema.ClipRecord,
    "videos/*/probe.json": schema.ProbeRecord,
    "videos/*/*/*/record.json": schema.ArrayRecord,
}


def is_within(stored, rewritten):
    if not isinstance(stored, dict):
        return stored == rewritten
    return all(is_within(value, rewritten[key]) for key, value in stored.items())


@pytest.mark.parametrize("name", ["v1-zarr", "v2-zarr", "v3-zarr"])
def test_a_record_is_written_back_with_all_that_it_held_and_in_the_present_version_with_the_same_bytes(name):
    for pattern, kind in KINDS.items():
        for path in (FIXTURES / name).glob(pattern):
            stored, rewritten = path.read_bytes(), kind.read(path).to_bytes()
            assert is_within(json.loads(stored)["record"], json.loads(rewritten)["record"]), path
            assert kind.from_bytes(rewritten, path) == kind.read(path), path
            assert rewritten == stored or name != "v3-zarr", path


def test_staging_keeps_a_key_that_it_does_not_know():
    folder = shutil.copytree(FIXTURES / "v2-zarr", Path("cache"))
    edit_record(folder / "videos/warm/video.json", camera="caf\udce9")
    run("cache", "stage", folder, "copy")
    assert yolomg.open_cache("copy").record("warm").camera == "caf\udce9"


def test_a_missing_key_is_reported_with_its_file():
    folder = shutil.copytree(FIXTURES / "v2-zarr", Path("cache"))
    edit_record(path := folder / "videos/warm/video.json", "width")
    assert f"{path}: does not hold" in run("cache", "verify", folder, ok=False)


def test_a_version_2_cache_opens_whole_with_its_digests_and_its_history():
    """Four thermal frames of a ramp with a hot square. Its labels were corrected once, and a video was dropped."""
    folder = shutil.copytree(FIXTURES / "v2-zarr", "cache")
    assert "is sound" in run("cache", "verify", folder)
    cache = yolomg.open_cache(folder)
    clip = cache["warm"]
    assert list(cache) == ["warm"] and clip.reading == {"tone": [7000, 7400]}
    assert np.abs(clip.frame(0)[[40, 20], [0, 12], 0].astype(int) - [24, 231]).max() <= 2
    assert clip.motion(1)[20, 24] > 60
    assert (clip.boxes(1).tolist(), clip.labels.excused(1).tolist()) == ([[20, 16, 28, 24]], [[0, 40, 20, 48]])
    assert clip.labels.track.tolist() == [7, 7, 9, 7]
    assert cache.digests(cache) == cache.digests(["warm"]) == ("bbe18ca0bd4c5cd9", "d37f3f40780ef482", "7674a781fc38")
    assert cache.splits_digest("train", "test") == "b8d8cebbbfd56929"
    run("cache", "restore", folder, "21b5ca25")
    earlier = yolomg.open_cache(folder)
    assert len(earlier["warm"].labels.targets()) == 1 and earlier["gone"].frame(0).any()


def test_a_version_3_cache_opens_whole_with_its_folders_and_its_cue():
    """Eight frames of a square that moves 10 px a frame, with signed maps against two frames before and one after."""
    folder = shutil.copytree(FIXTURES / "v3-zarr", "cache")
    assert "is sound" in run("cache", "verify", folder)
    clip = (cache := yolomg.open_cache(folder))["DCIM/ramp"]
    assert clip.boxes(3).tolist() == [[38, 16, 46, 24]] and clip.frame(3)[20, 42].min() > 240
    assert clip.motion(3)[20, [22, 42, 52, 80]] == pytest.approx(
        np.array([[0, 128], [255, 255], [128, 0], [128, 128]]), abs=5
    )
    assert cache.digests(cache) == ("02a48f8f5e3df2d1", "dd395b6f6fadbeb2", "24608d08b1c9")
