from pathlib import Path

import cv2
import numpy as np
import pytest
from factories import box_at, build, panning, write_descriptor, write_pictures

import yolomg
from yolomg.core.boxes import iou
from yolomg.core.labels import EXCUSED, Labels
from yolomg.core.resampling import resized
from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.augment import recolour
from yolomg.samples.config import SampleConfig
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler, arrange, read_resized
from yolomg.samples.sample import Sample, read_pair
from yolomg.samples.sampler import TrainingSource
from yolomg.samples.structures import add_structures
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig


@pytest.fixture
def clips():
    """A white 12 px square on black in the frames that are labelled; the frames between them are blank."""
    frames = [np.zeros((150, 200, 3), np.uint8) for _ in range(12)]
    rows = []
    for i in range(0, 12, 2):
        frames[i][20 * i // 2 + 15 : 20 * i // 2 + 27, 15 * i + 15 : 15 * i + 27] = 255
        rows.append(f"{i} 1 {15 * i + 15} {10 * i + 15} 12 12 drone\n")
    write_pictures(Path("v"), frames)
    Path("v.txt").write_text("".join(rows))
    build(write_descriptor(Path(), videos="v"), "cache", "--lossless", "--set", "step=1")
    return yolomg.open_cache("cache").split("train").clips


def only(clips):
    return [TrainingSource(clips, MotionRecipe(step=1))]


def centroid(image):
    rows, columns = np.indices(image.shape) + 0.5
    return np.array([(columns * image).sum(), (rows * image).sum()]) / image.sum()


def test_frame_map_and_boxes_move_together(clips):
    sampler = CropSampler(only(clips), TrainConfig(structures=0, colour=0, on_target=1, rotate=30, blank=0), 64)
    whole = [s for s in (sampler[i] for i in range(150)) if len(s.boxes) and s.boxes.min() > 8 and s.boxes.max() < 56]
    assert len(whole) > 40
    for sample in whole:
        (box,) = sample.boxes
        assert centroid(sample.frame[..., 0]) == pytest.approx((box[:2] + box[2:]) / 2, abs=0.1), f"{box=}"
        assert centroid(sample.motion) == pytest.approx((box[:2] + box[2:]) / 2, abs=0.2), f"{box=}"
        assert sample.frame[..., 0].sum() / 255 == pytest.approx((box[2:] - box[:2]).prod(), rel=0.05), f"{box=}"


def test_joined_crops_keep_their_boxes(clips):
    batches = Batches(
        CropSampler(only(clips), TrainConfig(structures=0, colour=0), 64), build_network(Architecture()).head
    )
    boxes = [(image, box) for image in batches.images(0) + batches.images(1) for box in image.boxes.round().astype(int)]
    assert len(boxes) > 8 and max(box[2] for _, box in boxes) > 64
    assert all(image.frame[y1:y2, x1:x2].mean() > 150 for image, (x1, y1, x2, y2) in boxes)


def test_an_epoch_takes_each_labelled_frame_once_and_no_unlabelled_one(clips):
    sampler = CropSampler(only(clips), TrainConfig(), 64)
    first, second = ([sampler.frame(sampler.index_at(6 * epoch + i))[1] for i in range(6)] for epoch in (0, 1))
    assert sorted(first) == sorted(second) == [0, 2, 4, 6, 8, 10] and first != second
    assert sorted(CropSampler(only(clips), TrainConfig(stride=4), 64).frames) == [0, 4, 8]


def test_a_sample_depends_only_on_seed_and_position(clips):
    used, fresh, other = (CropSampler(only(clips), TrainConfig(seed=seed), 64) for seed in (0, 0, 1))
    [used[i] for i in range(20)]
    assert np.array_equal(used[9].frame, fresh[9].frame) and not np.array_equal(used[9].frame, other[9].frame)


def test_dark_frames_stay_legible():
    frame = np.full((32, 32, 3), 20, np.uint8)
    frame[12:20, 12:20] = 40
    for seed in range(100):
        changed = recolour(Sample(frame, frame[..., 0], None, None, None), np.random.default_rng(seed), 1).frame
        assert changed[14:18, 14:18].mean() - changed[:8].mean() > 8, f"{seed=}"


def test_painted_structures_never_touch_a_target():
    plain = Sample(
        np.full((64, 64, 3), 128, np.uint8), np.full((64, 64), 9, np.uint8), np.float32([[20, 24, 32, 34]]), None, None
    )
    painted = [add_structures(plain, np.random.default_rng(seed)) for seed in range(60)]
    assert sum((sample.frame != 128).any() for sample in painted) > 30
    assert all((s.frame[26:32, 22:30] == 128).all() and (s.motion[26:32, 22:30] == 9).all() for s in painted)


@pytest.mark.parametrize("side", [64, 160, 320])
def test_a_mosaics_frames_maps_and_boxes_move_together(clips, side):
    sampler, checked = MosaicSampler(only(clips), SampleConfig(size=side, scale=1.5, colour=0, blank=0), side), 0
    for sample in (sampler[i] for i in range(40)):
        assert sample.frame.shape == (side, side, 3), sample.boxes
        for box in sample.boxes:
            x1, y1, x2, y2 = (box + np.array([-1, -1, 1, 1]) * (box[2] - box[0]) * 0.7).round().astype(int)
            if min(x1, y1) >= 0 and max(x2, y2) <= side:
                for image in (sample.frame[..., 0], sample.motion):
                    assert centroid(image[y1:y2, x1:x2]) + np.array([x1, y1]) == pytest.approx(
                        (box[:2] + box[2:]) / 2, abs=0.3
                    ), sample.boxes
                assert sample.frame[y1:y2, x1:x2, 0].sum() / 255 == pytest.approx(
                    (box[2:] - box[:2]).prod(), rel=0.2
                ), sample.boxes
                checked += 1
    assert checked > 25


def test_a_mosaic_decodes_only_what_it_shows(clips, monkeypatch):
    read, regions = clips[0].frame, []
    monkeypatch.setattr(clips[0], "frame", lambda i, region: regions.append(region) or read(i, region))
    sampler = MosaicSampler(only(clips), SampleConfig(size=192, scale=1, colour=0), 192)
    for i in range(10):
        regions.clear()
        shown = (sampler[i].frame != 114).any(2).sum() / (192 / 200) ** 2
        assert sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in regions) == pytest.approx(shown, rel=0.08), f"{i=}"


def test_frames_of_mixed_sizes_never_overlap_in_a_mosaic():
    for seed in range(50):
        sizes = np.random.default_rng(seed).uniform(20, 100, (9, 2))
        boxes = np.hstack([arrange(sizes), arrange(sizes) + sizes])
        assert iou(boxes[:, None], boxes) == pytest.approx(np.eye(9), abs=1e-9), f"{seed=}"


def test_blanking_clears_the_map_and_nothing_else(clips):
    never, sometimes = (
        CropSampler(only(clips), TrainConfig(blank=share, on_target=1, structures=0), 64) for share in (0, 0.5)
    )
    assert all(np.array_equal(never[i].frame, sometimes[i].frame) and never[i].motion.any() for i in range(40))
    assert 10 < sum(not sometimes[i].motion.any() for i in range(40)) < 30


@pytest.mark.parametrize("sampler", [CropSampler, MosaicSampler])
@pytest.mark.parametrize("camouflaged", [True, False])
def test_a_real_target_keeps_its_map_if_only_motion_reveals_it(sampler, camouflaged):
    """A square of 10 px flies over a texture. It is white, or else cut from that texture."""
    frames = panning(8)
    for number, frame in enumerate(frames):
        x1, y1, x2, y2 = box_at(number)
        frame[y1:y2, x1:x2] = frames[0][70:80, 10:20] if camouflaged else 255
    write_pictures(Path("v"), frames)
    Path("v.txt").write_text("".join(f"{i} 1 {box_at(i)[0]} 30 10 10 drone\n" for i in range(8)))
    build(write_descriptor(Path(), videos="v"), "cache")
    config, side = (
        SampleConfig(blank=0.9999, scale=1, mosaic=False, structures=0),
        64 if sampler is CropSampler else 160,
    )
    source = sampler(only(yolomg.open_cache("cache").split("train").clips), config, side)
    kept = [sample.motion.any() for sample in (source[i] for i in range(40)) if len(sample.boxes)]
    assert len(kept) > 15 and set(kept) == {camouflaged}


def test_each_source_fills_its_share_and_keeps_its_own_looseness(clips):
    sources = [TrainingSource(clips, MotionRecipe(), 2), TrainingSource(clips * 3, MotionRecipe(), 1, loose=True)]
    sampler = CropSampler(sources, SampleConfig(on_target=1), 64)
    origins = sampler.origins[sampler.order(0)]
    assert np.bincount(origins).tolist() == [16, 8] and set(sampler.order(0)) >= set(range(6))
    assert [sampler[i].loose.tolist() for i in range(24)] == [[bool(origin)] for origin in origins]


def test_hard_negatives_come_back_as_crops(clips):
    sampler = CropSampler(only(clips), SampleConfig(on_target=0, hard_negatives=0.9, scale=1), 32)
    sampler.hard_negatives = np.array([[3, 111, 81]])  # The square of frame 6 stands in for a false alarm.
    assert 30 < sum(len(sampler[i].boxes) for i in range(40)) <= 40


def test_an_excused_region_is_painted_out_but_a_target_in_it_is_not(clips):
    (clip,) = clips
    boxes = np.float32([[15, 15, 21, 27], [10, 10, 40, 40]])
    clip.labels = Labels(clip.labels.labelled, np.zeros(2, int), boxes, np.array([0, EXCUSED]))
    frame, motion = read_pair(clip, 0, (5, 5, 100, 100))
    assert (frame[10:22, 10:16] == 255).all() and frame[10:22, 16:22].max() < 10
    assert motion[10:22, 10:16].all() and not motion[10:22, 16:35].any()


@pytest.mark.parametrize(("options", "zoom"), [((), 0.2), ((), 0.45), ((), 0.8), (("--lossless",), 0.5)])
def test_a_mosaics_short_cuts_give_the_pixels_that_inference_resizes(options, zoom):
    write_pictures(Path("v"), [cv2.GaussianBlur(frame, (5, 5), 0) for frame in panning(3, 275, 147)])
    build("v", "cache", "--set", "step=1", *options)
    clip = yolomg.open_cache("cache")["v"]
    for region in ((0, 0, 275, 147), (124, 60, 263, 133)):
        for quick, whole in zip(read_resized(clip, 1, region, zoom), read_pair(clip, 1, region), strict=True):
            expected = resized(whole, zoom)
            assert np.abs(np.subtract(quick.shape, expected.shape)).max() <= 1, f"{region=}"
            shared = tuple(map(slice, np.minimum(quick.shape, expected.shape)))
            error = quick[shared] - expected[shared].astype(float)
            in_grey = error @ (0.299, 0.587, 0.114) if error.ndim == 3 else error
            assert np.abs(in_grey).mean() < 0.5, f"{region=}"
            assert np.abs(error).mean() < 3, f"{region=}"  # Colour comes out a little sharper.
