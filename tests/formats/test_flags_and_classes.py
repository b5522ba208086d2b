"""Each object is a target, background or excused, as the file and the exporter's class list say."""

import json

import pytest
from factories import build, panning, write_descriptor, write_pictures
from label_samples import coco, one_file, read, targets, voc

import yolomg
from yolomg.core.errors import InputError

DRONE, OTHER = [10, 20, 30, 36], [100, 50, 120, 60]
YOLO = "1 0.1 0.28 0.1 0.16\n0 0.55 0.55 0.1 0.1\n"


def coco_with(**flags):
    content = json.loads(coco(["0.jpg"]))
    first = content["annotations"][0]
    content["annotations"] = [first | {"iscrowd": "0"}, first | {"bbox": [100, 50, 20, 10]} | flags]
    return content


def voc_with(flag):
    return voc([OTHER, DRONE]).replace("</name>", f"</name>{flag}", 1).replace("</object>", "<pose/></object>")


@pytest.mark.parametrize(
    ("form", "name", "content"),
    [
        ("coco", "a.json", coco_with(iscrowd=1)),
        ("coco", "a.json", coco_with(ignore="true")),
        ("coco", "a.json", coco_with(attributes={"ignored": True, "rotation": 30})),
        ("voc", "0.xml", voc_with("<difficult>1</difficult>")),
        ("voc", "0.xml", voc_with("<Difficult> True </Difficult>")),
        ("mot", "a.txt", "0,1,10,20,20,16,1\n0,2,100,50,20,10,0\n"),
        ("mot", "a.txt", "0,1,10,20,20,16,1,1,1\n0,2,100,50,20,10,0.0,12,1\n"),
        ("mot", "a.txt", "0,1,10,20,20,16,1,1,0,0\n0,2,100,50,20,10,0,0,0,0\n0,3,5,5,3,0,0,0,0,0\n"),
        ("mot", "a.txt", "0,1,10,20,20,16,1,-1,-1,-1\n0,2,100,50,20,10,0,-1,-1,-1\n"),
        ("drone-vs-bird", "a.txt", "0 2 10 20 20 16 drone 100 50 20 10 Unsure\n"),
    ],
    ids=range(10),
)
def test_flagged_objects_are_excused(form, name, content):
    labels = read(form, {"path": name, "first_frame": 0}, {name: content}, excuse=["unsure"])
    assert targets(labels) == {0: [DRONE]}
    assert labels.excused(0).tolist() == [OTHER] and not len(labels.ignored(0))


def test_fixed_regions_are_excused_in_every_labelled_frame():
    regions = {"V*": [[0, 90, 250, 100]], "w": [[1, 1, 5, 5]]}
    labels = one_file("drone-vs-bird", "0 1 10 20 20 16 drone\n2 0\n", excuse_regions=regions, others=["w"])
    assert [labels.excused(i).tolist() for i in range(3)] == [[[0, 90, 200, 100]], [], [[0, 90, 200, 100]]]
    assert targets(labels) == {0: [DRONE]}


def test_a_region_of_no_video_or_without_corners_is_refused():
    for regions, cause in (({"x": [[0, 0, 5, 5]]}, "no video has such"), ([[50, 90, 20, 10]], "x1, y1, x2, y2")):
        with pytest.raises(InputError, match=cause):
            one_file("drone-vs-bird", "0 0", excuse_regions=regions)


def test_fixed_regions_reach_the_cache_of_videos_without_targets(tmp_path):
    write_pictures(tmp_path / "clip", panning(2))
    build(write_descriptor(tmp_path, videos="clip", labels=None, no_targets=True, excuse_regions=[[0, 0, 9, 5]]), "c")
    assert yolomg.open_cache("c")["clip"].labels.excused(1).tolist() == [[0, 0, 9, 5]]


@pytest.mark.parametrize(
    "names",
    [
        {"labels/train/_darknet.labels": "bird\ndrone"},
        {"obj.names": "bird\r\ndrone\r\n", "labels/classes.txt": ""},
        {"data.yaml": "train: ../train/images\nnc: 2\nnames: ['bird', 'drone']"},
        {"data.yaml": "names:\n  1: drone\n  0: bird\n"},
        {"labels/classes.txt": "bird\ndrone\n", "data.yaml": "names: [drone, bird]"},
    ],
    ids=range(5),
)
def test_the_exporters_nearest_class_list_is_used(names):
    source = {"path": "labels/train", "first_frame": 0}
    labels = read("yolo", source, {"labels/train/0.txt": YOLO} | names, ignore=["bird"])
    assert targets(labels) == {0: [DRONE]} and labels.ignored(0).round().tolist() == [OTHER]


def test_no_advice_turns_a_bird_into_a_drone():
    source, files = {"path": "{video}", "first_frame": 0}, {"v/0.txt": YOLO}
    for rename in ({}, {"1": "drone"}):
        with pytest.raises(InputError, match=r"unknown class .*`names: \[bird, drone\]`"):
            read("yolo", source, files, ignore=["bird"], rename=rename)
    files["v/classes.txt"] = "無人機".encode("big5")  # Never opened, as the descriptor has the names.
    assert targets(read("yolo", source | {"names": ["bird", "drone"]}, files, ignore=["bird"])) == {0: [DRONE]}


@pytest.mark.parametrize(
    ("drone", "bird", "source"),
    [
        ("1,1,1", "1,2,1", {}),
        ("1,0,1", "1,1,1", {}),
        ("1,1,0,0", "1,2,0,1", {}),
        ("1,drone,1,1", "1,Bird,1,1", {}),
        ("1,4,1", "2,1,2", {"columns": ["frame", "track", "x", "y", "w", "h", "skip", "skip", "class"]}),
    ],
)
def test_mots_class_column_tells_drones_from_birds(drone, bird, source):
    text = f"1,7,10,20,20,16,{drone}\n1,9,100,50,20,10,{bird}\n"
    labels = one_file("mot", text, source | {"names": ["drone", "bird"]}, ignore=["bird"])
    assert targets(labels) == {0: [DRONE]} and labels.ignored(0).tolist() == [OTHER]
    assert labels.track.tolist() == [7, 9]


def test_a_class_0_in_another_video_shows_that_mot_counts_from_0():
    files = {"v.txt": "1,1,100,50,20,10,1,1,1", "w.txt": "1,1,10,20,20,16,1,0,1", "classes.txt": "drone\nbird"}
    assert not targets(read("mot", {"path": "{video}.txt"}, files, others=["w"], ignore=["bird"]))
    assert not targets(read("mot", {"path": "{video}.txt", "first_class": 0}, files, ignore=["bird"]))


def test_a_position_in_the_world_is_no_class():
    assert len(targets(one_file("mot", "1,1,10,20,20,16,1,4,5,0\n2,1,10,20,20,16,1,4.4852,5.5016,0"))) == 2


def test_a_class_in_the_place_of_the_visibility_is_refused():
    with pytest.raises(InputError, match=r"line 1: .*visibility.*columns"):
        one_file("mot", "1,1,10,20,20,16,1,1,2")


def test_a_class_is_the_same_however_its_accents_are_stored():
    assert targets(one_file("drone-vs-bird", "0 1 10 20 20 16 Ae\u0301ronef", classes=["a\xe9ronef"])) == {0: [DRONE]}
