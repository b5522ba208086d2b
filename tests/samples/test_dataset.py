import pytest
import torch
from factories import add_video, box_at, build, write_descriptor
from torch.utils.data import DataLoader, DistributedSampler

import yolomg

KEYS = ["frame", "motion", "boxes", "class_ids", "video", "frame_number"]


def one_pass(loader):
    return torch.cat([batch["frame"] for batch in loader])


def test_items_hold_a_crop_and_the_boxes_of_its_white_square(zarr_cache):
    crops = yolomg.CropDataset(zarr_cache, crop=64, colour=0, structures=0, rotate=0)
    items = list(crops)
    assert len(items) == len(crops) == 70 and list(items[0]) == KEYS
    assert crops[-1]["frame"].equal(items[69]["frame"]) and sum(len(item["boxes"]) for item in items) > 30
    for item in items:
        assert (item["frame"].shape, item["motion"].shape, item["frame"].dtype) == (
            (64, 64, 3),
            (64, 64),
            torch.uint8,
        ), item["boxes"]
        for x1, y1, x2, y2 in item["boxes"].round().long():
            assert item["frame"][y1:y2, x1:x2].float().mean() > 220, item["boxes"]


def test_a_crop_names_the_frame_that_it_was_cut_from(zarr_cache, monkeypatch):
    def frame(clip, number, region):
        return real(clip, number, region) * 0 + number

    real = yolomg.Clip.frame
    monkeypatch.setattr(yolomg.Clip, "frame", frame)
    crops = yolomg.CropDataset(zarr_cache, crop=32, stride=5, colour=0, structures=0)
    crops.set_epoch(3)
    batches = list(DataLoader(crops))
    assert sorted(batch["frame_number"].item() for batch in batches) == list(range(0, 70, 5))
    assert all(batch["frame"].median() == batch["frame_number"] and batch["video"] == ["a"] for batch in batches)


def test_whole_frames_come_in_order_and_unchanged(zarr_cache):
    frames, clip = yolomg.FrameDataset(zarr_cache, stride=4), yolomg.open_cache(zarr_cache)["b"]
    frames[0]["boxes"].zero_()
    (batch,) = DataLoader(frames, 8, collate_fn=yolomg.collate)
    assert list(zip(batch["video"], batch["frame_number"], strict=True)) == [("b", 0), ("b", 4), ("b", 8)]
    assert [boxes.tolist() for boxes in batch["boxes"]] == [[box_at(number)] for number in (0, 4, 8)]
    assert (batch["frame"][1].numpy() == clip.frame(4)).all() and (batch["motion"][2].numpy() == clip.motion(8)).all()
    assert batch["class_ids"][0].dtype == torch.int64
    with pytest.raises(yolomg.InputError, match="stride"):
        yolomg.FrameDataset(zarr_cache, stride=0)


def test_whole_frames_keep_their_sizes_and_excused_regions(tmp_path):
    add_video(tmp_path, "a", 3), add_video(tmp_path, "b", 3, width=192)
    build(write_descriptor(tmp_path, splits={"val": ["a", "b"]}, excuse_regions={"b": [[0, 0, 8, 8]]}), "cache")
    frames = yolomg.FrameDataset("cache", stride=3)
    assert [(item["frame"].shape[1], item["excused"].tolist()) for item in frames] == [(160, []), (192, [[0, 0, 8, 8]])]
    with pytest.raises(yolomg.InputError, match="batch_size=1"):
        yolomg.collate(list(frames))


def test_the_epoch_changes_the_samples_and_spawned_persistent_workers_do_not(zarr_cache):
    crops = yolomg.CropDataset(zarr_cache, split="val", crop=32, plant=0.5)
    alone = DataLoader(crops, 4, collate_fn=yolomg.collate)
    spawned = DataLoader(
        crops, 4, collate_fn=yolomg.collate, num_workers=1, persistent_workers=True, multiprocessing_context="spawn"
    )
    passes = []
    for epoch in (0, 1, 0):
        crops.set_epoch(epoch)
        passes.append(one_pass(spawned))
        assert passes[-1].equal(one_pass(alone)), f"{epoch=}"
    assert passes[0].equal(passes[2]) and not passes[0].equal(passes[1])


def test_a_distributed_sampler_shares_out_the_same_items(zarr_cache):
    crops = yolomg.CropDataset(yolomg.open_cache(zarr_cache), split="val", crop=32)
    samplers = [DistributedSampler(crops, 2, rank) for rank in (0, 1)]
    shared = torch.cat([one_pass(DataLoader(crops, 3, sampler=s, collate_fn=yolomg.collate)) for s in samplers])
    assert sorted(frame.numpy().tobytes() for frame in shared) == sorted(i["frame"].numpy().tobytes() for i in crops)


@pytest.mark.parametrize("settings", [{"size": 640}, {"rate": 0.1}, {"cutouts": "mine"}, {"crop": 50}, {"split": "x"}])
def test_a_setting_that_would_do_nothing_is_refused(zarr_cache, settings):
    with pytest.raises(yolomg.InputError, match=next(iter(settings))):
        yolomg.CropDataset(zarr_cache, **settings)
