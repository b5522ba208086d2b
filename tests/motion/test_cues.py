"""A cue is one function, and the cache, planting, training and prediction all see the same maps of it."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zarr
from factories import EVERY_BOX, ROOT, box_at, build, panning, run, texture, train

import yolomg
from yolomg.core.settings import parse_overrides
from yolomg.motion.own_cues import RUNNING, own_cue
from yolomg.motion.pairs import Scaling, Stopwatch
from yolomg.motion.recipe import as_options, load_motion_recipe
from yolomg.prediction.sources import live_pairs
from yolomg.video.live.backlog import Backlog
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot
from yolomg.video.source import play

CUES = """
import numpy as np

def inputs(frame, neighbours, covered):
    return np.dstack([frame, *neighbours, *(mask.astype(np.uint8) for mask in covered)])

def eight(frame, neighbours):
    change = frame.astype(int) - neighbours[0]
    return np.dstack([abs(change), change + 100, *[255 - abs(change) // 2] * 6]).clip(0, 255).astype(np.uint8)

def floats(frame, neighbours): return frame / 2
def halved(frame, neighbours): return frame[::2]
def nine(frame, neighbours): return np.dstack([frame] * 9)
def listed(frame, neighbours): return neighbours
def failing(frame, neighbours): return neighbours[5]
def ragged(frame, neighbours): return np.dstack([frame] * (1 + len(frame) % 2))
"""
EIGHT = ("--set", "cue=mine:eight", "--set", "offsets=[-3, 1]")


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(CUES)
    yield tmp_path / "mine.py"
    sys.modules.pop("mine", None), own_cue.cache_clear(), RUNNING.clear()


def maps_of(frames, **settings):
    return np.array([motion.map for motion in yolomg.MotionStream(**settings).maps(frames)])


@pytest.mark.parametrize(("name", "key"), [("default", "7674a781fc38"), ("paper", "397d90f7e847")])
def test_the_recipes_from_before_cues_keep_their_keys_and_are_spelt_as_options_that_give_them(name, key):
    recipe = load_motion_recipe(name).recipe
    options = parse_overrides(as_options(recipe.model_dump()))
    assert recipe.key == load_motion_recipe("default", options).recipe.key == key


def test_the_sharp_recipe_shows_a_target_of_one_pixel_that_the_default_blurs_away():
    film = [panning(1)[0] // 2 for _ in range(5)]
    for number, frame in enumerate(film):
        frame[70, 60 + 3 * number] += 100
    sharp, default = maps_of(film, recipe="sharp")[2].astype(int) - 128, maps_of(film)[2]
    # A 3×3 Gaussian keeps a quarter of a point's contrast.
    assert sharp[70, [60, 66, 72]] == pytest.approx(np.array([[-25, 0], [25, 25], [0, -25]]), abs=3)
    assert default.max() < 6


def test_a_cue_gets_aligned_neighbours_in_order_and_its_own_frame_where_they_lack():
    """The camera pans by 1 px a frame, and frame i has a square at `box_at(i)`."""
    film, offsets = panning(12), [-4, 1, -2]
    maps = maps_of(film, cue="mine:inputs", offsets=offsets, reduce=1, blur=0).astype(int)
    frame, neighbours, covered = maps[6, ..., 0], maps[6, ..., 1:4], maps[6, ..., 4:].astype(bool)
    assert np.array_equal(frame, cv2.cvtColor(film[6], cv2.COLOR_RGB2GRAY))
    assert np.abs(neighbours - frame[..., None])[50:].mean() < 1 and covered[50:80, 20:140].all()
    assert not covered[:, -4:, 0].any() and (neighbours == frame[..., None])[~covered].all()
    for channel, offset in enumerate(offsets):
        columns = np.flatnonzero(neighbours[35, :, channel] > 250)
        assert columns.mean() == pytest.approx(box_at(6 + offset)[0] + offset + 4.5, abs=1), f"{channel=}"
    assert not maps[1, ..., [4, 6]].any() and maps[1, ..., 5].any()


@pytest.fixture(scope="module")
def dim_film():
    return [frame // 2 for frame in panning(16)]  # A signed difference ends at 127.


def test_distances_are_the_papers_maps_at_three_steps(dim_film):
    by_step = [maps_of(dim_film, step=step, reduce=1) for step in (1, 2, 6)]
    assert np.array_equal(maps_of(dim_film, cue="distances", reduce=1), np.stack(by_step, 3))


def test_two_opposite_offsets_give_the_papers_map(dim_film):
    assert np.array_equal(maps_of(dim_film, offsets=[2, -2]), maps_of(dim_film))


def test_the_mean_size_of_the_signed_differences_is_the_papers_map(dim_film):
    inside = np.s_[8, 8:-8, 8:-8]
    signed = maps_of(dim_film, cue="signed", reduce=1)[inside].astype(int) - 128
    assert np.abs(np.abs(signed).mean(2) - maps_of(dim_film, step=2, reduce=1)[inside]).max() <= 1
    assert signed.min() < -50 < 50 < signed.max()


def test_four_neighbours_are_combined_by_their_mean_or_their_minimum(dim_film):
    inside, four = np.s_[8, 12:-12, 12:-12], [-4, -2, 2, 4]
    mean, least = (maps_of(dim_film, offsets=four, combine=how, reduce=1)[inside] for how in ("mean", "min"))
    pairs = [maps_of(dim_film, step=step, reduce=1)[inside] for step in (2, 4)]
    assert np.abs(mean - np.mean(pairs, 0)).max() <= 1
    assert (least <= mean).all() and least.max() > 30


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *((f"cue=mine:{name}", "must return uint8") for name in ("floats", "halved", "nine", "listed")),
        *(
            ("cue=mine:failing", "IndexError"),
            ("cue=mine:ragged", "same number"),
            ("cue=mine:none", "cannot be imported"),
        ),
        *(("cue=sined", "signed"), ("offsets=0,1", "without 0"), ("offsets=1,1", "different"), ("offsets=31", "-30")),
        *(("offsets=-1,3 step=3", "no effect"), ("cue=signed combine=min", "no effect")),
    ],
)
def test_a_wrong_cue_is_refused_before_the_build_starts(dataset, settings, cause):
    assert cause in build(dataset, "cache", *(f"--set={one}" for one in settings.split()), ok=False)
    assert not Path("cache").exists()


def test_any_share_of_a_build_gives_the_maps_of_a_stream(dataset, store):
    for share in ("1/2", "0/2"):
        how = ("--format", store, "--lossless", "--stride", 3, "--shard", share, "--jobs", 2 if store == "zarr" else 1)
        run("motionmaps", dataset, "--cache", "cache", *EIGHT, *how)
    clip = yolomg.open_cache("cache")["a"]
    expected = maps_of(play(dataset.parent / "a.mp4"), cue="mine:eight", offsets=[-3, 1])
    assert np.array_equal([clip.motion(i) for i in clip.stored], expected[::3]) and expected.shape[3] == 8
    assert np.array_equal(clip.motion(9, (5, 7, 60, 41)), expected[9, 7:41, 5:60])
    assert abs(int(clip.alignment(9).peaks[0, 0]) - box_at(9)[0]) < 20 and "is sound" in run("cache", "verify", "cache")
    if store == "zarr":
        assert np.array_equal(zarr.open(clip.maps.folder, mode="r")[3], clip.maps.read(9, (0, 0, 80, 48)))


def test_an_edited_cue_makes_new_maps_and_a_comment_does_not(dataset, mine):
    build(dataset, "cache", *EIGHT)
    first = yolomg.open_cache("cache")
    mine.write_text(f"# A remark.\n{CUES}")
    assert "Nothing to build" in build(dataset, "cache", *EIGHT)
    mine.write_text(CUES.replace("+ 100", "+ 101"))
    assert "earlier version of the cue" in build(dataset, "cache", *EIGHT)
    second = yolomg.open_cache("cache", first.motion)
    assert [np.median(cache["b"].motion(5)[..., 1]) for cache in (first, second)] == [100, 101]
    own_cue.cache_clear()
    with pytest.raises(yolomg.InputError, match="not that from which"):
        yolomg.CropDataset(first.path, motion=f"{first.motion}-{first.recipe.key[:6]}", plant=1, code="mine:eight")


@pytest.mark.parametrize("offsets", [(-5, -1, 2), (-4, -2), (3,)])
@pytest.mark.parametrize("seed", range(3))
def test_a_live_source_that_skips_gives_the_same_maps(offsets, seed):
    film, recipe = panning(30), load_motion_recipe(overrides={"cue": "signed", "offsets": offsets}).recipe
    backlog, rng, turns = Backlog(recipe.needed, 2, lambda: False), np.random.default_rng(seed), []
    for number, frame in enumerate(film):
        backlog.put(Shot(number, picture_of(frame, {}), [FrameTime(number, number / 30)]), lambda: False)
        turns += [backlog.take()] if backlog.next < backlog.settled and rng.random() < 0.5 else []
    backlog.disconnect(for_good=True)
    turns += iter(backlog.take, None)
    pairs = list(live_pairs(SimpleNamespace(turns=lambda: turns), recipe, Scaling(), Stopwatch()))
    expected = maps_of(film, recipe=recipe)
    assert 5 < len(pairs) == len(turns) < 30 and all(np.array_equal(one.motion, expected[one.number]) for one in pairs)


@pytest.mark.slow
def test_ones_own_cue_trains_scores_predicts_and_exports_and_is_imported_only_when_named(dataset, mine, blank_plots):
    build(dataset, "cache", *EIGHT, "--lossless")
    run("cache", "preview", "cache", "--out", "preview.png")
    run("cache", "export", "cache", "exported", "--format", "yolo", "--maps", "--split", "test")
    assert cv2.imread(str(next(Path("exported/maps").rglob("*.png")))).shape[0] == 8 * 96
    sys.modules.pop("mine"), own_cue.cache_clear()
    train("cache", "--recipe", "lite", "--out", "run", epochs=20, batch=8, validations=1)
    train("cache", "--recipe", "lite", "--out", "mosaics", epochs=0.1, batch=2, size=96)
    run("eval", "run", "--out", "report")
    assert json.loads(Path("report/result.json").read_text())["ap_centre"] > 0.8
    video, code = dataset.parent / "c.mp4", ("--code", "mine:eight")
    for command in (
        ("predict", "run", video),
        ("eval", "run", "--scale", 2),
        ("train", "--cache", "cache", "--set", "plant=1"),
    ):
        assert "--code mine:eight" in run(*command, ok=False), command
    run("export", "run", "--out", "run.onnx")
    assert "mine" not in sys.modules
    train("cache", "--recipe", "lite", "--out", "planted", *code, epochs=0.2, batch=4, plant=1)
    run("predict", "run", video, *code, *EVERY_BOX, "--save", "map", "--out", "results")
    saved = [entry["score"] for entry in json.loads(Path("report/predictions.json").read_text())]
    for weights in ("run", "run.onnx"):
        found = list(yolomg.Detector.load(weights, code="mine:eight").predict(video, link=False, confidence=0))
        assert sorted(one.confidence[0] for one in found)[-1] == pytest.approx(max(saved), abs=0.02), weights
    assert "channel" in run(
        "eval", "pretrained", "--cache", "cache", "--motion", yolomg.open_cache("cache").motion, ok=False
    )


def test_augmentation_leaves_a_signed_maps_rest_alone(dataset):
    build(dataset, "cache", "--set", "cue=signed")
    crops = yolomg.CropDataset("cache", crop=128, plant=0.5, blank=0.3, structures=1)
    maps = np.array([crops[index]["motion"].numpy() for index in range(30)])
    assert maps.shape == (30, 128, 128, 2) and (np.abs(np.median(maps, (1, 2)) - 128) <= 3).all()
    assert (maps == 128).all((1, 2, 3)).any() and maps.min() < 90 and maps.max() > 170


def test_the_example_has_no_ghosts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    film = [texture(160, 96) // 2 for _ in range(9)]
    for number, frame in enumerate(film):
        frame[40:50, 20 + 14 * number : 30 + 14 * number] = 255
    motion = maps_of(film, cue="own_cue:standing_out", offsets=[-4, -2, 2, 4])[4]
    assert motion[45, 81, 0] > 100 and motion[:, :65].max() < 25 and motion[:, 100:].max() < 25
