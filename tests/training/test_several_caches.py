import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from factories import add_video, build, run, same_weights, train, write_descriptor

import yolomg
from yolomg.core.detections import Found
from yolomg.core.distributed import SINGLE_PROCESS
from yolomg.inference import torch_runtime
from yolomg.model.checkpoint import read_checkpoint
from yolomg.training import mining
from yolomg.training.config import TrainConfig
from yolomg.training.data import open_training_data
from yolomg.training.defaults import resolve
from yolomg.training.prepare import make_sampler
from yolomg.training.validator import Validator, spread_over

CPU = torch.device("cpu")


def sampler_of(caches, **settings):
    config = TrainConfig(**settings)
    data = open_training_data(caches, config)
    return make_sampler(resolve(config, data, CPU), data)


@pytest.mark.parametrize(("shares", "from_sky"), [([], 10), ("1,3", 60), ("[3, 1]", 20), ((1, 1), 40)])
def test_each_cache_gets_its_share(zarr_cache, sky, shares, from_sky):
    sampler = sampler_of([zarr_cache, sky], shares=shares)
    assert [sampler.frame(sampler.index_at(position))[0].name for position in range(80)].count("x") == from_sky


def test_sizes_come_from_tight_and_planted_targets(zarr_cache, sky):
    config = TrainConfig(loose="toy", plant=0.5)
    sides = open_training_data([zarr_cache, sky], config).target_sides(config).max(1)
    assert np.percentile(sides, [0, 50, 100]) == pytest.approx([2, (2 * 120) ** 0.5, 120], rel=0.01)
    sampler = sampler_of([zarr_cache, sky], loose=[zarr_cache], plant=0.5)
    assert sampler.side == 128 and [source.loose for source in sampler.sources] == [True, False]
    assert sampler_of([zarr_cache, sky]).side == 64


def test_settings_that_do_not_fit_the_caches_are_refused(zarr_cache, sky):
    assert "no labelled target" in train(sky, ok=False)
    assert "nothing would teach size" in train(zarr_cache, "--cache", sky, loose="toy", ok=False)
    assert "Did you mean 'toy'" in train(zarr_cache, "--cache", sky, loose="tay", ok=False)
    assert "3 number(s) for 2 cache(s)" in train(zarr_cache, "--cache", sky, shares="1,2,3", ok=False)
    assert "two or more" in train(zarr_cache, shares=1, ok=False)
    assert "given twice" in train(zarr_cache, "--cache", zarr_cache, ok=False)
    assert not Path("runs").exists()


def test_caches_with_other_maps_or_classes_are_refused(zarr_cache):
    add_video(Path("data"), "z", 4)
    build(
        write_descriptor(Path("data"), classes=["drone", "kite"], splits={"train": ["z"]}), "other", "--set", "step=1"
    )
    assert "lacks the 'default' maps" in train(zarr_cache, "--cache", "other", ok=False)
    build("data", "other")
    assert "has the classes ['drone', 'kite']" in train(zarr_cache, "--cache", "other", ok=False)
    assert "there are none" in train("other", false_alarms=0.1, ok=False)
    assert not Path("runs").exists()


def test_backgrounds_alone_train_with_planting(sky, quick):
    assert quick(sky, plant=1, epochs=1).history[-1]["box_loss"] > 0


def test_a_long_validation_split_does_not_drown_a_short_one():
    assert np.bincount(np.digitize(spread_over([1000, 3, 0, 50], 23), [1000, 1003])).tolist() == [10, 3, 10]


def test_the_threshold_can_bound_the_false_alarms_of_every_validation_cache(zarr_cache, sky, quick):
    """The white square is unlabelled in `sky`, so there it is a false alarm in every frame."""
    done = quick([zarr_cache, sky], epochs=4, shares=[50, 1], false_alarms=0.3, validations=1)
    threshold = read_checkpoint(done.best).confidence

    def worst(confidence):
        results = (
            yolomg.evaluate(done, cache=c, split="val", match="centre", confidence=confidence)
            for c in (zarr_cache, sky)
        )
        return max(result.false_alarms_per_frame for result in results)

    assert done.history[-1]["frames"] == 16 and worst(threshold) <= 0.3 < worst(threshold - 0.01)


def test_a_false_alarm_is_confident_and_clear_of_targets_and_excused_regions():
    points = np.array([(15, 15), (26, 15), (40, 15), (150, 150), (205, 150), (215, 150), (60, 60)], np.float32)
    found = Found(np.hstack([points - 3, points + 3]), np.array([0.9] * 6 + [0.05]), np.zeros(7, int))
    alarms = mining.false_alarms(found, np.array([[10, 10, 20, 20]]), np.array([[100, 100, 200, 200]]))
    assert alarms.tolist() == [[40, 15], [215, 150]]


def test_mining_is_spread_over_the_caches_and_costs_a_twentieth(zarr_cache, sky):
    sampler, frame = sampler_of([zarr_cache, sky]), 160 * 96
    rounds = [mining.frames_to_search(sampler, number, training_pixels=220 * frame) for number in (1, 2, 3, 4)]
    assert all(np.bincount(sampler.origins[indices]).tolist() == [5, 5] for indices in rounds)
    assert len({tuple(indices) for indices in rounds}) == 4 and pytest.approx(0.05, abs=0.002) == 40 * 0.27 / 220


@pytest.mark.filterwarnings("ignore:.*fork")
def test_hard_negatives_accumulate_and_resume_exactly(zarr_cache, sky, quick, stopped, monkeypatch):
    """A round is due just after step 4 of the 10."""
    monkeypatch.setattr(mining, "LEAST_CONFIDENCE", 0)
    monkeypatch.setattr(torch_runtime, "MIN_CONFIDENCE", 0)
    caches, settings = [zarr_cache, shutil.copytree(sky, "mine")], {"epochs": 0.5, "loose": "mine", "shares": "1,1"}
    whole = quick(caches, hard_negatives=0.5, **settings)
    assert not same_weights(whole, quick(caches, **settings))
    for step, rounds in ((4, 1), (5, 2)):
        broken = stopped(caches, step, out=f"after-step-{step}", hard_negatives=0.5, workers=1, **settings)
        state = read_checkpoint(broken.last).resume
        assert (state["mined"], len(state["hard_negatives"])) == (rounds, rounds * 2 * mining.MOST_IN_A_FRAME), step
        assert "once for each" in train(zarr_cache, "--resume", "--out", broken.path, ok=False), step
        run("train", "--resume", "--out", broken.path, "--set", "workers=2")
        assert same_weights(whole, broken), step


def test_each_caches_videos_are_evened_out_without_thinning_the_others(sky):
    data = Path("data")
    add_video(data, "dense", 8, 1)
    build(write_descriptor(data, splits={"train": ["dense", "sparse"], "val": []}), "uneven")
    add_video(data, "sparse", 8, 2)
    build(data, "uneven", "--stride", 4)
    sampler = sampler_of([Path("uneven"), sky])
    frames = [(clip.name, frame) for clip, frame in map(sampler.frame, range(len(sampler)))]
    assert frames == [("dense", 0), ("dense", 4), ("sparse", 0), ("sparse", 4), *(("x", i) for i in range(10))]


def test_a_video_cannot_train_in_one_cache_and_validate_in_another(sky):
    add_video(Path("data"), "copy", 4)
    shutil.copy(sky.parent / "y.mp4", "data/copy.mp4")
    build(write_descriptor(Path("data")), "other")
    output = train("other", "--cache", sky, ok=False)
    assert "copy in the train split" in output and "y in the val split" in output


def test_loose_boxes_are_validated_by_centre_at_the_same_threshold(zarr_cache, monkeypatch):
    def small_boxes(_, frames, __):
        xyxy = np.concatenate([clip.boxes(frame) for clip, frame in frames]) + np.float32([3, 3, -3, -3])
        images = np.arange(len(frames), dtype=np.int32)
        return Found(xyxy, np.full(len(frames), 0.9, np.float32), 0 * images, images)

    monkeypatch.setattr("yolomg.training.validator.detect_frames", small_boxes)
    monkeypatch.setattr("yolomg.training.validator.InferenceConfig", lambda _: None)
    tight, loose = (
        Validator(open_training_data([zarr_cache], config), config).score(None, SINGLE_PROCESS)
        for config in (TrainConfig(), TrainConfig(loose="toy", plant=0.5))
    )
    assert (tight.scores["recall"], loose.scores["recall"], loose.scores["precision"]) == (0, 1, 1)
    assert all(tight.scores[key] == loose.scores[key] for key in ("confidence", "ap50", "ap_centre"))
    assert tight.counts.to_json() == loose.counts.to_json()
