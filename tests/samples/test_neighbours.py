"""A network that declares neighbours gets the same aligned frames in training, scoring and prediction."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from factories import ROOT, build, run, texture, train, write_descriptor, write_pictures

import yolomg
from yolomg.motion.pairs import Pairing, Scaling, Stopwatch, with_maps
from yolomg.samples.config import SampleConfig
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.planting import planter
from yolomg.samples.sampler import TrainingSource
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot

WIDTH, HEIGHT, FRAMES, CUT = 256, 192, 16, 13
OFFSETS = (-4, -2, 2, 4)
EXAMPLE = "own_neighbours:ThreeFrames"


def camera(number):
    """Takes the world to a frame. It turns, zooms and pans unevenly, so that the order of homographies matters."""
    turn = cv2.getRotationMatrix2D((200, 150), 4 * np.sin(number / 2), 1 + number / 150)
    return turn + np.array([[0, 0, -70 + 9 * np.cos(number)], [0, 0, -60 + number]])


def dot(number, seen_in):
    """Where the white dot of one frame lies in another's view."""
    return camera(seen_in) @ (150 + 4 * number, 150, 1)


def filmed(number):
    world = texture(400, 320, seed=number >= CUT) // 2
    world = cv2.circle(world, (150 + 4 * number, 150), 3, (255, 255, 255), cv2.FILLED)
    return cv2.warpAffine(world, camera(number), (WIDTH, HEIGHT))


def white_spot(picture):
    rows, columns = np.nonzero(picture.min(2) > 200)
    return np.array([columns.mean(), rows.mean()])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turning")
    write_pictures(folder / "v", map(filmed, range(FRAMES)))
    corners = (dot(n, n).round().astype(int) - 3 for n in range(FRAMES))
    (folder / "v.txt").write_text("".join(f"{n} 1 {x} {y} 7 7 drone\n" for n, (x, y) in enumerate(corners)))
    return yolomg.build(write_descriptor(folder, videos="v"), cache=folder / "cache", lossless=True, jobs=1)["v"]


@pytest.fixture
def example(monkeypatch, blank_plots):
    monkeypatch.syspath_prepend(ROOT / "examples")


def test_the_background_stands_still_and_a_target_is_where_it_was(clip):
    for number in range(4, CUT - 4):
        for offset, neighbour in zip(OFFSETS, clip.aligned(number, OFFSETS), strict=True):
            assert white_spot(neighbour) == pytest.approx(dot(number + offset, number), abs=0.6)
            assert (
                cv2.absdiff(neighbour, filmed(number)).mean()
                < 2
                < cv2.absdiff(*map(filmed, (number, number + offset))).mean() / 5
            )


def test_a_region_is_that_part_of_the_whole(clip):
    rng, whole = np.random.default_rng(0), clip.aligned(6, OFFSETS).astype(int)
    for _ in range(30):
        (x1, x2), (y1, y2) = (np.sort(rng.choice(side + 1, 2, replace=False)).tolist() for side in (WIDTH, HEIGHT))
        assert (np.abs(clip.aligned(6, OFFSETS, (x1, y1, x2, y2)) - whole[:, y1:y2, x1:x2]) > 1).mean() < 0.001


def test_the_frame_stands_in_before_the_start_after_the_end_and_across_a_cut(clip):
    for number, missing in {0: [-4, -2], 2: [-4], CUT - 3: [4], CUT - 1: [2, 4], FRAMES - 1: [-4, 2, 4]}.items():
        neighbours = dict(zip(OFFSETS, clip.aligned(number, OFFSETS), strict=True))
        assert [offset for offset, one in neighbours.items() if (one == clip.frame(number)).all()] == missing


def test_a_video_that_is_played_or_skipped_through_gives_the_neighbours_of_its_cache(clip):
    shots = [Shot(n, picture_of(filmed(n), {}), [FrameTime(n, n / 30)]) for n in range(FRAMES)]
    recipe = clip.recipe.showing(OFFSETS)
    played = list(with_maps(iter(shots), Pairing(recipe, Scaling(), Stopwatch())))
    live, given, skipped = Pairing(recipe, Scaling(), Stopwatch()), set(), []
    for number in (0, 1, 6, 15):
        new = {number + offset for offset in recipe.needed} & {*range(FRAMES)} - given
        skipped += live.pairs_at(number, [shots[n] for n in sorted(new)])
        given |= new
    assert len(played) == FRAMES and len(skipped) == 4
    for pair in played + skipped:
        expected = np.dstack([clip.frame(pair.number), *clip.aligned(pair.number, OFFSETS)])
        assert (cv2.absdiff(pair.seen, expected) > 1).mean() < 0.001
    *_, enlarged = with_maps(iter(shots[:7]), Pairing(recipe, Scaling(see_enlarged=True), Stopwatch()))
    assert white_spot(enlarged.seen[..., 3:6]) == pytest.approx(dot(2, 6), abs=0.6)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(CropSampler, {"rotate": 30, "on_target": 1}), (MosaicSampler, {"size": 192, "mosaic": False, "scale": 1.1})],
)
def test_augmentation_moves_and_paints_every_frame_alike(clip, kind, settings):
    config = SampleConfig(colour=0, blank=0, structures=1, **settings)
    sources = [TrainingSource([clip.within([range(2, CUT - 2)])], clip.recipe)]
    plain, with_neighbours = (kind(sources, config, 192, offsets) for offsets in ((), (-2, 2)))
    for position in range(12):
        expected, sample = plain[position], with_neighbours[position]
        frame, before, after = np.split(sample.frame, 3, 2)
        assert (sample.boxes == expected.boxes).all() and (kind is MosaicSampler or (frame == expected.frame).all())
        for neighbour in (before, after):  # All that differs is the dot, in two places.
            assert 20 < (cv2.absdiff(frame, neighbour).max(2) > 60).sum() < 200


def test_planted_things_move_in_the_neighbours_as_their_map_says(clip, monkeypatch):
    for name in ("THERMAL_SHARE", "COMBED_SHARE"):  # Neither false colours nor combing show in a planted map.
        monkeypatch.setattr(planter, name, 0)
    sources = [TrainingSource([clip.within([range(2, CUT - 2)])], clip.recipe)]
    sampler, agreements = CropSampler(sources, SampleConfig(plant=1, colour=0, blank=0), 128, (-2, 2)), []
    for position in range(20):
        sample = sampler[position]
        frame, *others = (
            cv2.GaussianBlur(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY), (11, 11), 0) for one in np.split(sample.frame, 3, 2)
        )
        by_the_paper = np.mean([cv2.absdiff(frame, other) for other in others], 0)
        agreements.append(np.corrcoef(by_the_paper.ravel(), sample.motion.ravel())[0, 1])
    assert np.median(agreements) > 0.95 and min(agreements) > 0.7


def test_a_blank_map_comes_with_neighbours_in_which_nothing_moves(clip):
    sampler = CropSampler([TrainingSource([clip], clip.recipe)], SampleConfig(plant=1, blank=1), 64, (-2, 2))
    for sample in map(sampler.__getitem__, range(5)):
        assert (sample.frame == np.tile(sample.frame[..., :3], 3)).all()


@pytest.mark.parametrize(
    ("built", "offsets", "cause"),
    [({"stride": 4}, (-2, 2), "stride 4"), ({}, (-1, 3), "2 apart"), ({"frames": 2}, (2,), "only the earlier")],
)
def test_the_build_that_an_error_names_gives_the_missing_neighbours(clip, built, offsets, cause):
    dataset = clip._root.with_name("dataset.yaml")
    with pytest.raises(yolomg.InputError, match=cause) as error:
        yolomg.build(dataset, cache="cache", jobs=1, **built)["v"].aligned(4, offsets)
    command = re.search("`yolomg (.*)`", str(error.value))[1].replace("DATASET", str(dataset))
    maps = re.search(r"motion=([\w-]+)", run(*command.split(), "--jobs", 1))[1]
    last = yolomg.open_cache("cache", maps)["v"].aligned(4, offsets)[-1]
    assert white_spot(last) == pytest.approx(dot(4 + offsets[-1], 4), abs=0.6)


def test_the_datasets_give_neighbours_to_a_loop_of_ones_own(zarr_cache):
    clip, whole = yolomg.open_cache(zarr_cache)["b"], yolomg.FrameDataset(zarr_cache, neighbours=(2, -2))[5]["frame"]
    assert (whole.numpy() == np.dstack([clip.frame(5), *clip.aligned(5, (2, -2))])).all()
    assert yolomg.CropDataset(zarr_cache, crop=32, neighbours=(-2,))[0]["frame"].shape == (32, 32, 6)


def test_training_stops_at_once_without_usable_neighbours(dataset, example, monkeypatch):
    build(dataset, "sparse", "--stride", 4)
    assert "yolomg motionmaps DATASET" in train("sparse", network=EXAMPLE, ok=False) and not Path("runs").exists()
    monkeypatch.setattr("own_neighbours.ThreeFrames.neighbours", (0, 2))
    assert "declares neighbours=(0, 2)" in train("sparse", network=EXAMPLE, ok=False)


def test_a_built_in_network_learns_from_the_neighbours_that_a_subclass_declares():
    import torch

    class Wider(yolomg.LiteNetwork):
        neighbours = (-2, 4)

    frames = torch.rand(2, 32, 32, 9).mul(255).requires_grad_()
    Wider(yolomg.Architecture())(frames.clone(), torch.zeros(2, 32, 32))[0].square().sum().backward()
    assert frames.grad.abs().sum((0, 1, 2)).all()


@pytest.mark.slow
def test_the_example_finds_the_same_in_a_cache_a_video_a_stream_and_as_onnx(own_dataset, example):
    cache = yolomg.build(own_dataset, cache="cache", lossless=True, jobs=1)
    done = yolomg.train(cache, recipe="lite", network=EXAMPLE, epochs=8, batch=8, validations=1, hard_negatives=0.1)
    scores = [yolomg.evaluate(done, code=EXAMPLE, **how) for how in ({}, {"scale": 1.1}, {"link": True})]
    assert min(result.ap_centre for result in scores) > 0.8

    clip, video = cache["c"], own_dataset.with_name("c.mp4")
    detector, exported = (
        yolomg.Detector.load(done, code=EXAMPLE),
        yolomg.Detector.load(yolomg.export(done, code=EXAMPLE)),
    )
    stacks = (np.dstack([clip.frame(n), *clip.aligned(n, (-2, 2))]) for n in clip.stored)
    expected = [detector.frame_detector(stack, clip.motion(n)).confidence.max() for n, stack in enumerate(stacks)]
    for one, source in ((detector, video), (detector, map(clip.frame, clip.stored)), (exported, video)):
        best = [found.confidence.max() for found in one.predict(source, link=False, confidence=0)]
        assert best == pytest.approx(expected, abs=0.005)
    alone = detector.frame_detector(np.tile(clip.frame(5), 3), clip.motion(5))
    assert abs(alone.confidence.max(initial=0) - expected[5]) > 0.02
