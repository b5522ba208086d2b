import json
import os
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pytest
import yaml
from factories import ROOT, box_at, build, panning, real, run, write_descriptor

import yolomg
from yolomg.core.errors import InputError
from yolomg.core.settings import builtin_names
from yolomg.datasets.loading import load_dataset
from yolomg.datasets.splits import LabelContent, resolve_splits
from yolomg.demo.footage import write_video

CLEAN = """name: lab
videos: '*.mp4'
labels:
  format: mot
  path: '{video}.txt'
  missing: empty
splits:
  train: [010, no]
"""


def descriptor(text):
    Path("lab.yaml").write_bytes(text.encode())
    return load_dataset("lab.yaml").descriptor


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace("labels", "Labels").replace("mot", "MOT").replace("empty", "' Empty'").replace("train", "Train"),
    ],
)
def test_a_descriptor_as_people_save_it_reads_as_the_clean_one(text):
    assert descriptor(text) == descriptor(CLEAN)
    assert descriptor(text).splits == {"train": ["010", "no"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("missing", "mising"), "line 6: labels: unknown key 'mising'. Did you mean 'missing'"),
        (CLEAN.replace("mot", "vocc"), "line 4: .*Did you mean 'voc'"),
        (CLEAN + "  test: [NO]\n", "NO is in both train and test"),
        (CLEAN + "  train: [c]\n", "line 9: .*given twice"),
        (CLEAN + "  test: [a\n", "line 10: not valid YAML"),
        (CLEAN.replace("lab\n", "../lab\n"), "slash"),
        (CLEAN + "  test: [b]\ntogether: [[b, no]]\n", "belong together"),
        (CLEAN + "subsets:\n  night: [z]\n", "in no split"),
    ],
)
def test_a_malformed_descriptor_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"lab.yaml.*{cause}"):
        descriptor(text)


@pytest.mark.parametrize("name", builtin_names("datasets"))
def test_without_the_data_it_says_where_to_get_it(name, monkeypatch):
    monkeypatch.setenv("YOLOMG_DATA", "store")
    output = run("motionmaps", name, ok=False)
    assert f"store/{name}: no such folder" in output and "Expected layout" in output and "DATA=" in output
    assert os.listdir() == []


def test_ard100_holds_out_the_same_whole_videos_whatever_is_downloaded():
    ard100 = load_dataset("ard100").descriptor
    splits, subsets = resolve_splits(ard100, [], {}, {})
    downloaded = dict.fromkeys(["phantom09", "phantom10", "phantom14"], LabelContent.TARGETS)
    assert (splits, subsets) == resolve_splits(ard100, list(downloaded), downloaded, {})
    assert [len(splits[name]) for name in ("train", "val", "test")] == [59, 6, 35]
    assert ("phantom32" in splits["val"]) == ("phantom44" in splits["val"])
    assert set(subsets["low-light"] + subsets["new-scenes"]) <= set(splits["test"])


def test_built_in_splits_are_the_authors():
    for name, groups in yaml.safe_load(real("splits.yaml").read_text()).items():
        ours = load_dataset(name).descriptor
        assert ours.splits | ours.subsets == groups, name


def make(*arguments):
    """Runs the real Makefile here, with the environment that the tests run in."""
    command = ["make", "--assume-old=install", "-f", ROOT / "Makefile", f"ENV={sys.prefix}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def film(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, panning(8, seed=zlib.crc32(path.name.encode())))


def ard100_stand_in(folder):
    for split, name in (("train", "phantom09"), ("test", "phantom02"), ("test", "phantom95")):
        film(folder / f"{split}_videos/{name}.mp4")
        with zipfile.ZipFile(folder / "annotations.zip", "a") as archive:
            for i in range(7):
                box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box_at(i))
                text = f"<annotation><object><name>Drone</name><bndbox>{box}</bndbox></object></annotation>"
                archive.writestr(f"annotations/{name}/{name}_{i + 1:04d}.xml", text)


def nps_stand_in(folder):
    for number, spelt in ((1, "1"), (37, "37"), (41, "041"), (42, "42")):
        film(folder / f"Videos/Clip_{spelt}.mov")
        rows = [",".join(map(str, [i, 1, *box_at(i)])) for i in range(7)]
        (folder / f"Clip_{number:03d}.txt").write_text("\n".join(rows))
        rows = ["time_layer: {0} detections: ({2}, {1}, {4}, {3}), ".format(i + 1, *box_at(i)) for i in range(7)]
        (folder / f"Clip_{number}_gt.txt").write_text("\n".join(rows))


@pytest.mark.parametrize(("name", "stand_in", "listed"), [("ard100", ard100_stand_in, 35), ("nps", nps_stand_in, 10)])
@pytest.mark.slow
def test_a_partial_download_goes_through_make(name, stand_in, listed):
    stand_in(Path("my drone's data"))
    assert "Missing from the test split" in make("motionmaps", f"DATASET={name}", "DATA=my drone's data", "JOBS=1")
    for clip in yolomg.open_cache(f"cache/{name}").values():
        assert clip.boxes(6).tolist() == [box_at(6)] and clip.boxes(7) is None, clip.name
    assert "train (partial: 1 of" in make("train")
    assert f"test (partial: 2 of {listed} videos): 14 frames" in make("eval")
    assert json.loads(next(Path("runs").rglob("result.json")).read_text())["partial"]


def test_unpacked_annotations_and_purdues_labels_give_the_same_boxes():
    ard100_stand_in(Path("data/ard100"))
    with zipfile.ZipFile("data/ard100/annotations.zip") as archive:
        archive.extractall("data/ard100")
    Path("data/ard100/annotations.zip").unlink()
    nps_stand_in(Path("data/nps-purdue"))
    for name in ("ard100", "nps-purdue"):
        build(name, name)
        assert {tuple(clip.boxes(3)[0]) for clip in yolomg.open_cache(name).values()} == {tuple(box_at(3))}, name
    assert yolomg.open_cache("ard100").split("low-light").title == "low-light (partial: 1 of 5 videos)"


@pytest.mark.parametrize(
    ("name", "video", "labels", "text", "split"),
    [
        ("drone-vs-bird", "train_videos/field_1.avi", "annotations/field_1.txt", "2 1 1 2 3 4 drone", "train"),
        ("fl-drones", "Video_1.avi", "labels/Video_001.txt", "2,1,1,2,4,6", "train"),
        (
            "ard-mav",
            "videos/phantom05.mp4",
            "Annotations/phantom05/phantom05_0003.xml",
            "<annotation><object><name>Drone</name><bndbox xmin='1' ymin='2' xmax='4' ymax='6'/></object></annotation>",
            "train",
        ),
    ],
    ids=range(3),
)
def test_the_other_built_in_layouts_pair_each_video_with_its_labels(name, video, labels, text, split):
    film(Path("data", name, video))
    Path("data", name, labels).parent.mkdir(parents=True)
    Path("data", name, labels).write_text(text)
    build(name, "cache")
    assert yolomg.open_cache("cache").split(split).clips[0].boxes(2).tolist() == [[1, 2, 4, 6]]


def test_videos_without_targets_are_labelled_empty_and_split_like_any_others():
    for name in "ab":
        film(Path("data", f"{name}.mp4"))
    build(write_descriptor(Path("data"), labels=None, no_targets=True), "cache")
    cache = yolomg.open_cache("cache")
    assert [len(cache.split(name).clips) for name in ("train", "val")] == [1, 1]
    assert all(clip.boxes(frame).shape == (0, 4) for clip in cache.values() for frame in range(8))
    assert "holds the labelled dataset" in build("data/a.mp4", "cache", ok=False)


def test_a_dataset_cannot_have_both_labels_and_no_targets():
    with pytest.raises(InputError, match="Remove either it or labels"):
        descriptor(CLEAN + "no_targets: true\n")


def test_otb_rows_are_frames_in_turn():
    film(Path("data/a.mp4"))
    Path("data/a.txt").write_text("1.5\t2\t3\t4\nNaN,NaN,NaN,NaN\n0 0 0 0\n5,6,7,8\n" + "0 0 0 0\n" * 3)
    build(write_descriptor(Path("data"), labels={"format": "otb", "path": "{video}.txt"}), "cache")
    clip = yolomg.open_cache("cache")["a"]
    assert [clip.boxes(frame).tolist() for frame in range(4)] == [[[1.5, 2, 4.5, 6]], [], [], [[5, 6, 12, 14]]]
    assert clip.boxes(7) is None
