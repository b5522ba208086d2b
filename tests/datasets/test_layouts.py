"""Videos get the names that their labels and their users know them by."""

from pathlib import Path

import numpy as np
import pytest
from factories import box_at, build, panning, write_descriptor, write_pictures
from label_samples import write
from PIL import Image

import yolomg
from yolomg.core.errors import InputError
from yolomg.datasets.loading import load_dataset
from yolomg.demo.footage import write_video


def names(files, videos, path="{video}/gt.txt", known=()):
    write(dict.fromkeys(files.split(), ""))
    descriptor = write_descriptor(Path(), videos=videos, labels={"format": "mot", "path": path})
    return list(load_dataset(str(descriptor)).find_videos(known))


@pytest.mark.parametrize(
    ("files", "videos", "expected"),
    [
        ("a/img1/1.jpg b/img1/1.jpg", "*/img1", ["a", "b"]),
        ("x/a/visible.mp4 y/b/visible.mp4", "**/visible.*", ["a", "b"]),
        ("a/cam/img1/1.jpg b/cam/img1/1.jpg", "*/cam/img1", ["a", "b"]),
        ("a/img1/1.jpg a/gt.txt", "*/img1", ["a"]),
        ("a/img1/1.jpg", "{video}/img1", ["a"]),
        ("a/clip.mp4", "*/clip.mp4", ["clip"]),
        ("a/clip.mp4 a/gt.txt clip/gt.txt", "*/clip.mp4", ["clip"]),
        ("a/x.mp4 b/y.mp4", "*/*.mp4", ["x", "y"]),
    ],
)
def test_a_video_is_named_by_the_folder_above_only_where_its_own_name_fails(files, videos, expected):
    assert names(files, videos) == expected


def test_a_cache_finds_a_lone_sequence_again():
    assert names("a/img1/1.jpg", "*/img1", known=["a"]) == ["a"]


def test_videos_that_would_have_the_same_name_are_refused():
    with pytest.raises(InputError, match="would have the same name"):
        names("train/x.mp4 test/x.mp4", "*/*.mp4")


def rectangle(frame):
    return [box_at(frame)[0], 30, 10, 10]


def sequence(name, folder, frames):
    rectangles = {"exist": [1] * 3, "gt_rect": [rectangle(i) for i in range(3)]}
    if name == "motchallenge":
        rows = (f"{i},1,{x + 1},{y + 1},{w},{h},1,1,1\n" for i, (x, y, w, h) in enumerate(rectangles["gt_rect"], 1))
        write({folder / "gt/gt.txt": "".join(rows)})
        write_pictures(folder / "img1", frames)
    elif folder.name == "b" and name == "anti-uav":
        write({write_pictures(folder, frames) / "IR_label.json": rectangles})
    else:
        stem = "infrared" if name == "anti-uav" else "visible"
        write({folder / f"{stem}.json": rectangles})
        write_video(folder / f"{stem}.mp4", frames)


@pytest.mark.parametrize("name", ["motchallenge", "anti-uav", "anti-uav-rgb"])
def test_built_in_trees_take_their_splits_from_their_folders(name):
    for seed, folder in enumerate(["train/a", "val/b", "test/c"]):
        sequence(name, Path("data", name, folder), panning(3, seed=seed))
    build(name, "cache")
    cache = yolomg.open_cache("cache")
    by_split = [[clip.name for clip in cache.split(split).clips] for split in ("train", "val", "test")]
    assert by_split == [["a"], ["b"], ["c"]]
    assert all(clip.boxes(2).tolist() == [box_at(2)] for clip in cache.values())


def test_nps_takes_folders_of_frames_and_prefers_the_video_beside_one():
    write(dict.fromkeys(["n/Clip_1/00000.png", "n/Clip_2/00000.png", "n/Videos/Clip_2.mov", "n/Clip_001.txt"], ""))
    found = load_dataset("nps", Path("n")).find_videos()
    assert {name: path.name for name, path in found.items()} == {"Clip_1": "Clip_1", "Clip_2": "Clip_2.mov"}


def test_ones_own_folder_wins_over_a_built_in_of_its_name():
    Path("anti-uav").mkdir()
    write_descriptor(Path("anti-uav"))
    assert load_dataset("anti-uav").name == "toy"


def test_a_pattern_picks_the_videos_out_of_a_mixed_folder():
    films = {"Clip_1": panning(3, seed=1), "Clip_10": panning(4, seed=2)}
    Path("frames").mkdir()
    for name, frames in films.items():
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(f"frames/{name}_{number}.png")
            Image.fromarray(frame[::2, ::2]).save(f"frames/{name}_{number}.jpg")
    write({"labels/Clip_1_2.txt": "0 0.5 0.5 0.25 0.25"})
    labels = {"format": "yolo", "path": "labels"}
    assert "`videos: frames/{video}_*.png`" in build(write_descriptor(Path(), videos="frames"), "cache", ok=False)
    build(write_descriptor(Path(), videos="frames/{video}_*.png", labels=labels), "cache", "--lossless")
    cache = yolomg.open_cache("cache")
    assert all(np.array_equal([cache[name].frame(i) for i in cache[name].stored], films[name]) for name in films)
    assert cache["Clip_1"].boxes(2).tolist() == [[60, 36, 100, 60]] and cache["Clip_10"].boxes(2) is None


def test_a_pattern_passes_over_folders_without_its_kind_of_picture():
    assert names("a/img/1.jpg a/img/1.tiff b/img/1.tiff c/img/1.jpg", "*/img/*.tiff") == ["a", "b"]
