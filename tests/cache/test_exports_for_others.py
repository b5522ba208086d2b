"""`cache export`, read back as Ultralytics and COCO tools would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from factories import build, contents, panning, run, write_descriptor, write_pictures, write_times
from PIL import Image
from pycocotools.coco import COCO

import yolomg
from yolomg.cache import export
from yolomg.formats.image_names import ExportedNames, image_id, image_stem

ODD = "été [1].v2_000007"
ROWS = """0 3 20 30 10 10 drone 100 50 20 10 kite 60 60 8 8 bird
1 0
2 2 0 0 64 48 unsure 28 30 10 10 drone
4 1 36 30 10 10 drone
"""
"""Frame 1 is empty and frame 3 is unlabelled."""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    for seed, name in enumerate(("a", ODD)):
        write_pictures(folder / "frames" / name, panning(5, seed=seed))
        (folder / f"{name}.txt").write_text(ROWS)
    labels = {"format": "drone-vs-bird", "path": "{video}.txt"}
    kinds = {"classes": ["drone", "kite"], "ignore": ["bird"], "excuse": ["unsure"]}
    splits = {"train": ["a"], "val": [], "test": [ODD]}
    build(write_descriptor(folder, videos="frames/*", labels=labels, splits=splits, **kinds), folder / "cache")
    return folder / "cache"


def picture(path):
    return np.asarray(Image.open(path)).astype(int)


def test_yolo_has_targets_and_empty_frames_but_no_unlabelled_ones(mixed):
    run("cache", "export", mixed, "out", "--format", "YOLO", "--maps")
    data = yaml.safe_load(Path("out/data.yaml").read_text())
    assert data == {"train": "images/train", "val": None, "test": "images/test", "names": {0: "drone", 1: "kite"}}
    stems = [f"{ODD}_00000{frame}" for frame in (0, 1, 2, 4)]
    for kind in ("images", "labels", "maps"):
        assert sorted(path.stem for path in Path("out", kind, "test").iterdir()) == stems, kind
    rows = np.loadtxt(f"out/labels/test/{stems[0]}.txt") * [1, 160, 96, 160, 96]
    assert rows == pytest.approx(np.array([[0, 25, 35, 10, 10], [1, 110, 55, 20, 10]]), abs=1e-3)
    assert Path(f"out/labels/test/{stems[1]}.txt").read_text() == ""
    assert np.abs(picture(f"out/images/test/{stems[2]}.jpg") - panning(5, seed=1)[2]).mean() < 4
    assert (picture(f"out/maps/test/{stems[2]}.png") == yolomg.open_cache(mixed)[ODD].motion(2)).all()


def test_yolo_never_teaches_an_excused_region_as_background(mixed):
    yolomg.export_cache(mixed, "out", format="yolo", splits="train", maps=True)
    frame, original = picture("out/images/train/a_000002.jpg"), panning(5)[2]
    assert np.abs(frame[:16, :48] - 114).max() < 4 and not picture("out/maps/train/a_000002.png")[:16, :48].any()
    target_inside, outside = np.s_[32:38, 30:36], np.s_[:, 80:]
    assert np.abs(frame - original)[target_inside].mean() < 12 < np.abs(original[target_inside] - 114.0).mean()
    assert np.abs(frame - original)[outside].mean() < 4


@pytest.mark.parametrize("stride", [1, 2])
def test_coco_labels_given_back_as_results_score_perfectly(mixed, stride):
    folder = yolomg.export_cache(yolomg.open_cache(mixed), "out", format="coco", stride=stride)
    labels = COCO(folder / "instances_test.json")
    assert all(Path("out/images/test", image["file_name"]).is_file() for image in labels.imgs.values())
    crowds = labels.loadAnns(labels.getAnnIds(iscrowd=True))
    assert [(crowd["category_id"], crowd["bbox"]) for crowd in crowds] == [(1, [0, 0, 64, 48]), (2, [0, 0, 64, 48])]
    results = [entry | {"score": 0.9} for entry in labels.loadAnns(labels.getAnnIds(iscrowd=False))]
    Path("results.json").write_text(json.dumps(results))
    assert len(labels.loadRes("results.json").anns) == 4
    result = yolomg.evaluate("results.json", cache=mixed, split="test", stride=stride)
    assert (result.frames, result.targets, result.ap50_95) == (len(labels.imgs), 4, pytest.approx(1))


def test_an_interrupted_export_has_no_index_and_is_finished_by_the_same_command(mixed, monkeypatch):
    yolomg.export_cache(mixed, "whole", format="yolo")
    write = export.write_atomically

    def until_interrupted(path, parts):
        if path.name == "a_000002.jpg":
            path.with_name(f".{path.name}.0123456789ab.tmp").write_bytes(b"half")
            raise KeyboardInterrupt
        write(path, parts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(export, "write_atomically", until_interrupted)
        yolomg.export_cache(mixed, "out", format="yolo", jobs=1)
    assert not Path("out/data.yaml").exists()
    first = write_times(Path("out"))[Path("out/images/train/a_000000.jpg")]
    yolomg.export_cache(mixed, "out", format="yolo")
    assert contents(Path("out")) == contents(Path("whole"))
    assert write_times(Path("out"))[Path("out/images/train/a_000000.jpg")] == first


def export_yolo(cache, out, *more, ok=True):
    return run("cache", "export", cache, out, "--format", "yolo", *more, ok=ok)


def test_another_export_and_whatever_else_is_in_the_way_is_moved_aside(mixed):
    Path("out/labels").mkdir(parents=True)
    Path("out/data.yaml").write_text("mine"), Path("out/labels/a.txt").write_text("not in the way")
    assert "out/replaced/1" in export_yolo(mixed, "out", "--stride", 2)
    assert Path("out/replaced/1/data.yaml").read_text() == "mine"
    first = {name: digest for name, digest in contents(Path("out")).items() if not name.startswith("replaced")}
    del first["labels/a.txt"]
    assert "out/replaced/2" in export_yolo(mixed, "out", "--split", "test")
    assert contents(Path("out/replaced/2")) == first
    assert os.listdir("out/images") == ["test"] and Path("out/labels/a.txt").exists()
    before = contents(Path())
    assert "Moved" not in export_yolo(mixed, "out", "--split", "test") and contents(Path()) == before


def test_a_mistaken_export_is_explained_and_writes_nothing(mixed):
    assert "inside the cache" in export_yolo(mixed, mixed / "out", ok=False)
    assert "Did you mean 'test'" in export_yolo(mixed, "new", "--split", "tset", ok=False)
    assert "no labelled frames" in export_yolo(mixed, "new", "--split", "val", ok=False)
    assert os.listdir() == []


def test_names_and_ids_lead_back_to_their_frames():
    rng = np.random.default_rng(0)
    videos = ["".join(rng.choice(list("a1_. é-"), rng.integers(1, 12))) for _ in range(200)]
    names = ExportedNames(set(videos))
    for video, frame in zip(videos, (10 ** rng.uniform(0, 7, 200)).astype(int).tolist(), strict=True):
        stem, number = image_stem(video, frame), image_id(video, frame)
        assert {names.frame_of(name) for name in (stem, f"x/{stem}.jpg", number, float(number))} == {(video, frame)}, (
            video
        )
    assert names.frame_of(17) is None and names.frame_of("a/17") is None


def test_exporting_and_comparing_need_no_torch():
    code = "import sys, yolomg; yolomg.export_cache, yolomg.compare; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
